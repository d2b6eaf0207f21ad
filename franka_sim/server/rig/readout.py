"""Reads a rig's joints, arms, tools, lift, base and props at the present tick, in SI units.

The forms that leave the rig are arranged from it: the control API's state and a controller's observation (report.py),
the row of `franka-sim plant` (readings.py), and a dataset's frame (episode_sampler.py).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from franka_sim._util.rigid import Matrix, quaternion, roll_pitch_yaw
from franka_sim.robot.description.robots import Description
from franka_sim.robot.firmware.arm.settings import matrix
from franka_sim.server.ipc.messages.view import Instant
from franka_sim.server.rig.builder import Devices
from franka_sim.world.physics.plant import Plant
from franka_sim.world.scene.tasks.referee import Referee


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


class Odometry(NamedTuple):
    """A base as its client reads it: where it believes that it is, and the twist that it was last commanded."""

    x: float
    y: float
    yaw: float
    vx: float
    vy: float
    wz: float


@dataclass
class Readout:
    """Reads a rig between ticks, and changes nothing. A pose is a 4x4 matrix in the world.

    Each part is read only when it is asked for, because a link's pose costs a pass of forward kinematics. All is the
    truth, but for `sensed_arm`, `sensed_end_effector` and `odometry`.
    """

    _description: Description
    _plant: Plant
    _devices: Devices
    _referee: Referee | None
    _clock: Callable[[], float]
    _appearance: Callable[[], list[float]]

    def __post_init__(self) -> None:
        self.joint_names = self._description.driven_joints()
        self._joints = self._plant.joints(self.joint_names)

    @property
    def time(self) -> float:
        """Robot time in s."""
        return self._clock()

    @property
    def success(self) -> bool | None:
        """Whether the task is solved, if the scene has one."""
        return self._referee.success if self._referee else None

    def instant(self) -> Instant:
        """All that is needed to draw this tick."""
        chassis = self._plant.chassis
        motion = chassis.twist().tolist() if chassis else None
        return Instant(self.time, self._plant.positions.tolist(), self._appearance(), motion)

    def joints(self) -> dict[str, tuple[float, float, float]]:
        """Every driven joint's position, velocity and torque by name: in rad, rad/s and Nm, or in m, m/s and N."""
        joints = self._joints
        values = zip(joints.q.tolist(), joints.dq.tolist(), joints.tau_J.tolist(), strict=True)
        return dict(zip(self.joint_names, values, strict=True))

    def sensed_arm(self, role: str) -> SensedArm:
        state = self._devices.shown(role)
        motion = self._devices.robots[role].motion
        # Under torque control alone q_d stands still, so the position reached is the best account of the intent.
        goal = state["q" if motion and not motion.has_path else "q_d"]
        if motion and motion.goal is not None:
            goal = motion.goal
        return SensedArm(state.q.tolist(), state.dq.tolist(), state.tau_J.tolist(), goal.tolist())

    def sensed_end_effector(self, role: str) -> list[float]:
        """O_T_EE as its client reads it: x, y, z, and a quaternion."""
        pose = matrix(self._devices.shown(role).O_T_EE)
        return [*pose[:3, 3].tolist(), *quaternion(pose)]

    def odometry(self, role: str) -> Odometry:
        state = self._devices.shown(role)
        pose, twist = state.O_T_EE.tolist(), state.O_dP_EE_c.tolist()
        return Odometry(pose[12], pose[13], math.atan2(pose[1], pose[0]), twist[0], twist[1], twist[5])

    def tools(self) -> dict[str, Telemetry]:
        """Each tool's drive, by the role of its arm."""
        return {role: Telemetry._make(tool.telemetry()) for role, tool in self._devices.tools.items()}

    def lift(self) -> Telemetry | None:
        lift = self._devices.lift
        return Telemetry._make(lift.telemetry()) if lift else None

    def chassis(self) -> tuple[float, float, float] | None:
        """The mobile base's true x, y and yaw in the world, if the rig has one."""
        if not self._plant.chassis:
            return None
        pose = self._plant.chassis.pose()
        return pose.item(0, 3), pose.item(1, 3), roll_pitch_yaw(pose)[2]

    def end_effector(self, role: str) -> Matrix:
        """The true flange, with the F_T_EE that the arm is configured with."""
        flange = self._plant.pose(self._description.arms[role].link(8))
        pose: Matrix = flange @ matrix(self._devices.robots[role].state.F_T_EE)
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
