"""The arm's setters: what they accept, and how each one reaches the controller.

A client sets a stiffness K. The damping is ours, D = 2 sqrt(max(K, floor) M): near critical for a typical inertia M,
with a floor so that a limp arm still stops.

Franka documents the ranges of the impedances and of the filters' cut-offs. We guess that the filters start off, and
that a frame's rotation is corrected if it is off by up to 0.002.
"""

import itertools

import numpy as np
from numpy.typing import ArrayLike

from franka_sim._util.compiled.structs import Array
from franka_sim._util.rigid import Inertial, combined, nearest_rotation
from franka_sim.robot.fci.enums import Command, Status
from franka_sim.robot.firmware.arm.filters import FILTERS, OFF, low_pass_gain
from franka_sim.robot.firmware.arm.records import ArmData
from franka_sim.robot.firmware.motion import Fields, Rejected
from franka_sim.robot.firmware.records import RobotState

# Reported defaults. Franka publishes no power-on thresholds: these are franka_ros's torques and franky's forces.
_K_THETA = (3000, 3000, 3000, 2500, 2500, 2000, 2000)
_K_X = (3000, 3000, 3000, 300, 300, 300)
_THRESHOLDS = (20, 20, 18, 18, 16, 14, 12, 30, 30, 30, 25, 25, 25)
_JOINT_INERTIA = np.array([0.6, 0.75, 0.5, 0.5, 0.06, 0.06, 0.04])  # kg m^2
_CARTESIAN_INERTIA = np.array([5, 5, 5, 0.06, 0.06, 0.04])  # kg, then kg m^2
_SOFT = np.array([600, 600, 600, 600, 250, 150, 50], float)  # Nm/rad
_K_NULLSPACE = 500.0  # Nm/rad
_STIFFEST = 14250.0  # Nm/rad


class Settings:
    """An arm's impedances, collision thresholds, frames and load. They outlive a connection."""

    REMEMBERED = ("_K_x", "_K_theta", "_thresholds", "_free_axes", "_free_elbow", "_brakes_locked", "filter_gains")

    def __init__(self, data: ArmData, state: RobotState, link7: Inertial, flange: Array) -> None:
        self._data = data
        self._state = state
        self._link7 = link7
        self._flange = flange
        self._K_x = np.array(_K_X, float)
        self._K_theta = np.array(_K_THETA, float)
        self._free_axes = np.ones(6, bool)
        self._free_elbow = True
        self._brakes_locked = False
        self.filter_gains = np.ones(len(FILTERS))
        self._thresholds = np.full((2, 2, 13), _THRESHOLDS, float)
        self.soften(False)
        self.use_cartesian_impedance(guiding=False)

    @property
    def has_own_cartesian_impedance(self) -> bool:
        """Whether a client has set a Cartesian stiffness that differs from the power-on value."""
        return not np.array_equal(self._K_x, _K_X)

    def apply(self, command: Command, fields: Fields) -> None:
        state = self._state
        match command:
            case Command.SetCollisionBehavior:
                parts = itertools.product(("acceleration", "nominal"), ("lower", "upper"), ("torque", "force"))
                names = (f"{bound}_{kind}_thresholds_{phase}" for phase, bound, kind in parts)
                self._thresholds.flat[:] = np.concatenate([_within(fields, name, 0, np.inf) for name in names])
            case Command.SetJointImpedance:
                self.set_joint_impedance(_within(fields, "K_theta", 0, _STIFFEST))
            case Command.SetCartesianImpedance:
                self._K_x = _within(fields, "K_x", np.repeat([10, 1], 3), np.repeat([3000, 300], 3))
                self.use_cartesian_impedance(guiding=False)
            case Command.SetGuidingMode:
                self._free_axes = np.array(fields.guiding_mode, bool)
                self._free_elbow = bool(fields.nullspace)
            case Command.SetFilters:
                cutoffs = [_within(fields, f"{name}_filter_frequency", 1, OFF)[0] for name in FILTERS]
                self.filter_gains[:] = [low_pass_gain(cutoff) if cutoff < OFF else 1.0 for cutoff in cutoffs]
            case Command.SetEEToK:
                state.EE_T_K = _rigid(fields, "EE_T_K")
            case Command.SetNEToEE:
                state.NE_T_EE = _rigid(fields, "NE_T_EE")
            case Command.SetLoad:
                state.m_load, state.F_x_Cload, state.I_load = _load(fields)
        self._update_model()
        self._update_gains()

    def set_joint_impedance(self, K_theta: Array) -> None:
        self._K_theta = K_theta
        self._update_gains()

    def set_thresholds(self, torque: float | None, force: float | None) -> None:
        """Sets one threshold in Nm for all joints, and one in N or Nm for all axes. None changes nothing."""
        for part, value in ((slice(7), torque), (slice(7, None), force)):
            if value is not None:
                self._thresholds[:, :, part] = value
        self._update_gains()

    def soften(self, soft: bool) -> None:
        """Makes the arm yield, with high thresholds, for an operator who cannot feel.

        It overrides the client's settings without changing them, so no snapshot holds it.
        """
        self._soft = soft
        self._update_gains()

    def use_cartesian_impedance(self, guiding: bool) -> None:
        """Applies the set Cartesian stiffness or, for guiding, none along the free axes and all along the rest."""
        K_x = np.where(self._free_axes, 0, _K_X) if guiding else self._K_x
        self._data.K_x = K_x
        self._data.D_x = 2 * np.sqrt(np.maximum(K_x, np.repeat([10, 1], 3)) * _CARTESIAN_INERTIA)
        self._data.K_nullspace = 0 if guiding and self._free_elbow else _K_NULLSPACE

    def set_end_effector(self, tool: Inertial, F_T_NE: Array) -> None:
        state = self._state
        state.m_ee, state.F_x_Cee, state.I_ee = tool.mass, tool.com, tool.inertia.ravel()
        state.F_T_NE = columns(F_T_NE)
        self._update_model()

    def lock_brakes(self, locked: bool) -> None:
        """Locks or releases the brakes, for which the stiffest joint impedance stands in."""
        self._brakes_locked = locked
        self._update_gains()

    def _update_gains(self) -> None:
        K_theta = np.full(7, _STIFFEST) if self._brakes_locked else _SOFT if self._soft else self._K_theta
        self._data.thresholds = 4 * np.array(_THRESHOLDS) if self._soft else self._thresholds
        self._data.K_theta = K_theta
        self._data.D_theta = 2 * np.sqrt(np.maximum(K_theta, 50) * _JOINT_INERTIA)

    def _update_model(self) -> None:
        data = self._data
        state = self._state
        F_T_EE = matrix(state.F_T_NE) @ matrix(state.NE_T_EE)
        state.F_T_EE = columns(F_T_EE)
        data.origins[7] = columns(self._flange @ F_T_EE)
        carried = (
            Inertial(state[f"m_{part}"], state[f"F_x_C{part}"], state[f"I_{part}"].reshape(3, 3)).moved(self._flange)
            for part in ("ee", "load")
        )
        total = combined([self._link7, *carried])
        data.mass[6], data.com[6], data.inertia[6] = total.mass, total.com, total.inertia.ravel()


def matrix(values: Array) -> Array:
    """The 4x4 matrix in the wire's column-major values."""
    return values.reshape(4, 4).T


def columns(pose: Array) -> Array:
    """The wire's 16 column-major values of a 4x4 matrix."""
    return pose.T.ravel()


def _within(fields: Fields, name: str, low: ArrayLike, high: ArrayLike) -> Array:
    values = np.atleast_1d(np.array(fields[name], float))
    for index, (value, least, most) in enumerate(np.broadcast(values, low, high)):
        if not least <= value <= most:
            which = f"{name}[{index}]" if len(values) > 1 else name
            raise Rejected(Status.InvalidArgumentRejected, f"{which} is {value:g}, outside {least:g} to {most:g}")
    return values


def _load(fields: Fields) -> tuple[float, Array, Array]:
    # Wide bounds of our own, which only keep the model sane: Franka does not publish what it refuses.
    mass = _within(fields, "m_load", 0, 10)[0]
    com = _within(fields, "F_x_Cload", -2, 2)
    inertia = _within(fields, "I_load", -10, 10).reshape(3, 3)
    if np.abs(inertia - inertia.T).max() > 1e-5 or np.linalg.eigvalsh(inertia)[0] < -1e-7:
        raise Rejected(Status.InvalidArgumentRejected, "I_load must be symmetric and positive semi-definite")
    if mass and not inertia.any():
        fix = "for a small load, put 0.001 on its diagonal"
        raise Rejected(Status.InvalidArgumentRejected, f"I_load is zero, and m_load is not; {fix}")
    return mass, com, inertia.ravel()


def _rigid(fields: Fields, name: str) -> Array:
    values = _within(fields, name, -10, 10)
    rotation = matrix(values)[:3, :3]
    # Loose enough for a rotation typed with three decimals, such as 0.707.
    orthonormal = np.abs(rotation.T @ rotation - np.eye(3)).max() < 2e-3 and np.linalg.det(rotation) > 0
    if not orthonormal or list(values[3::4]) != [0, 0, 0, 1]:
        raise Rejected(Status.InvalidArgumentRejected, f"{name} is not a rigid transform in column-major order")
    # libfranka refuses to send back a pose that is not orthonormal to 1e-5, so O_T_EE must stay so.
    if np.abs((exact := nearest_rotation(rotation)) - rotation).max() > 1e-12:
        rotation[:] = exact
    return values
