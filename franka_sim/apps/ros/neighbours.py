"""Shares the topics with another stack that describes the same robots, such as franka_ros2's bring-up."""

import contextlib
import functools
import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Generic, TypeVar
from uuid import UUID

from franka_sim._util.rigid import Matrix
from franka_sim.apps.ros.dds import DdsEndpoint, Node, Subscriber, message
from franka_sim.apps.ros.frames import Frames, Tree
from franka_sim.apps.ros.messages import transforms
from franka_sim.apps.ros.samples import JointState, Sample, TFMessage
from franka_sim.robot.description.robots import Description
from franka_sim.server.ipc.caller import ServerCaller
from franka_sim.server.ipc.messages.view import Warn

_POLL = 0.1  # s
_SETTLE = 1.0  # s from a subscriber's arrival to our offer
_HAND_OVER = 0.5  # s in which it must acknowledge the description
_RETRY = 5.0  # s until the next offer, if it has not
_PUBLISHER = "another node publishes one"
_MANAGER = "a controller manager is there"
_S = TypeVar("_S", bound=Sample)


@dataclass
class DescriptionOffer:
    """Decides when robot_description is sent.

    ros2_control's controller manager takes the first description that it gets, and aborts on one without a
    ros2_control tag. A latched message would reach it before we knew of it, so ours is never left latched. It is
    handed to each new subscriber after a wait, in which the rest of that subscriber's bring-up is discovered. A
    manager that starts within the milliseconds of a hand-over could still get ours, which --ros2-namespace rules out.
    """

    namespace: str
    endpoints: Callable[[], Mapping[UUID, DdsEndpoint]]
    hand_over: Callable[[Callable[[], bool], float], bool]
    obstacle: str | None = None
    """Why our description is withheld, if it is."""
    _due: dict[UUID, float] = field(default_factory=dict)  # when each subscriber is offered it; inf once it has one

    def serve(self, now: float) -> None:
        subscribers, self.obstacle = self._survey()
        self._due = {key: self._due.get(key, now + _SETTLE) for key in subscribers}
        waiting = {key: due for key, due in self._due.items() if due < math.inf}
        if self.obstacle:
            self._due |= dict.fromkeys(waiting, math.inf if self.obstacle == _PUBLISHER else now + _SETTLE)
        elif waiting and min(waiting.values()) <= now:
            delivered = self.hand_over(lambda: self._is_safe(subscribers), _HAND_OVER)
            self._due |= dict.fromkeys(waiting, math.inf if delivered else now + _RETRY)

    def _is_safe(self, known: set[UUID]) -> bool:
        subscribers, obstacle = self._survey()
        return not obstacle and subscribers <= known

    def _survey(self) -> tuple[set[UUID], str | None]:
        endpoints = self.endpoints()
        on_topic = {key: each for key, each in endpoints.items() if each.topic == f"{self.namespace}/robot_description"}
        subscribers = {key for key, each in on_topic.items() if not each.publishes}
        if len(subscribers) < len(on_topic):
            return subscribers, _PUBLISHER
        # A manager has its parameter services before it subscribes, and its activity topic, whatever it is named.
        processes = {each.process for each in on_topic.values()}
        has_manager = any(
            each.topic.startswith(f"{self.namespace}/controller_manager/")
            or (each.process in processes and each.publishes and "::ControllerManagerActivity_" in each.kind)
            for each in endpoints.values()
        )
        return subscribers, _MANAGER if has_manager else None


def mismatches(ours: Iterable[DdsEndpoint], theirs: Iterable[DdsEndpoint]) -> Iterator[str]:
    """Why another node's endpoint gets no data through to ours, or from ours. DDS says nothing of that."""
    own = {(each.topic, not each.publishes): each for each in ours}
    for other in theirs:
        if mine := own.get((other.topic, other.publishes)):
            who = f"a {'publisher' if other.publishes else 'subscriber'} of {other.topic}"
            if other.kind != mine.kind:
                yield f"{who} is not connected: its type is {_ros_name(other.kind)}, and must be {_ros_name(mine.kind)}"
            elif other.publishes and mine.is_reliable and not other.is_reliable:
                yield f"{who} is not connected: its QoS is best effort, and must be reliable"


def _ros_name(kind: str) -> str:
    """std_msgs/msg/String for std_msgs::msg::dds_::String_. Another's text is cut short, and kept to one line."""
    return repr(kind[:100].replace("::dds_", "").replace("::", "/").removesuffix("_"))[1:-1]


class _Claims(Generic[_S]):
    """The names, of frames or of joints, that other publishers have sent, for as long as each publisher lasts."""

    def __init__(self, names_in: Callable[[_S], Iterable[str]], *subscribers: Subscriber[_S]) -> None:
        self._names_in = names_in
        self._subscribers = subscribers
        self._claims: dict[int, set[str]] = {}
        self.names: set[str] = set()

    def update(self) -> None:
        for sample in (sample for subscriber in self._subscribers for sample in subscriber.take()):
            self._claims.setdefault(sample.sample_info.publication_handle, set()).update(self._names_in(sample))
        present = set().union(*(subscriber.publishers() for subscriber in self._subscribers))
        self._claims = {publisher: names for publisher, names in self._claims.items() if publisher in present}
        self.names = set().union(*self._claims.values())


class Neighbours:
    """Publishes the two latched topics, and knows which frames, joints and topics to leave to others.

    Other nodes' stamps are usually wall time and ours are robot time, so a listener could not merge the two.
    """

    def __init__(
        self, node: Node, namespace: str, description: Description, frames: Frames, borrowed: Set[str]
    ) -> None:
        """`borrowed` are the topics that we publish in place of a real rig's nodes."""
        self._frames = frames
        self._borrowed = borrowed
        self._own = node.own
        self._graph = node.graph()
        self.their_topics: Set[str] = set()
        """The borrowed topics that another node publishes."""
        self._joints = set(description.driven_joints())
        latched = node.publisher(f"{namespace}/robot_description", "std_msgs/String", "latched")
        hand_over = functools.partial(latched.hand_over, message("std_msgs/String", data=description.urdf.text))
        self._offer = DescriptionOffer(namespace, self._graph.endpoints, hand_over)
        self._static = node.publisher(f"{namespace}/tf_static", "tf2_msgs/TFMessage", "latched")
        self._their_frames = _Claims[TFMessage](
            lambda sample: (each.child_frame_id for each in sample.transforms),
            node.subscriber(f"{namespace}/tf", "tf2_msgs/TFMessage", "others"),
            node.subscriber(f"{namespace}/tf_static", "tf2_msgs/TFMessage", "others latched"),
        )
        self._their_joints = _Claims[JointState](
            lambda sample: sample.name, node.subscriber(f"{namespace}/joint_states", "sensor_msgs/JointState", "others")
        )

    def own_frames(self, tree: Tree) -> list[tuple[str, str, Matrix]]:
        return [(parent, name, pose) for name, (parent, pose) in tree.items() if name not in self._their_frames.names]

    def own_joints(self, joints: Mapping[str, Sequence[float]]) -> dict[str, Sequence[float]]:
        return {name: state for name, state in joints.items() if name not in self._their_joints.names}

    def watch(self, server: ServerCaller) -> None:
        """Follows the other nodes until the server stops, and logs what we leave to them and what keeps them apart."""
        latched: set[str] | None = None
        said: list[str] = []
        with contextlib.suppress(ConnectionError):
            while not server.closed.wait(_POLL):
                self._their_frames.update()
                self._their_joints.update()
                if (fixed := self._frames.fixed.keys() - self._their_frames.names) != latched:
                    self._static.publish(transforms(0, self.own_frames(self._frames.fixed)))
                    latched = fixed
                self._offer.serve(time.monotonic())
                others = list(self._graph.endpoints().values())
                self.their_topics = self._borrowed & {each.topic for each in others if each.publishes}
                concessions = [*self._concessions(), *dict.fromkeys(mismatches(list(self._own), others))]
                for line in (line for line in concessions if line not in said):
                    server.call(Warn(f"ROS: {line}"))
                said = concessions

    def _concessions(self) -> list[str]:
        lines = [f"we send no robot_description while {self._offer.obstacle}"] if self._offer.obstacle else []
        if self._their_frames.names & self._frames.names:
            lines.append("we leave out the TF frames that another node publishes")
        if self._their_joints.names & self._joints:
            lines.append("we leave out the joint states that another node publishes")
        return lines + [f"we leave {topic} to the node that publishes it" for topic in sorted(self.their_topics)]
