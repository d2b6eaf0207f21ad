"""An environment's action: one flat vector, and the set-points that it stands for."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from franka_sim._util.compiled.structs import Array
from franka_sim._util.rigid import Matrix, rotation_of
from franka_sim.apps.learning.settings import Control
from franka_sim.robot.fci.versions import LATEST
from franka_sim.robot.firmware.arm.arm import Arm
from franka_sim.robot.firmware.arm.model import inverse_kinematics
from franka_sim.robot.firmware.arm.records import ArmData
from franka_sim.robot.firmware.arm.sensing import refresh_poses
from franka_sim.robot.firmware.arm.settings import columns, matrix
from franka_sim.robot.firmware.records import RobotState
from franka_sim.robot.firmware.safety.limit_sets import limit_set
from franka_sim.server.rig.drivers.controls import Controls
from franka_sim.server.rig.episode_sampler import POSE
from franka_sim.server.rig.rig import SimulatedRig

_MOST_JOINT_DELTA, _MOST_SHIFT, _MOST_TURN = 0.2, 0.05, 0.25  # rad, m and rad, in one step
_MOST_LEAD = 0.3  # rad by which deltas may take a joint's target ahead of the joint
_REACH = 1.5  # m
_IK_REACH = 1.0  # s at full speed; so a pose that is far away is headed for, and not jumped to
_CLEAR = 0.03  # rad from a joint's end, where its speed limit has not yet reached zero


@dataclass(frozen=True)
class _Part:
    names: list[str]
    low: list[float]
    high: list[float]
    apply: Callable[[Array], None]


class Actions:
    """In the order of a dataset's columns: each arm and its gripper, then the lift and the base."""

    def __init__(self, rig: SimulatedRig, controls: Controls, control: Control) -> None:
        self._arms = [_ArmAction(rig, controls, role, control) for role in rig.description.arms]
        parts = []
        for each, (role, arm) in zip(self._arms, rig.description.arms.items(), strict=True):
            parts.append(each.part())
            if tool := arm.tool:
                low, high = sorted((tool.open, tool.closed))
                parts.append(_Part([tool.column], [low], [high], _single(rig.tools[role].aim)))
        if (base := rig.description.base) and rig.lift:
            limits, names = base.lift.limits, ["base.vx", "base.vy", "base.wz"]
            parts.append(_Part([base.lift.name], [limits["lower"]], [limits["upper"]], _single(rig.lift.head_for)))
            parts.append(_controlled(controls, names, names))
        self.names = [name for part in parts for name in part.names]
        self.low, self.high = (np.array([x for part in parts for x in getattr(part, side)]) for side in ("low", "high"))
        self._parts, self._splits = parts, np.cumsum([len(part.names) for part in parts])[:-1]

    def reset(self) -> None:
        for arm in self._arms:
            arm.reset()

    def apply(self, action: Array) -> None:
        """It must lie within the bounds."""
        for part, values in zip(self._parts, np.split(action, self._splits), strict=True):
            part.apply(values)


def _single(setter: Callable[[float], None]) -> Callable[[Array], None]:
    return lambda values: setter(values.item())


def _controlled(controls: Controls, names: list[str], targets: list[str]) -> _Part:
    """Elements that go to those controls as they are."""
    low, high = zip(*map(controls.range_of, targets), strict=True)
    return _Part(names, [*low], [*high], lambda values: controls.set(dict(zip(targets, values.tolist(), strict=True))))


class _ArmAction:
    """Deltas add to the last target, so that none is lost while the arm catches up."""

    def __init__(self, rig: SimulatedRig, controls: Controls, role: str, control: Control) -> None:
        arm = rig.robots[role]
        assert isinstance(arm, Arm)
        self._arm, self._controls, self._control = arm, controls, control
        self._joints = [joint.name for joint in rig.description.arms[role].joints[:7]]
        self._positions = _controlled(controls, self._joints, [f"{name}.position" for name in self._joints])
        self._range = np.add(self._positions.low, _CLEAR), np.subtract(self._positions.high, _CLEAR)
        self._data, self._state = ArmData(), RobotState()
        arm.model.power_on(self._data, self._state)
        self._data.velocity = limit_set(arm.model.limits, arm.model.is_panda, LATEST)["velocity"]
        self.reset()

    def reset(self) -> None:
        self._target: Array = self._arm.state.q_d.copy()

    def part(self) -> _Part:
        role = self._arm.role

        def within(names: list[str], most: list[float], apply: Callable[[Array], None]) -> _Part:
            return _Part(names, [-each for each in most], most, apply)

        match self._control:
            case "joint_position":
                return _Part(self._joints, self._positions.low, self._positions.high, self._go_to)
            case "joint_delta":
                return within([f"{name}.delta" for name in self._joints], [_MOST_JOINT_DELTA] * 7, self._go_by)
            case "ee_pose":
                return within([f"{role}.{part}" for part in POSE], [_REACH] * 3 + [1.0] * 4, self._reach)
            case "ee_delta":
                names = [f"{role}.d{part}" for part in ("x", "y", "z", "rx", "ry", "rz")]
                return within(names, [_MOST_SHIFT] * 3 + [_MOST_TURN] * 3, self._reach_by)
        torques = [f"{name}.torque" for name in self._joints]
        return _controlled(self._controls, torques, torques)

    def _go_to(self, q: Array) -> None:
        self._target = np.clip(q, *self._range)
        self._positions.apply(self._target)

    def _go_by(self, delta: Array) -> None:
        """A step is shortened as a whole, so that it keeps its direction."""
        room = np.maximum(0.0, _MOST_LEAD - (self._target - self._arm.state.q_d) * np.sign(delta))
        self._go_to(
            self._target + delta * min(1.0, (room / np.maximum(np.abs(delta), 1e-12))[delta != 0].min(initial=1.0))
        )

    def _reach(self, values: Array) -> None:
        pose = self._pose()
        pose[:3, 3] = values[:3]
        if np.abs(values[3:]).max() > 1e-6:
            pose[:3, :3] = rotation_of(values[3:])
        self._go_to(self._solve(pose))

    def _reach_by(self, values: Array) -> None:
        pose, angle = self._pose(), float(np.linalg.norm(values[3:]))
        pose[:3, 3] += values[:3]
        pose[:3, :3] = rotation_of([np.cos(angle / 2), *values[3:] * np.sinc(angle / 2 / np.pi) / 2]) @ pose[:3, :3]
        self._go_by(self._solve(pose) - self._target)

    def _pose(self) -> Matrix:
        """Of the end effector at the target."""
        self._state.q_d = self._target
        refresh_poses(self._data, self._state)
        return matrix(self._state.O_T_EE_d).copy()

    def _solve(self, pose: Matrix) -> Array:
        """With the robot's own inverse kinematics, which takes the least joint motion."""
        self._state.O_T_EE_c, self._data.ik_reach = columns(pose), _IK_REACH
        inverse_kinematics(self._data, self._state)
        return np.array(self._data.q_ik)
