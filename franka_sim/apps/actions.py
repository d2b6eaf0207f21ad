"""A policy's action: one flat vector, and the set-points that it stands for."""

import contextlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from franka_sim._util.compiled.structs import Array
from franka_sim._util.jit import bind
from franka_sim._util.rigid import rotation_of
from franka_sim._util.schema import Invalid
from franka_sim.api.control import Control, SoftControl
from franka_sim.robot.fci.versions import LATEST
from franka_sim.robot.firmware.arm.arm import Arm
from franka_sim.robot.firmware.arm.model import inverse_kinematics
from franka_sim.robot.firmware.arm.records import ArmData
from franka_sim.robot.firmware.arm.sensing import refresh_poses
from franka_sim.robot.firmware.arm.settings import matrix
from franka_sim.robot.firmware.records import RobotState
from franka_sim.robot.firmware.safety.limit_sets import limit_set
from franka_sim.robot.tools.robotiq.firmware import Robotiq
from franka_sim.server.rig.controls import Controls
from franka_sim.server.rig.drivers.deltas import displace, shorten
from franka_sim.server.rig.drivers.droid_law import JOINT_STEP
from franka_sim.server.rig.drivers.ramps import Tuning
from franka_sim.server.rig.drivers.set_points import Kind
from franka_sim.server.rig.episode_sampler import POSE
from franka_sim.server.rig.rig import SimulatedRig

TUNING = Tuning(clearance=0.03)
"""The environments' ramps. They keep a joint so far from its end that its speed limit has not yet reached zero."""
_MOST_JOINT_DELTA = 0.2  # rad in one step
_MOST_SHIFT = 0.05  # m in one step
_MOST_TURN = 0.25  # rad in one step
_REACH = 1.5  # m: the bound on each coordinate of a pose
_IK_REACH = 1.0  # s at full speed; so a pose that is far away is headed for, and not jumped to
# That is 96 mm/s and the weakest grip. Other grippers, and all under teleoperation, move as usual.
_DROID_GRIP = (149, 0)  # rSP and rFR, as Polymetis makes them of the speed and force that DROID asks of its 2F-85
_DROID_GRIP_DELAY = 50  # ticks that Polymetis's gripper client adds; fitted to real episodes


@dataclass(frozen=True)
class _Part:
    """Neighbouring elements of an action, and the function that takes their values."""

    names: list[str]
    bounds: list[tuple[float, float]]
    apply: Callable[[Array], None]


class Actions:
    """The elements of an action, in a dataset's order: each arm and its gripper, the lift, and the base."""

    def __init__(self, rig: SimulatedRig, controls: Controls, control: Control, only: str | None = None) -> None:
        """With `only`, the action is that of this one arm and its gripper."""
        parts = []
        for role in [only] if only else rig.description.arms:
            parts.append(_ArmAction(rig, controls, role, control).part())
            if role in rig.tools:
                parts.append(_tool_part(rig, controls, role, control))
        if (base := rig.description.base) and rig.lift and not only:
            heights = controls.range_of(f"{base.lift.name}.position")
            parts.append(_Part([base.lift.name], [heights], _single(rig.lift.head_for)))
            names = ["base.vx", "base.vy", "base.wz"]
            parts.append(_Part(names, [*map(controls.range_of, names)], partial(controls.aim, base.role, Kind.TWIST)))
        self._parts = parts
        self.names = [name for part in parts for name in part.names]
        self.low, self.high = np.transpose([bound for part in parts for bound in part.bounds])

    def checked(self, action: ArrayLike) -> Array:
        """The action, rounded to single precision as a dataset keeps it, so that its replay is exact."""
        given = single_precision(action)
        if given.shape == self.low.shape and math.isfinite(sum(given.tolist())):
            return given.astype(float)
        names = ", ".join(self.names)
        raise Invalid("action", f"it must be {len(self.names)} finite numbers: {names}; got {action!s}")

    def apply(self, action: Array) -> None:
        """Hands an action, clipped to its bounds, to the rig."""
        action = np.minimum(np.maximum(action, self.low), self.high)  # np.clip is slower
        for part in self._parts:
            part.apply(action[: len(part.names)])
            action = action[len(part.names) :]


def single_precision(values: ArrayLike) -> NDArray[np.float32]:
    """The values as float32. The array is empty if they are no numbers."""
    if type(values) is np.ndarray and values.dtype == np.float32:
        return values
    with contextlib.suppress(TypeError, ValueError), np.errstate(over="ignore"):
        return np.asarray(values, np.float32)
    return np.empty(0, np.float32)


def _single(setter: Callable[[float], None]) -> Callable[[Array], None]:
    return lambda values: setter(values.item())


def _tool_part(rig: SimulatedRig, controls: Controls, role: str, control: Control) -> _Part:
    """A gripper's part: its width or its vacuum or, for DROID, 0 when open and 1 when closed."""
    tool = rig.description.tools[role]
    firmware = rig.tools[role]

    def grip(value: float) -> None:
        controls.forget_tool(role)
        width = tool.open + value * (tool.closed - tool.open) if control == "droid" else value
        if isinstance(firmware, Robotiq) and control in get_args(SoftControl):
            controls.after(_DROID_GRIP_DELAY, partial(firmware.request, width, *_DROID_GRIP))
        else:
            firmware.aim(width)

    if control == "droid":
        return _Part([f"{role}.gripper_closed"], [(0.0, 1.0)], _single(grip))
    low, high = sorted((tool.open, tool.closed))
    return _Part([tool.column], [(low, high)], _single(grip))


class _ArmAction:
    """One arm's part of an action. A delta adds to the last target, so that none is lost while the arm catches up."""

    def __init__(self, rig: SimulatedRig, controls: Controls, role: str, control: Control) -> None:
        self._control = control
        self._kind = Kind.IMPEDANCE if control in get_args(SoftControl) else Kind.POSITION
        self._driver = rig.set_points[role]
        self._arm = arm = rig.robots[role]
        assert isinstance(arm, Arm)
        self._controls = controls
        self._joints = [joint.name for joint in rig.description.arms[role].joints[:7]]
        self._range = np.transpose([*map(controls.range_of, self._joints)])
        # A second controller's memory, in which the kinematics of targets are worked out.
        self._data = ArmData()
        self._state = RobotState()
        arm.model.power_on(self._data, self._state)
        self._data.velocity = limit_set(arm.model.limits, arm.model.is_panda, LATEST)["velocity"]
        self._data.ik_reach = _IK_REACH
        self._find_pose = bind(refresh_poses, self._data, self._state)
        self._find_joints = bind(inverse_kinematics, self._data, self._state)
        """The robot's own inverse kinematics, from O_T_EE_c to q_ik. It takes the least joint motion."""

    def part(self) -> _Part:
        role = self._arm.role
        controls = self._controls

        def within(names: list[str], most: list[float], apply: Callable[[Array], None]) -> _Part:
            return _Part(names, [(-each, each) for each in most], apply)

        match self._control:
            case "joint_position" | "joint_impedance":
                return _Part(self._joints, [*map(controls.range_of, self._joints)], self._go_to)
            case "joint_delta":
                return within([f"{name}.delta" for name in self._joints], [_MOST_JOINT_DELTA] * 7, self._go_by)
            case "droid":
                return within([f"{name}.step" for name in self._joints], [1.0] * 7, self._step)
            case "ee_pose" | "cartesian_impedance":
                return within([f"{role}.{part}" for part in POSE], [_REACH] * 3 + [1.0] * 4, self._reach)
            case "ee_delta":
                names = [f"{role}.d{part}" for part in ("x", "y", "z", "rx", "ry", "rz")]
                return within(names, [_MOST_SHIFT] * 3 + [_MOST_TURN] * 3, self._reach_by)
        torques = [f"{name}.torque" for name in self._joints]
        return _Part(torques, [*map(controls.range_of, torques)], partial(controls.aim, role, Kind.TORQUE))

    @property
    def _target(self) -> Array:
        """The last joint positions that the arm was given, as the driver has clipped them, in rad."""
        if (kind := self._driver.kind) and kind.is_position:
            return self._driver.target
        return self._arm.state.q if kind is Kind.TORQUE else self._arm.state.q_d

    def _go_to(self, target: Array) -> None:
        self._controls.aim(self._arm.role, self._kind, target)
        self._driver.law.leads_by_a_step = self._control == "cartesian_impedance"

    def _step(self, values: Array) -> None:
        """DROID's "joint velocity", which is no rad/s: the target is that share of a step ahead of the joints."""
        self._go_to(self._arm.state.q + JOINT_STEP * values)

    def _go_by(self, delta: Array) -> None:
        self._go_towards(self._target + delta)

    def _go_towards(self, target: Array) -> None:
        shorten(self._target, self._arm.state.q_d, target)
        self._go_to(target)

    def _reach(self, values: Array) -> None:
        self._state.q_d = self._target
        self._find_pose()
        pose = matrix(self._state.O_T_EE_c)
        pose[:3, 3] = values[:3]
        if np.abs(values[3:]).max() > 1e-6:
            pose[:3, :3] = rotation_of(values[3:])
        self._find_joints()
        self._go_to(np.clip(self._data.q_ik, *self._range) if self._kind is Kind.IMPEDANCE else self._data.q_ik)

    def _reach_by(self, values: Array) -> None:
        state = self._state
        state.q_d[:] = self._target
        self._find_pose()
        displace(state.O_T_EE_d, values, state.O_T_EE_c)
        self._find_joints()
        self._go_towards(self._data.q_ik)
