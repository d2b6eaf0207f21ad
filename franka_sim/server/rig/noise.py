"""A scene's sensor noise and latency. They change what a client reads; the robot's own controller has the truth."""

import zlib

import numpy as np

from franka_sim.robot.fci.robot import STATE
from franka_sim.robot.firmware.arm.arm import Arm
from franka_sim.robot.firmware.records import RobotState
from franka_sim.robot.firmware.robot import Robot
from franka_sim.world.scene.checks import NOISY
from franka_sim.world.scene.schema import Sensors

_MEASURED = (*NOISY, "elbow", "joint_contact", "cartesian_contact", "accelerometer_top", "accelerometer_bottom")
_POSITION = slice(12, 15)  # of a pose, whose rotation must stay orthonormal


class NoisyState:
    """A robot's state as its client reads it: y(t) = x(t - latency) + n for each measured x. n is an arm's noise.

    The noise is white and seeded, and in O_T_EE only the position has any. The echo of commands and the modes are not
    delayed.
    """

    REMEMBERED = ("_history", "_error", "_dice")

    def __init__(self, robot: Robot, sensors: Sensors) -> None:
        self._role = robot.role
        self._state = robot.state
        self.record = RobotState()
        self._true, self._shown = (each.array.view(np.float64) for each in (self._state, self.record))
        assert STATE.fields
        places = {name: STATE.fields[name][1] // 8 + np.arange(STATE[name].shape[0]) for name in _MEASURED}
        self._places = np.concatenate(list(places.values()))
        deviations = np.zeros(len(self._true))
        for name, deviation in sensors.noise.items() if isinstance(robot, Arm) else ():
            deviations[places[name][_POSITION] if name == "O_T_EE" else places[name]] = deviation
        self._noisy = np.flatnonzero(deviations[self._places])
        self._deviations = deviations[self._places][self._noisy]
        self._history = np.zeros((round(sensors.latency * 1000) + 1, len(self._places)))
        self._error = np.zeros(len(self._places))
        self._dice = np.random.default_rng(0)

    def restart(self, seed: int, time: int) -> None:
        self._dice = np.random.default_rng([seed, zlib.crc32(self._role.encode())])
        self._history[:] = self._true[self._places]
        self.after_step(time)

    def after_step(self, time: int) -> None:
        history = self._history
        now = self._true[self._places]
        history[time % len(history)] = now
        np.subtract(history[(time + 1) % len(history)], now, out=self._error)
        self._error[self._noisy] += self._deviations * self._dice.standard_normal(len(self._noisy))

    def update(self) -> RobotState:
        """Fills `record`. Only a tick draws new noise, so reading more often changes nothing."""
        self.record.data[:] = self._state.data
        self._shown[self._places] += self._error
        return self.record
