"""Whatever was called before, a reset or a restored snapshot leaves no owner, softened setting or running step."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.calls import send, status

from franka_sim.api.requests import ROUTES
from franka_sim.robot.description.robots import START_POSE
from franka_sim.server.ipc.messages import drive
from franka_sim.server.ipc.messages.control import route_call
from franka_sim.server.realtime.handlers.drive import DriveHandlers
from franka_sim.server.realtime.handlers.sim import SimHandlers
from franka_sim.server.realtime.time.lag import Lag
from franka_sim.server.realtime.time.lockstep import Lockstep, Pace
from franka_sim.server.realtime.time.meter import Meter
from franka_sim.server.rig.controls import Controls
from franka_sim.server.rig.rig import SimulatedRig
from franka_sim.world.scene.config import MOBILE_DUO, RigConfig

AWAY = list(np.add(START_POSE, 0.2))


class Server:
    """The control API and the drivers' calls in lockstep, without sockets."""

    def __init__(self):
        self.rig, pace = SimulatedRig(RigConfig(MOBILE_DUO, tool="hand")), Pace(1.0, lockstep=True)
        self._lockstep = Lockstep(self, self.rig, pace)
        self._sim = SimHandlers(self.rig, pace, self._lockstep, Meter(0), Lag(), lambda *_: None, None, []).handlers()
        self._drive = DriveHandlers(self.rig).handlers()
        self.drive(drive.StartMirror(kinematic=False))

    def now(self):
        return 0.0

    def poll_in_order(self, timeout):
        pass

    def tend(self, now, ticking):
        return math.inf

    def sim(self, route, role="", **fields):
        """Returns the list to which the answer will be added."""
        answers = send(self._sim, route_call(ROUTES[route], ROUTES[route].request(**fields), role))
        assert 500 not in map(status, answers)
        return answers

    def drive(self, message):
        (reply,) = send(self._drive, message)
        assert status(reply) != 500
        return reply

    def aim(self, owner, robots, lift=None):
        targets = drive.Targets(robots, {"right": 0.03}, lift)
        return self.drive(drive.AimTeleop(targets, lease=10_000) if owner == "teleop" else drive.Aim(owner, targets))

    def run(self, turns=60):
        """Returns the number of ticks that wanted to run."""
        first = self.rig.elapsed
        for _ in range(turns):
            if self._lockstep.due():
                self.rig.tick()
                self._lockstep.ticked()
        return self.rig.elapsed - first

    def probe(self):
        """Every bit of the states while the arms are pushed, which shows their stiffness and their thresholds."""
        controls = Controls(self.rig)
        for role in ("left", "right"):
            controls.set({f"{role}_fr3v2_joint1": 0.01})
            self.sim("push", role, force=(0, 0, 15), duration=0.1)
        for _ in range(40):
            controls.tick()
        own = {role: robot._data if role == "base" else robot.data for role, robot in self.rig.robots.items()}
        return [bytes(robot.state.data) + bytes(own[role].data) for role, robot in self.rig.robots.items()]


CALLS = {
    "home": lambda server: server.sim("home", "left"),
    "teleop": lambda server: server.drive(drive.StartTeleop(["right", "base"], leader="left", gizmo=True)),
    "teleop aims": lambda server: server.aim("teleop", {"right": AWAY, "base": [0.1, 0, 0]}, 0.2),
    "teleop stops": lambda server: server.drive(drive.StopTeleop()),
    "ROS aims": lambda server: server.aim("ROS", {"left": AWAY, "base": [0, 0.1, 0]}, 0.1),
    "mirror": lambda server: server.drive(drive.Follow({"left_fr3v2_joint2": -0.5}, ticks=500, status=None)),
    "drag": lambda server: server.rig.pushes.pull("left_fr3v2_link7", (0, 0, 0), (1, 0, 1)),
    "step": lambda server: server.sim("step", ticks=100_000),
    "pause": lambda server: server.sim("pause"),
    "resume": lambda server: server.sim("resume"),
    "push": lambda server: server.sim("push", "right", force=(5, 0, 0), duration=100),
    "reflex": lambda server: server.sim("reflex", "right", error="joint_reflex"),
    "save": lambda server: server.sim("save_snapshot"),
    "restore": lambda server: server.sim("restore_snapshot"),
    "reset": lambda server: server.sim("reset"),
}
sequences = st.lists(st.sampled_from(list(CALLS)), max_size=10)


@pytest.fixture(scope="module")
def used():
    """One server for all examples, so that each also starts from what the last one left."""
    return Server()


@pytest.fixture(scope="module")
def fresh():
    return Server().probe()


def play(server, calls):
    for call in calls:
        CALLS[call](server)
        server.run()


def assert_free(server):
    assert [(robot.owner, robot.motion) for robot in server.rig.robots.values()] == [("", None)] * 3
    assert server.aim("teleop", {"right": AWAY}).status == 409
    server.sim("resume")
    server.run(3000)  # what was moving brakes
    assert server.run() == 0


@settings(max_examples=30)
@given(calls=sequences)
def test_a_reset_is_a_fresh_start(used, fresh, calls):
    play(used, calls)
    used.sim("reset", seed=0)
    assert_free(used)
    assert used.probe() == fresh


@settings(max_examples=30)
@given(before=sequences, after=sequences)
def test_a_restored_snapshot_has_no_owner_and_the_usual_settings(used, before, after):
    used.sim("reset")
    usual = [
        used.rig.robots[role].data[name].copy() for role in ("left", "right") for name in ("K_theta", "thresholds")
    ]
    play(used, before)
    used.sim("save_snapshot", name="mine")
    play(used, after)
    used.sim("restore_snapshot", name="mine")
    assert_free(used)
    now = [used.rig.robots[role].data[name] for role in ("left", "right") for name in ("K_theta", "thresholds")]
    assert all(map(np.array_equal, now, usual))
    assert used.rig.robots["left"].mode.name != "Guiding"


def test_teleoperation_softens_its_arm_only_while_it_owns_it(used):
    used.sim("reset")
    stiffness = used.rig.robots["right"].data["K_theta"]
    play(used, ["resume", "teleop", "teleop aims", "save"])
    assert stiffness[0] == 600
    play(used, ["restore"])
    assert stiffness[0] == 3000
    play(used, ["teleop", "teleop stops"])
    used.run(3000)
    assert (stiffness[0], used.rig.robots["right"].owner) == (3000, "")


@pytest.mark.parametrize("call", ["pause", "reset", "restore"])
def test_a_running_step_is_cut_short(used, call):
    play(used, ["reset", "save"])
    answers = used.sim("step", ticks=100_000)
    assert used.run()
    CALLS[call](used)
    assert ([answer.status for answer in answers], used.run()) == ([409], 0)
