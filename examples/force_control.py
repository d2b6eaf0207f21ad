"""A Cartesian impedance controller on the joint torques, which can also hold a force. The contact tasks share it."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import ArrayLike
from pylibfranka import Robot, Torques
from skills import Array, ease, rotation_vector

DT = 0.001
MASS, TURNING_STIFFNESS, TURNING_DAMPING = 4.0, 60.0, 2.0  # kg, about; Nm/rad and Nm s/rad
JOINT_DAMPING = np.array([3, 3, 3, 3, 0.5, 0.5, 0.3])
MOST_STEP = 0.9  # Nm a cycle
FORCE_GAIN = 3.0  # 1/s


class Compliant:
    """Positions and forces are in the arm's base frame. The hand keeps the orientation that it starts with."""

    def __init__(self, robot: Robot, stiffness: ArrayLike) -> None:
        self._model, self._control = robot.load_model(), robot.start_torque_control()
        self._state, _ = self._control.readOnce()
        self._rotation, self.target = self._pose()[:3, :3], self.position
        self._bias = np.array(self._state.O_F_ext_hat_K[:3])  # a real arm's estimate is some newtons off
        self.stiffness, self.push = np.array(stiffness, float), np.zeros(3)
        self.turning_stiffness = np.full(3, TURNING_STIFFNESS)
        """About the hand's own axes."""
        self.downward_force: float | None = None
        """While it is set, the height follows the surface."""

    @property
    def position(self) -> Array:
        return self._pose()[:3, 3]

    @property
    def force(self) -> Array:
        """That the hand exerts."""
        return np.asarray(self._state.O_F_ext_hat_K[:3] - self._bias)

    def cycle(self, last: bool = False) -> None:
        state, pose = self._state, self._pose()
        jacobian = np.reshape(self._model.zero_jacobian(state), (7, 6)).T
        twist = jacobian @ state.dq
        if self.downward_force is not None:
            self.target[2] -= FORCE_GAIN * DT * (self.downward_force + self.force[2]) / self.stiffness[2]
        force = self.stiffness * (self.target - pose[:3, 3]) - 2 * np.sqrt(MASS * self.stiffness) * twist[:3]
        turn = rotation_vector(pose[:3, :3].T @ self._rotation)
        moment = pose[:3, :3] @ (self.turning_stiffness * turn) - TURNING_DAMPING * twist[3:]
        torque = jacobian.T @ np.concatenate([force + self.push, moment]) - JOINT_DAMPING * state.dq
        command = Torques((state.tau_J_d + np.clip(torque - state.tau_J_d, -MOST_STEP, MOST_STEP)).tolist())
        command.motion_finished = last
        self._control.writeOnce(command)
        if not last:
            self._state, _ = self._control.readOnce()

    def shift(self, by: ArrayLike, seconds: float) -> None:
        """Moves the target smoothly."""
        count = round(seconds / DT)
        for tick in range(count):
            self.target += np.multiply(by, ease((tick + 1) / count) - ease(tick / count))
            self.cycle()

    def touch_down(self, force: float, speed: float = 0.02, most: float = 0.08) -> None:
        """Lowers the hand until it presses with that force."""
        for _ in range(round(most / speed / DT)):
            if -self.force[2] > force:
                return
            self.target[2] -= speed * DT
            self.cycle()
        raise SystemExit("there is nothing under the hand")

    def _pose(self) -> Array:
        return np.reshape(self._state.O_T_EE, (4, 4)).T


@contextmanager
def compliant(robot: Robot, stiffness: ArrayLike) -> Iterator[Compliant]:
    hand = Compliant(robot, stiffness)
    yield hand
    hand.cycle(last=True)
