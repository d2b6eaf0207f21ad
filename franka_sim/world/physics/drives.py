"""The joints' drives, which pass the devices' torques to the engine, and its positions and speeds back."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import mujoco
import numpy as np

from franka_sim._util.compiled.program import Step, call
from franka_sim._util.compiled.structs import Array, Struct, Table, struct, table
from franka_sim._util.jit import kernel
from franka_sim._util.rigid import Inertial
from franka_sim.robot.description.dynamics import ArmDynamics
from franka_sim.robot.description.robots import Description
from franka_sim.robot.joints import ArmJoint, ArmJoints, Joints
from franka_sim.world.physics.gears import (
    Gear,
    Gears,
    noise_samples,
    place,
    pull,
    set_mechanics,
    set_real_sensors,
    shift,
    turn,
)
from franka_sim.world.physics.terms import TIMESTEP


@dataclass(frozen=True)
class Drives:
    """The figures of a rig's drives: the inertia that each adds to its joint, and each arm's dynamics, by role."""

    armatures: Mapping[str, float]
    arms: Mapping[str, ArmDynamics]
    real_sensors: bool


@dataclass(frozen=True)
class ArmVariation:
    """How an arm differs from what its controller knows: a load on its flange, and factors on its joints' figures."""

    payload: Inertial | None = None
    friction: float = 1.0
    inertia: float = 1.0
    offset: float = 1.0


@struct
class _Joint(Struct):
    """A joint of the model, whose position is offset + ratio * that of its drive. It is driven, or it mimics."""

    drive: int  # its place among the driven joints
    qpos: int
    dof: int
    armature: float
    ratio: float
    offset: float


@kernel
def _apply(joints: Table[_Joint], gears: Gears, arms: ArmJoints, dq: Array, tau: Array, applied: Array) -> None:
    for i in range(len(gears)):
        tau[gears[i].drive] = pull(gears[i], arms[i], dq[gears[i].drive])
    for i in range(len(tau)):
        applied[joints[i].dof] = tau[i]


@kernel
def _read(
    joints: Table[_Joint], qpos: Array, qvel: Array, qacc: Array, tau: Array, q: Array, dq: Array, tau_J: Array
) -> None:
    for i in range(len(q)):
        joint = joints[i]
        q[i], dq[i] = qpos[joint.qpos], qvel[joint.dof]
        tau_J[i] = tau[i] - joint.armature * qacc[joint.dof]


@kernel
def _turn_motors(gears: Gears, arms: ArmJoints, noise: Array, q: Array, dq: Array, tau_J: Array) -> None:
    for i in range(len(gears)):
        at = gears[i].drive
        turn(gears[i], arms[i], q[at], dq[at], tau_J[at], noise)
        tau_J[at] = gears[i].spring


@kernel
def _rest_motors(gears: Gears, arms: ArmJoints, noise: Array, q: Array, tau_J: Array) -> None:
    for i in range(len(gears)):
        gears[i].drag = 0.0
        place(gears[i], arms[i], q[gears[i].drive], 0.0, tau_J[gears[i].drive], noise)


@kernel
def _pin(
    joints: Table[_Joint], gears: Gears, arms: ArmJoints, noise: Array, line: Array, qpos: Array, qvel: Array, dq: Array
) -> None:
    """The tables hold one driven joint with those that mimic it, and its gear if it has one."""
    q = line[0] - line[1] * TIMESTEP
    for i in range(len(joints)):
        qpos[joints[i].qpos], qvel[joints[i].dof] = joints[i].offset + joints[i].ratio * q, joints[i].ratio * line[1]
    for i in range(len(gears)):
        dq[gears[i].drive] = line[1]
        place(gears[i], arms[i], q, line[1], gears[i].spring, noise)


@kernel
def _shift_motors(gears: Gears, angles: Array, speeds: Array, torques: Array) -> None:
    for i in range(len(gears)):
        shift(gears[i], angles[i], speeds[i], torques[i])


class JointDrives:
    """Every driven joint of a running model. An arm's joints are flexible (gears.py), and all others are rigid."""

    REMEMBERED = ("_q", "_dq", "_tau_J", "_tau", "_gears", "_arms")

    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData, description: Description, drives: Drives) -> None:
        self._data = data
        self._names = names = description.driven_joints()
        self._q, self._dq, self._tau_J, self._tau = np.zeros((4, len(names)))
        moving = [*((name, name, 1.0, 0.0) for name in names), *description.followers.values()]
        self._joints = table(_Joint, len(moving))  # the driven ones first
        for index, (name, leader, ratio, offset) in enumerate(moving):
            row = self._joints[index]
            row.drive = names.index(leader)
            row.qpos, row.dof = model.joint(name).qposadr[0], model.joint(name).dofadr[0]
            row.armature = drives.armatures[name]
            row.ratio, row.offset = ratio, offset
        geared = [joint.name for arm in description.arms.values() for joint in arm.joints[:7]]
        self._gears = table(Gear, len(geared))
        self._gears["drive"] = [names.index(name) for name in geared]
        self._arms = table(ArmJoint, len(geared))
        self._motors = (self._gears, self._arms, noise_samples())
        self._rows = {role: slice(7 * index, 7 * index + 7) for index, role in enumerate(description.arms)}
        for role, rows in self._rows.items():
            set_mechanics(self._gears[rows], drives.arms[role])
        self._real_sensors = drives.arms if drives.real_sensors else {}

    def joints(self, names: Sequence[str]) -> Joints:
        """Live views of neighbouring joints. An arm's show the true link side, and their `tau` is not to be written."""
        first = self._names.index(names[0])
        part = slice(first, first + len(names))
        assert self._names[part] == list(names)
        return Joints(self._q[part], self._dq[part], self._tau_J[part], self._tau[part])

    def arm_joints(self, role: str) -> ArmJoints:
        return self._arms[self._rows[role]]

    def set_torque_offsets(self, role: str, offsets: Array) -> None:
        """Gives an arm's torque sensors these offsets in Nm, until the next reset draws others."""
        self._gears["torque_offset"][self._rows[role]] = offsets

    def scale(self, role: str, variation: ArmVariation) -> None:
        """Multiplies an arm's present friction, motor inertias and torque offsets by the variation's factors."""
        rows = self._rows[role]
        for name in ("motor_friction", "motor_damping", "link_friction"):
            self._gears[name][rows] *= variation.friction
        self._gears["motor_inertia"][rows] *= variation.inertia
        self._gears["torque_offset"][rows] *= variation.offset

    def displace(self, role: str, angles: Array, speeds: Array, torques: Array) -> None:
        """`Plant.displace` for the joints and their motors."""
        gears = self._gears[self._rows[role]]
        joints = self._joints[gears["drive"]]
        self._data.qpos[joints["qpos"]] += angles
        self._data.qvel[joints["dof"]] += speeds
        self._dq[gears["drive"]] += speeds
        _shift_motors(gears, angles, speeds, torques)

    def load_friction(self, role: str, readings: Array) -> None:
        """Loads a resting arm's link friction, as far as that holds, so that its sensors read these torques in Nm."""
        gears = self._gears[self._rows[role]]
        wanted = gears["drag"] + readings - gears["torque_offset"] - gears["spring"]
        added = np.clip(wanted, -gears["link_friction"], gears["link_friction"]) - gears["drag"]
        gears["drag"] += added
        _shift_motors(gears, np.zeros(7), np.zeros(7), added)

    def before_step(self) -> Step:
        return call(_apply, self._joints, self._gears, self._arms, self._dq, self._tau, self._data.qfrc_applied)

    def after_step(self) -> Step:
        data = self._data
        return [
            call(_read, self._joints, data.qpos, data.qvel, data.qacc, self._tau, self._q, self._dq, self._tau_J),
            call(_turn_motors, *self._motors, self._q, self._dq, self._tau_J),
        ]

    def pinning(self, name: str, line: Array) -> Step:
        """`Plant.pinning` for a driven joint. Its motor, and the joints that mimic it, go with it."""
        drive = self._names.index(name)
        joints = self._joints[self._joints["drive"] == drive]
        rows = slice(*np.searchsorted(self._gears["drive"], (drive, drive + 1)))
        motor = (self._gears[rows], self._arms[rows], noise_samples())
        return call(_pin, joints, *motor, line, self._data.qpos, self._data.qvel, self._dq)

    def place(self, positions: Mapping[str, float], seed: int) -> None:
        """Puts the joints at these positions, or at 0, and draws the errors of real sensors from the seed."""
        joints = self._joints
        driven = np.array([positions.get(name, 0.0) for name in self._names])
        self._data.qpos[joints["qpos"]] = joints["offset"] + joints["ratio"] * driven[joints["drive"]]
        for role, dynamics in self._real_sensors.items():
            set_real_sensors(self._gears[self._rows[role]], dynamics, [seed, zlib.crc32(role.encode()), 1])

    def rest(self, weights: Array) -> None:
        """Reads joints that stand still, and winds each gear up to its entry in `weights`, the torques of gravity."""
        driven = self._joints[: len(self._names)]
        self._q[:] = self._data.qpos[driven["qpos"]]
        self._dq[:] = self._tau_J[:] = 0
        geared = self._gears["drive"]
        self._tau_J[geared] = weights[driven["dof"][geared]]
        _rest_motors(*self._motors, self._q, self._tau_J)
