"""franka-vr-teleop, unmodified, from a scripted headset through our stand-in node, by the commands of its page.

The client runs on the wall clock. It opens its clutch when a state is 50 ms old, and quits at 500 ms. So on a busy host
the test does what an operator would: it squeezes again, or starts the client again.
"""

import contextlib
import re
import runpy
import shlex
import subprocess
import time
from types import SimpleNamespace

import numpy as np
import pytest
from client_matrix import VR_TELEOP, environment
from scipy.spatial.transform import Rotation
from support.own_network import in_own_network
from support.process import ROOT, Process, script, wait_until

from franka_sim.client import SimClient

pytestmark = pytest.mark.slow
vr = SimpleNamespace(**runpy.run_path(ROOT / "examples/vr_headset.py"))
SIDES = ("left", "right")
OBJECT = 0.04  # m, the page's --gripper-object-width
TIMED_OUT = r"no arm state for over|no reply|Timeout|not Active after enable"


@pytest.fixture(scope="module")
def recipe():
    """The page's commands. Their environment is made here, outside the test's own network."""
    folder = environment(VR_TELEOP).parent
    install, run = re.findall(r"(?ms)^```sh\n(.*?)^```$", (ROOT / "docs/vr-teleop.md").read_text())[:2]
    assert VR_TELEOP in install
    lines = run.replace("\\\n", "").replace("/tmp/quest/bin", shlex.quote(str(folder))).splitlines()
    return [shlex.split(line.removesuffix("&")) for line in lines]


def placement(pose):
    return np.array(pose["position"]), Rotation.from_euler("xyz", pose["rpy"])


class Operator:
    def __init__(self, stack, recipe):
        (server, *flags), node, _, bridge, *self._commands = recipe
        self._stack = stack
        self._deadline = time.monotonic() + 160  # before `in_own_network` kills us, and leaves the programs running
        self.server = self._start([script(server), *flags, "--lockstep"])
        self.server.expect("ready: ", 120)
        self.api = SimClient("127.0.0.1:8337")
        self.hands = dict(zip(SIDES, stack.enter_context(vr.Headset()).controllers, strict=True))
        self._links = [self._start(node), self._start(bridge)]
        for process in self._links:
            process.expect("ready[:.] ")
        self.clients = [self._start(command) for command in self._commands]
        self.wait_for(lambda _: all("[released]" in client.log for client in self.clients))  # they have seen a hand

    def _start(self, command):
        return self._stack.enter_context(Process(command, cwd=ROOT))

    def _restart(self, index):
        """A new client sends no width until the trigger moves."""
        assert re.search(TIMED_OUT, self.clients[index].log)
        hand = self.hands[SIDES[index]]
        trigger = hand.trigger
        vr.press([hand], trigger=0.5)
        self.clients[index] = client = self._start(self._commands[index])
        wait_until(lambda: "[released]" in client.log or client.process.poll() is not None)
        vr.press([hand], trigger=trigger)

    def look(self):
        """The rig's true state, a moment later."""
        assert time.monotonic() < self._deadline, "gave up waiting"
        assert all(link.process.poll() is None for link in self._links)
        for index, client in enumerate(self.clients):
            if client.process.poll() is not None:
                self._restart(index)
        time.sleep(0.02)
        return self.api.state()

    def wait_for(self, condition):
        """Until the condition holds of both arms' states."""
        while not all(map(condition, map(self.look()["robots"].get, SIDES))):
            pass

    def poses(self):
        """Each end effector's position and rotation in the base's frame, once both arms have rested for 0.3 s."""
        state = self.look()
        moved_at = state["time"]
        while state["time"] < moved_at + 0.3:
            state = self.look()
            arms = [state["robots"][side] for side in SIDES]
            if any(arm["mode"] != "Move" or np.abs(arm["dq"]).max() > 0.02 for arm in arms):
                moved_at = state["time"]
        origin, axes = placement(state["robots"]["base"]["base"])
        ends = {side: placement(state["robots"][side]["end_effector"]) for side in SIDES}
        return {side: (axes.inv().apply(at - origin), axes.inv() * turn) for side, (at, turn) in ends.items()}

    def since(self, before):
        """Each end effector's way from those poses, in m, and its turn, in rad."""
        return {
            side: (position - before[side][0], (rotation * before[side][1].inv()).as_rotvec())
            for side, (position, rotation) in self.poses().items()
        }

    def lead(self, gesture, sides=SIDES):
        """Makes the gesture with the grip held, and takes the hands back without it. Checks what the arms did."""
        offset = vr.GESTURES[gesture]
        turns = any(offset[3:])
        direction = np.sign(offset[3:] if turns else offset[:3])
        full = max(offset) * (0.25 if turns else 0.4)  # the client's scales
        before = self.poses()
        done = dict.fromkeys(sides, 0.0)
        while behind := [side for side in sides if done[side] < 0.6]:
            hands = [self.hands[side] for side in behind]
            vr.press(hands, grip=True)
            vr.move(hands, np.multiply(offset, 1 - max(done[side] for side in behind)))
            self.poses()
            vr.press(hands, grip=False)
            vr.move(hands, vr.REST, 0.4)
            moved = self.since(before)
            done = {side: moved[side][turns] @ direction / full for side in sides}
            print(gesture, moved)
        for side in SIDES:
            wanted, other = moved[side][turns], moved[side][not turns]
            if side in sides:
                assert done[side] < 1.2
                assert np.degrees(np.arccos(wanted @ direction / np.linalg.norm(wanted))) < 15, (gesture, side, wanted)
                assert np.linalg.norm(other) < (0.02 if turns else 0.08)
            else:
                assert np.linalg.norm(wanted) < 0.1 * full

    def pull(self, trigger):
        vr.press(self.hands.values(), trigger=trigger)


@in_own_network
def test_each_tilted_arm_moves_and_turns_as_its_controller_does(recipe):
    with contextlib.ExitStack() as stack:
        operator = Operator(stack, recipe)
        robots = operator.look()["robots"]
        for side in SIDES:  # the page's angles, derived as it says
            mount = placement(robots["base"]["base"])[1].inv() * placement(robots[side]["base"])[1]
            angles = recipe[1][recipe[1].index(side[0].upper()) + 2 :][:3]
            assert mount.as_euler("xyz") == pytest.approx([float(angle) for angle in angles], abs=1e-3)

        operator.lead("forward", ["left"])
        operator.lead("forward", ["right"])
        for gesture in ("left", "up", "turn left"):
            operator.lead(gesture)


@in_own_network
def test_both_hands_grip_and_let_go_and_both_arms_follow_again_after_a_reflex(recipe):
    with contextlib.ExitStack() as stack:
        operator = Operator(stack, recipe)
        operator.pull(0.75)  # a move to 20 mm, which the object blocks
        operator.wait_for(lambda _: all(f"{side} hand: the move to 0.0200" in operator.server.log for side in SIDES))
        operator.pull(0.0)
        operator.wait_for(lambda arm: arm["hand_width"] > 0.075)
        operator.pull(1.0)
        operator.wait_for(lambda arm: arm["grasped"] and abs(arm["hand_width"] - OBJECT) < 0.003)
        operator.pull(0.0)
        operator.wait_for(lambda arm: arm["hand_width"] > 0.075)
        assert "Move ended with Unsuccessful" not in operator.server.log  # as it would after the stall of 100 s

        for side in SIDES:
            operator.poses()
            operator.api.reflex(side, "cartesian_reflex")
            operator.server.expect(f"{side}: torque motion aborted by a reflex")
        operator.lead("up")


@pytest.mark.parametrize(
    ("arms", "complaint"),
    [
        ("--arm L 192.0.2.1 0 0 0", "must be a loopback one"),
        ("--arm L 127.0.0.11 0 52 0", "the angles are in rad"),
        ("--arm L 127.0.0.11 0 0 0 --arm L 127.0.0.12 0 0 0", "a name of its own"),
    ],
)
def test_the_stand_in_refuses_bad_arms(recipe, arms, complaint):
    python, program, *_ = recipe[1]
    parse_only = f"import runpy; runpy.run_path({program!r})['chosen_arms']()"
    done = subprocess.run([python, "-c", parse_only, *arms.split()], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 2 and complaint in done.stderr
