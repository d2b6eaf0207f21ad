"""The one way to read a rig: its joints, robots, tools, lift and objects at the present tick, in SI units.

The forms that leave the rig are arranged from it: the control API's state and a controller's observation (report.py),
the row of `franka-sim plant` (readings.py), and a dataset's frame (episode_sampler.py).
"""

import math
from typing import TYPE_CHECKING, NamedTuple

from franka_sim._util.rigid import Matrix, quaternion, roll_pitch_yaw
from franka_sim.robot.description.robots import BASE_LINK
from franka_sim.robot.fci.enums import Error, RobotMode
from franka_sim.robot.firmware.arm.settings import matrix
from franka_sim.server.ipc.messages.view import Instant

if TYPE_CHECKING:
    from franka_sim.server.rig.rig import SimulatedRig


class JointReading(NamedTuple):
    """In rad, rad/s and Nm, or in m, m/s and N."""

    position: float
    velocity: float
    torque: float


class RobotReading(NamedTuple):
    """What a robot's controller knows, without noise. The lists have seven elements, of which a base uses four."""

    mode: RobotMode
    owner: str
    """Empty unless something other than FCI moves it."""
    q: list[float]
    dq: list[float]
    tau_J: list[float]
    q_d: list[float]


class RobotActivity(NamedTuple):
    connected: bool
    motion: str | None
    """The open motion, in words."""
    errors: list[Error]
    explanation: str
    """Of the last reflex."""


class SensedArm(NamedTuple):
    """An arm's seven joints as its client reads them, with the scene's noise and latency."""

    q: list[float]
    dq: list[float]
    tau_J: list[float]
    goal: list[float]
    """The positions that it has been told to reach."""


class Telemetry(NamedTuple):
    """A drive with one value: a tool's width or vacuum, or the lift's height."""

    measured: float
    force: float
    goal: float


class Grip(NamedTuple):
    width: float | None
    """None for a tool without fingers."""
    is_grasped: bool


class Odometry(NamedTuple):
    """A base as its client reads it: where it believes that it is, and the twist that it was last commanded."""

    x: float
    y: float
    yaw: float
    vx: float
    vy: float
    wz: float


class ObjectMotion(NamedTuple):
    """In the world, to within a tick."""

    centre: list[float]
    velocity: list[float]
    angular_velocity: list[float]
    touching: set[str]


class Readout:
    """Reads a rig between ticks, and changes nothing. A pose is a 4x4 matrix in the world.

    Each part is read only when it is asked for, because a link's pose costs a pass of forward kinematics. All is the
    truth, but for `sensed_arm`, `sensed_end_effector` and `odometry`.
    """

    def __init__(self, rig: "SimulatedRig") -> None:
        self._rig, self._plant, self._description = rig, rig.plant, rig.description
        self.joint_names = rig.description.driven_joints()
        self._joints = rig.plant.joints(self.joint_names)

    @property
    def time(self) -> float:
        """Robot time in s."""
        return self._rig.time / 1000

    @property
    def success(self) -> bool | None:
        """Whether the task is solved, if the scene has one."""
        referee = self._rig.referee
        return referee.success if referee else None

    def instant(self) -> Instant:
        """All that is needed to draw this tick."""
        plant = self._plant
        motion = plant.base_motion() if self._description.base else None
        return Instant(self.time, plant.positions.tolist(), self._rig.appearance(), motion)

    def joints(self) -> dict[str, JointReading]:
        """Every driven joint, by name."""
        joints = self._joints
        values = zip(joints.q.tolist(), joints.dq.tolist(), joints.tau_J.tolist(), strict=True)
        return dict(zip(self.joint_names, map(JointReading._make, values), strict=True))

    def robot(self, role: str) -> RobotReading:
        robot = self._rig.robots[role]
        state = robot.state
        q, dq, tau_J, q_d = state.q.tolist(), state.dq.tolist(), state.tau_J.tolist(), state.q_d.tolist()
        return RobotReading(robot.mode, robot.owner, q, dq, tau_J, q_d)

    def activity(self, role: str) -> RobotActivity:
        robot = self._rig.robots[role]
        errors = [Error(bit) for bit in robot.state.errors.nonzero()[0].tolist()]
        return RobotActivity(robot.connected, str(robot.motion) if robot.motion else None, errors, robot.explanation)

    def sensed_arm(self, role: str) -> SensedArm:
        state, motion = self._rig.shown(role), self._rig.robots[role].motion
        # Under torque control alone q_d stands still, so the position reached is the best account of the intent.
        goal = state["q" if motion and not motion.has_path else "q_d"]
        return SensedArm(state.q.tolist(), state.dq.tolist(), state.tau_J.tolist(), goal.tolist())

    def sensed_end_effector(self, role: str) -> list[float]:
        """O_T_EE as its client reads it: x, y, z, and a quaternion."""
        pose = matrix(self._rig.shown(role).O_T_EE)
        return [*pose[:3, 3].tolist(), *quaternion(pose)]

    def odometry(self, role: str) -> Odometry:
        state = self._rig.shown(role)
        pose, twist = state.O_T_EE.tolist(), state.O_dP_EE_c.tolist()
        return Odometry(pose[12], pose[13], math.atan2(pose[1], pose[0]), twist[0], twist[1], twist[5])

    def tools(self) -> dict[str, Telemetry]:
        """By the role of each arm that has one."""
        return {role: Telemetry._make(tool.telemetry()) for role, tool in self._rig.tools.items()}

    def grip(self, role: str) -> Grip | None:
        tool = self._rig.tools.get(role)
        return Grip(tool.width, tool.is_grasped) if tool else None

    def lift(self) -> Telemetry | None:
        lift = self._rig.lift
        return Telemetry._make(lift.telemetry()) if lift else None

    def lift_state(self) -> str | None:
        """The state of its drive, as the spine API names it."""
        lift = self._rig.lift
        return lift.state.value if lift else None

    def base_pose(self, role: str) -> Matrix:
        """That of an arm's link0, or of a mobile base's chassis."""
        arm = self._description.arms.get(role)
        return self._plant.pose(arm.link(0) if arm else BASE_LINK)

    def chassis(self) -> tuple[float, float, float] | None:
        """The mobile base's x, y and yaw, if the rig has one."""
        if not self._description.base:
            return None
        pose = self._plant.pose(BASE_LINK)
        return pose.item(0, 3), pose.item(1, 3), roll_pitch_yaw(pose)[2]

    def end_effector(self, role: str) -> Matrix:
        """The true flange, with the F_T_EE that the arm is configured with."""
        flange = self._plant.pose(self._description.arms[role].link(8))
        pose: Matrix = flange @ matrix(self._rig.robots[role].state.F_T_EE)
        return pose

    def prop_pose(self, name: str) -> Matrix:
        return self._plant.stage.pose(name)

    def prop_joints(self) -> dict[str, dict[str, tuple[float, float]]]:
        """By prop, each joint's position and velocity."""
        stage = self._plant.stage
        return {
            prop: {name: stage.joint_state(joint) for name, joint in joints.items()}
            for prop, joints in stage.joints.items()
        }

    def object_motion(self, name: str) -> ObjectMotion:
        stage = self._plant.stage
        return ObjectMotion(*stage.motion(name), stage.touching(name))
