"""The ROS 2 topics, seen by a plain DDS participant that learns their types from discovery."""

import dataclasses
import os
import time

import pytest

from released.comparing import assert_kept
from released.running import in_own_network, needs_gl, serving, wait_until

pytest.importorskip("cyclonedds")
from cyclonedds import builtin
from cyclonedds.core import Policy, Qos
from cyclonedds.domain import Domain, DomainParticipant
from cyclonedds.dynamic import get_types_for_typeid
from cyclonedds.pub import DataWriter
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic

pytestmark = [pytest.mark.slow, needs_gl]

_DOMAIN = 7
_LOOPBACK = """<CycloneDDS><Domain id="any">
    <General><AllowMulticast>false</AllowMulticast>
        <Interfaces><NetworkInterface address="127.0.0.1"/></Interfaces></General>
    <Discovery><ParticipantIndex>auto</ParticipantIndex><Peers><Peer address="127.0.0.1"/></Peers></Discovery>
</Domain></CycloneDDS>"""
_DISCOVERY = 30  # s
_RELIABLE = Policy.Reliability.Reliable(10**8)


class Peer:
    def __init__(self):
        self._domain, self._participant = Domain(_DOMAIN, _LOOPBACK), DomainParticipant(_DOMAIN)
        self.endpoints, self.types = {"published": {}, "subscribed": {}}, {}

    def discover(self, awaited):
        """Until it knows those topics; without any, for the whole time."""
        topics = (builtin.BuiltinTopicDcpsPublication, builtin.BuiltinTopicDcpsSubscription)
        readers = [builtin.BuiltinDataReader(self._participant, topic) for topic in topics]
        deadline = time.monotonic() + _DISCOVERY
        while time.monotonic() < deadline and not (awaited and set(awaited) <= self.types.keys()):
            for known, reader in zip(self.endpoints.values(), readers, strict=True):
                for each in reader.take(100):
                    if (each.topic_name or "").startswith("rt/"):
                        name = each.topic_name.removeprefix("rt")
                        known[name] = each
                        self.types[name] = get_types_for_typeid(self._participant, each.type_id, 10**10)[0]
            time.sleep(0.02)

    def _topic(self, name):
        return Topic(self._participant, f"rt{name}", self.types[name])

    def hear(self, name):
        """A reliable reader gets one message, from before its time if the topic is latched."""
        latched = self.endpoints["published"][name].qos[Policy.Durability] == Policy.Durability.TransientLocal
        qos = Qos(_RELIABLE, *[Policy.Durability.TransientLocal] * latched)
        reader = DataReader(self._participant, self._topic(name), qos)
        return latched, wait_until(lambda: [each for each in reader.take() if each.sample_info.valid_data])[0]

    def repeat(self, name, message, until):
        writer = DataWriter(self._participant, self._topic(name))
        wait_until(lambda: writer.write(message) or until())


def topics(awaited, *flags):
    """Hears each published topic, and moves the rig through each subscribed one."""
    os.environ["ROS_DOMAIN_ID"] = str(_DOMAIN)
    with serving("--ros2", *flags) as server:
        peer, heard = Peer(), {}
        peer.discover(awaited)
        found = {
            side: {name: {"type": known[name].type_name} for name in sorted(known)}
            for side, known in peer.endpoints.items()
        }
        for name, entry in found["published"].items():
            if name in awaited or not awaited:
                entry["latched"], heard[name] = peer.hear(name)
                entry |= _content(heard[name])
        if "/cmd_vel" in found["subscribed"]:
            _drive(peer, server.api, heard)
    return found


def _content(message):
    """What a subscriber picks things out by."""
    content = {key: getattr(message, key) for key in ("name", "encoding", "width", "height") if hasattr(message, key)}
    if frame := hasattr(message, "header") and message.header.frame_id:
        content["frame"] = frame
    return content


def _drive(peer, api, heard):
    def position(joint):
        return api.state()["joints"][joint]["position"]

    def base():
        return api.state()["robots"]["base"]["base"]["position"]

    goals = {"left_fr3v2_joint1": -0.25, "left_fr3v2_finger_joint1": 0.03, "franka_spine_vertical_joint": 0.02}
    header, twist = heard["/odom"].header, heard["/odom"].twist.twist
    targets = peer.types["/joint_targets"](header, list(goals), list(goals.values()), [], [])
    peer.repeat(
        "/joint_targets", targets, lambda: {name: position(name) for name in goals} == pytest.approx(goals, abs=2e-3)
    )
    vector = type(twist.linear)
    ahead, left = (dataclasses.replace(twist, linear=vector(*speed, 0.0)) for speed in ((0.1, 0.0), (0.0, 0.1)))
    peer.repeat("/cmd_vel", peer.types["/cmd_vel"](ahead.linear, ahead.angular), lambda: base()[0] > 0.02)
    peer.repeat("/cmd_vel_stamped", peer.types["/cmd_vel_stamped"](header, left), lambda: base()[1] > 0.02)


@pytest.mark.parametrize("case", [0, 1], ids=["mobile", "namespace"])
def test_topics_keep_their_names_and_types_and_carry_messages(release, case):
    flags, pinned = list(release.pinned("ros").items())[case]
    awaited = [name for side in pinned.values() for name in side]
    assert_kept(pinned, in_own_network(topics, awaited, *flags.split()))
