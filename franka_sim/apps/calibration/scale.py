"""Weighs a body on the flange by the joint torques that it causes.

    tau - links(q, dq, ddq) = Y(q, dq, ddq) p + offset + Dahl's friction + viscous dq + motor inertia ddq

p is the body's ten inertial parameters: its mass m, its first moment m c, and its inertia about the flange's origin.
The torques are linear in those and in each joint's own unknowns, so all follow by least squares.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.linalg import block_diag
from scipy.signal import butter, sosfiltfilt

from franka_sim._util.compiled.structs import Array
from franka_sim._util.rigid import Inertial
from franka_sim.apps.calibration.logs import Log
from franka_sim.apps.calibration.replay import at_each_tick, link_torques
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.firmware.arm.nominal import ArmModel

_LOW_PASS = butter(4, 5, fs=1 / DT, output="sos")  # well below the gears' resonance, and q's steps
_EVERY = 20  # ticks between the rows that are used
_EDGE = 8  # rows left out at each end, where the low-pass filter rings
# A model's errors follow the pose and the direction, so a joint's stroke brings only this many independent ones.
_INDEPENDENT = 3
_MOVING = 0.01  # rad/s
_FINEST = 0.02  # Nm
_PRESLIDING = (0.0005, 0.002, 0.01)  # rad; a joint's friction is taken as a mix of Dahl's with these
# How large each unknown might be. The body: kg, kg m, kg m^2. A joint: offset and frictions in Nm, Nm s/rad, kg m^2.
_BODY_SPREAD = np.array([3.0, *[0.3] * 3, *[0.02] * 3, *[0.005] * 3])
_JOINT_SPREAD = np.array([1.0, *[1.0] * len(_PRESLIDING), 1.0, 0.1])
_PAIRS = ([0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2])
_X, _Y, _Z = 0.1 * np.eye(3)
# Ten point masses whose inertial parameters are independent.
_PROBES = [Inertial(1.0, at) for at in (0 * _X, _X, _Y, _Z, -_X, -_Y, -_Z, _X + _Y, _X + _Z, _Y + _Z)]
_LIGHTEST = 0.005  # kg
_FARTHEST = 0.5  # m from the flange


@dataclass(frozen=True)
class Weighing:
    """A body that explains some torques, and how well it does."""

    parameters: Array  # the body's ten, in the flange's frame; the first is its mass, which may come out negative
    covariance: Array  # of those
    left: Array  # for each joint, the RMS torque in Nm that stays unexplained
    misfit: float  # the chi-square of the errors and of the unknowns

    @property
    def mass_error(self) -> float:
        """The mass's standard error, in kg."""
        return float(np.sqrt(self.covariance[0, 0]))

    def doubts(self, taken: Array) -> Array:
        """Rows of parameters by which the true body may differ from the taken one, each by one standard deviation."""
        apart = self.parameters - taken
        scaled = (self.covariance + np.outer(apart, apart)) / np.outer(_BODY_SPREAD, _BODY_SPREAD)
        sizes, axes = np.linalg.eigh(scaled)
        return np.asarray((axes * np.sqrt(np.maximum(sizes, 0))).T * _BODY_SPREAD)


class Scale:
    """The torque that each unknown would cause along the paths of some logs, which are of one arm with one load.

    It is for tau_J, or with `sends_torque` for the controller's torque, which the motors' inertia is part of. Under
    torque control the robot compensates only weight, so there the body's inertia does not count.
    """

    def __init__(self, logs: Sequence[Log], model: ArmModel, sends_torque: Sequence[bool] = ()) -> None:
        self._logs = logs
        self._of_body: list[Array] = []
        bare = []
        of_joint = []
        strokes = np.zeros(7)
        unmix = np.linalg.inv(np.column_stack([parameters_of(body) for body in _PROBES]))
        for log, still in zip(logs, sends_torque or [False] * len(logs), strict=True):
            path = at_each_tick(log, log.signals["q"])
            speed = np.gradient(smooth := _smooth(path), DT, axis=0)
            q, dq, ddq = (each[::_EVERY] for each in (smooth, speed, np.gradient(speed, DT, axis=0)))
            motion = (q, dq * (not still), ddq * (not still))
            links, *loaded = (link_torques(replace(model, end_effector=b), *motion) for b in (Inertial(), *_PROBES))
            bare.append(links)
            self._of_body.append(np.stack([each - links for each in loaded], axis=2) @ unmix)
            of_joint.append(np.dstack([np.ones_like(q), _smooth(_dahl(path))[::_EVERY], dq, ddq * bool(sends_torque)]))
            strokes += [1 + np.count_nonzero(np.diff(each[np.abs(each) > _MOVING] > 0)) for each in dq.T]
        self.bare = _inner(bare)  # the torques that the links alone need, at each row that is used
        self._worth = np.minimum(1, _INDEPENDENT * strokes / len(self.bare))  # of a row, for each joint
        of_body = _inner(self._of_body).swapaxes(0, 1).reshape(-1, 10)
        self._table = np.hstack([of_body, block_diag(*_inner(of_joint).swapaxes(0, 1))])

    def rows(self, torques: Sequence[Array]) -> Array:
        """Torques at the rows of each log, filtered as the paths are, at the rows that are used."""
        return _inner([_smooth(at_each_tick(*pair))[::_EVERY] for pair in zip(self._logs, torques, strict=True)])

    def torques(self, parameters: Array) -> list[Array]:
        """The torques in Nm that a body with these parameters needs, at each tick of each log."""
        splines = (CubicSpline(_EVERY * np.arange(len(each)), each @ parameters) for each in self._of_body)
        return [spline(np.arange(log.ticks[-1] + 1)) for log, spline in zip(self._logs, splines, strict=True)]

    def weigh(self, torques: Array, known: Sequence[Array] = ()) -> list[Weighing]:
        """The body that needs these torques, and then how well each body of `known` parameters explains them."""
        wanted = torques.T.ravel()
        spread = np.concatenate([_BODY_SPREAD, np.tile(_JOINT_SPREAD, 7)])
        table = self._table * spread
        weights = np.ones(len(wanted))

        def weighing(found: Array, covariance: Array) -> Weighing:
            misses = wanted - table @ found
            left = np.sqrt(np.mean(misses.reshape(7, -1) ** 2, axis=1))
            misfit = float(np.sum((misses * weights) ** 2) + found @ found)
            return Weighing(
                (found * spread)[:10], covariance[:10, :10] * np.outer(_BODY_SPREAD, _BODY_SPREAD), left, misfit
            )

        for _ in range(3):  # each joint is weighed by its own error
            left = weighing(*_solve(table, wanted, weights)).left
            weights = np.repeat(np.sqrt(self._worth) / np.fmax(left, _FINEST), len(torques))
        results = [weighing(*_solve(table, wanted, weights))]
        for body in (each / _BODY_SPREAD for each in known):
            joints, _ = _solve(table[:, 10:], wanted - table[:, :10] @ body, weights)
            results.append(weighing(np.append(body, joints), np.zeros((10, 10))))
        return results


def parameters_of(body: Inertial) -> Array:
    about_origin = body.inertia + _parallel_axis(body.mass, body.com)
    return np.concatenate([[body.mass], body.mass * body.com, about_origin[_PAIRS]])


def body_of(parameters: Array) -> Inertial:
    """The body with these parameters, made possible: no negative mass or moment of inertia, and within reach."""
    mass = float(parameters[0])
    if mass < _LIGHTEST:
        return Inertial()
    centre = parameters[1:4] / max(mass, float(np.linalg.norm(parameters[1:4])) / _FARTHEST)
    about_origin = np.zeros((3, 3))
    about_origin[_PAIRS] = about_origin[_PAIRS[::-1]] = parameters[4:]
    moments, axes = np.linalg.eigh(about_origin - _parallel_axis(mass, centre))
    return Inertial(mass, centre, axes * np.maximum(moments, 0) @ axes.T)


def _solve(table: Array, wanted: Array, weights: Array) -> tuple[Array, Array]:
    """The x that minimises |weights (table x - wanted)|^2 + |x|^2, and its covariance."""
    weighed = table * weights[:, None]
    covariance = np.linalg.inv(weighed.T @ weighed + np.eye(table.shape[1]))
    return covariance @ (weighed.T @ (wanted * weights)), covariance.astype(float)


def _smooth(signal: Array) -> Array:
    """A low-pass without lag, of gain 1 / (1 + (f / 5 Hz)^8): a 4th-order Butterworth filter, run both ways."""
    return np.asarray(sosfiltfilt(_LOW_PASS, signal, axis=0, padlen=_EVERY * _EDGE * 2))


def _inner(rows: Sequence[Array]) -> Array:
    return np.concatenate([each[_EDGE:-_EDGE] for each in rows])


def _dahl(path: Array) -> Array:
    """Dahl's friction f of 1 Nm by tick, joint and presliding s: f' = (f + d) / (1 + |d|), d = Δq / s."""
    drags = np.diff(path, axis=0, prepend=path[:1])[:, :, None] / _PRESLIDING
    for tick in range(1, len(drags)):
        drags[tick] = (drags[tick - 1] + drags[tick]) / (1 + np.abs(drags[tick]))
    return drags


def _parallel_axis(mass: float, centre: Array) -> Array:
    return np.asarray(mass * (centre @ centre * np.eye(3) - np.outer(centre, centre)))
