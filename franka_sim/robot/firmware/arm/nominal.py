"""What an arm's controller knows of its arm."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from franka_sim._util.compiled.structs import Array
from franka_sim._util.rigid import Inertial
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.firmware.arm.records import ArmData
from franka_sim.robot.firmware.arm.self_collision import CAPSULES
from franka_sim.robot.firmware.arm.settings import Settings, columns
from franka_sim.robot.firmware.records import RobotState


@dataclass(frozen=True)
class Servos:
    """The joints' figures that the controller works with, named as in a dynamics file."""

    stiffness: Sequence[float]
    motor_inertia: Sequence[float]
    torque_delay: float
    torque_frequency: Sequence[float]
    torque_damping: float
    tracking_lag: float
    damping_ratio: float

    def write(self, data: ArmData) -> None:
        data.stiffness[:], data.motor_inertia[:] = self.stiffness, self.motor_inertia
        data.tracking_lag, data.damping_ratio = self.tracking_lag, self.damping_ratio
        # The torque loop as a discrete filter with the same two poles. That runs a tick early, so the delay gains one.
        roots = np.roots([1, 2 * self.torque_damping, 1])
        poles = np.exp(np.outer(roots, self.torque_frequency) * math.tau * DT)
        data.torque_momentum, data.torque_gain = poles.prod(axis=0).real, (1 - poles).prod(axis=0).real
        data.delay_ticks = 1 + self.torque_delay / DT


@dataclass(frozen=True)
class ArmModel:
    """The URDF that it gives its clients, its servos, and the configured end effector."""

    origins: Sequence[Array]
    """Of joints 1 to 7 and of the flange, each in its parent."""
    links: Sequence[Inertial]
    limits: Sequence[Mapping[str, float]]
    servos: Servos
    gravity: Array
    end_effector: Inertial
    F_T_NE: Array
    has_hand: bool
    is_panda: bool
    ideal_sensors: bool

    def power_on(self, data: ArmData, state: RobotState) -> Settings:
        """Writes itself into the records, and returns the settings that an arm starts with."""
        for i, link in enumerate(self.links):
            data.origins[i] = columns(self.origins[i])
            data.mass[i], data.com[i], data.inertia[i] = link.mass, link.com, link.inertia.ravel()
        self.servos.write(data)
        data.capsules[:], data.capsule_count = CAPSULES, len(CAPSULES) - (0 if self.has_hand else 2)
        data.ideal_sensors, state.O_ddP_O = self.ideal_sensors, self.gravity
        state.NE_T_EE = state.EE_T_K = columns(np.eye(4))
        settings = Settings(data, state, self.links[6], self.origins[7])
        settings.set_end_effector(self.end_effector, self.F_T_NE)
        return settings
