"""The nominal model: what an arm's controller knows of its links, servos and limits at power-on."""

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

    stiffness: Sequence[float]  # Nm/rad, of the gears
    motor_inertia: Sequence[float]  # kg m^2
    torque_delay: float  # s
    torque_frequency: Sequence[float]  # Hz, the natural frequency of each torque loop
    torque_damping: float  # the damping ratio of the torque loops
    tracking_lag: float  # s
    damping_ratio: float  # of the joint impedance

    def write(self, data: ArmData) -> None:
        for name in ("stiffness", "motor_inertia", "tracking_lag", "damping_ratio"):
            data[name] = getattr(self, name)
        # The torque loop as a discrete filter with the same two poles. That runs a tick early, so the delay gains one.
        roots = np.roots([1, 2 * self.torque_damping, 1])
        poles = np.exp(np.outer(roots, self.torque_frequency) * math.tau * DT)
        data.torque_momentum, data.torque_gain = poles.prod(axis=0).real, (1 - poles).prod(axis=0).real
        data.delay_ticks = 1 + self.torque_delay / DT


@dataclass(frozen=True)
class ArmModel:
    """An arm as its controller knows it: the links of its URDF, its servos, and the configured end effector."""

    origins: Sequence[Array]  # the 4x4 poses of joints 1 to 7 and of the flange, each in its parent
    links: Sequence[Inertial]
    limits: Sequence[Mapping[str, float]]
    servos: Servos
    gravity: Array  # m/s^2, in the base frame
    end_effector: Inertial
    F_T_NE: Array
    has_hand: bool
    is_panda: bool
    ideal_sensors: bool

    def power_on(self, data: ArmData, state: RobotState) -> Settings:
        """Writes the model into the structs, and returns the settings that an arm starts with."""
        for i, link in enumerate(self.links):
            data.origins[i] = columns(self.origins[i])
            data.mass[i], data.com[i], data.inertia[i] = link.mass, link.com, link.inertia.ravel()
        self.servos.write(data)
        data.capsules[:] = CAPSULES
        data.capsule_count = len(CAPSULES) - (0 if self.has_hand else 2)
        data.ideal_sensors = self.ideal_sensors
        # libfranka's header calls it fixed, but then model.gravity(state) would be wrong on a tilted arm.
        state.O_ddP_O = self.gravity
        state.NE_T_EE = state.EE_T_K = columns(np.eye(4))
        settings = Settings(data, state, self.links[6], self.origins[7])
        settings.set_end_effector(self.end_effector, self.F_T_NE)
        return settings
