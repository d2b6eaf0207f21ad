"""Finds the dynamics with which the replays come nearest to their logs, by weighted least squares.

    minimise  sum((w (replayed(x) - logged))^2) + sum(x^2)

x is each figure's distance from its start, in units of its `spread`, so a figure that the logs say nothing of stays
there. The first sum is over the rows, joints and signals (q, dq, tau_J). Each signal of each joint has a weight w, the
inverse of its own RMS error, so that what the model misses on one does not spoil the rest.
"""

import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from franka_sim._util.compiled.structs import Array
from franka_sim.apps.calibration.replay import Replay
from franka_sim.robot.description.dynamics import MOST_DELAY, MOST_RIPPLE, ArmDynamics

log = logging.getLogger(__name__)

Mask = NDArray[np.bool_]
Assumption = Callable[[], AbstractContextManager[None]]


class Parameter(NamedTuple):
    """A figure that can be fitted. `spread` is how far from its start an arm's might lie, for each joint or for all."""

    unit: str
    spread: Sequence[float]
    least: float
    most: float


def _by_size(large: float, wrist: float) -> list[float]:
    return [large] * 4 + [wrist] * 3


_RIPPLE = (-MOST_RIPPLE, MOST_RIPPLE)
PARAMETERS = {
    "gear_damping": Parameter("Nm s/rad", _by_size(20, 10), 0, 200),
    "motor_inertia": Parameter("kg m^2", _by_size(0.12, 0.03), 0.02, 5),
    "motor_friction": Parameter("Nm", _by_size(0.6, 0.4), 0, 20),
    "motor_damping": Parameter("Nm s/rad", _by_size(1.5, 0.5), 0, 1000),
    "link_friction": Parameter("Nm", _by_size(0.6, 0.4), 0, 20),
    "presliding": Parameter("rad", [0.004] * 7, 2e-4, 0.05),
    **dict.fromkeys(("ripple_sin", "ripple_cos"), Parameter("rad", _by_size(2e-4, 4e-5), *_RIPPLE)),
    **dict.fromkeys(("overtone_sin", "overtone_cos"), Parameter("rad", _by_size(1e-4, 2e-5), *_RIPPLE)),
    "torque_delay": Parameter("s", [0.0015], 0, MOST_DELAY),
    "torque_frequency": Parameter("Hz", [30] * 7, 10, 300),
    "torque_damping": Parameter("", [0.2], 0.15, 3),
    "tracking_lag": Parameter("s", [0.002], 0, 0.02),
    "damping_ratio": Parameter("", [0.4], 0.2, 2),
    "torque_offset": Parameter("Nm", _by_size(1.0, 0.5), -10, 10),
}
_WARM_UP = 50  # ticks in which a replay forgets how it was started
_WARM_UP_IN_MOTION = 250  # the same for a part that was cut out of a motion
_MOST_ROWS = 8000  # of all logs together, evenly picked; more would cost time and add little
_INDEPENDENT = 10.0  # errors a second that count as independent, because a model's errors last
_FINEST = np.array([[2e-5], [1e-3], [0.02]])  # rad, rad/s and Nm: no signal is trusted beyond this
_DETERMINED = 0.5  # the share of its spread that a figure's uncertainty must stay below
_STEP = 0.02  # of a spread. Friction that sticks makes smaller differences noisy
_ROUNDS = 3  # of weighing and solving
_TRIES = 12  # evaluations in a round


@dataclass(frozen=True)
class Fit:
    """The fitted dynamics, and each tried figure's standard error, which is NaN where the logs cannot determine it."""

    dynamics: ArmDynamics
    uncertainty: dict[str, Array]


def rms(errors: Array) -> Array:
    """The root mean square of (rows, signals, 7) errors, for each signal and joint. It is NaN without rows."""
    return np.sqrt(np.mean(np.square(errors), axis=0)) if len(errors) else np.full(errors.shape[1:], np.nan)


def fit(
    replays: Sequence[Replay], start: ArmDynamics, names: Collection[str], doubts: Sequence[Assumption] = ()
) -> Fit:
    """Fits the named figures. Those that the logs cannot determine keep their start.

    In the block of each of the `doubts`, something that the replays take as known is off by its standard deviation.
    """
    start = replace(start, torque_offset=start.torque_offset or (0.0,) * 7)
    if not (fitted := [name for name in PARAMETERS if name in names]):
        return Fit(start, {})
    problem = _Problem(replays, start, fitted, doubts)
    moves = np.zeros(len(problem.spread))
    free = np.ones(len(moves), bool)
    for number in range(1, _ROUNDS + 1):
        if number == _ROUNDS:
            free = _standard_errors(problem.knowledge(moves), free) < _DETERMINED
            moves[~free] = 0
        if free.any():
            problem.weigh(moves)
            moves = problem.improve(moves, free, f"round {number} of {_ROUNDS}")
    errors = np.full(len(moves), np.nan)
    if free.any():
        errors[free] = _standard_errors(problem.knowledge(moves), free) * problem.spread[free]
    return Fit(problem.dynamics(moves), problem.by_name(errors))


def _standard_errors(knowledge: Array, free: Mask) -> Array:
    """Those of the free figures, in spreads. One that the logs say nothing of has 1.

    Each other figure is kept at a start that is about one spread off, and the free ones make up for that. So they do
    for the doubts, which follow the figures in `knowledge`. Those errors last, and do not average out over the rows.
    """
    free = np.pad(free, (0, len(knowledge) - len(free)))
    covariance = np.linalg.inv(knowledge[np.ix_(free, free)])
    borne = covariance @ knowledge[np.ix_(free, ~free)]
    return np.asarray(np.sqrt(np.diag(covariance) + np.square(borne).sum(axis=1)))


def _condensed(residuals: Array, slopes: Array) -> Array:
    """The slopes in a few rows, on axes whose first is along the residuals. Least squares steps alike with either."""
    along = slopes @ residuals / (np.linalg.norm(residuals) or 1.0)
    sizes, axes = np.linalg.eigh(slopes @ slopes.T - np.outer(along, along))
    return np.vstack([along, (axes * np.sqrt(np.maximum(sizes, 0))).T])


def _warm_up(replay: Replay) -> int:
    return _WARM_UP if replay.log.rank is None else _WARM_UP_IN_MOTION


class _Problem:
    """The weighed errors of the replays as a function of `moves`, which is the x above."""

    def __init__(
        self, replays: Sequence[Replay], start: ArmDynamics, names: Sequence[str], doubts: Sequence[Assumption]
    ) -> None:
        self._doubts = doubts
        self._is_bounded = True
        self._replays = replays
        self._start = start
        self._names = names
        self._sizes = [len(PARAMETERS[name].spread) for name in names]
        self.spread = np.concatenate([PARAMETERS[name].spread for name in names])
        self._origin = np.hstack([getattr(start, name) for name in names])
        limits = np.repeat([PARAMETERS[name][2:] for name in names], self._sizes, axis=0).T
        self._bounds = (limits - self._origin) / self.spread
        seen = [np.flatnonzero(~each.held_out & (each.log.ticks >= _warm_up(each))) for each in replays]
        every = 1 + sum(map(len, seen)) // _MOST_ROWS
        self._rows = [rows[::every] for rows in seen]
        self._weights = [np.ones(each.real.shape[1:]) for each in replays]

    def by_name(self, values: Array) -> dict[str, Array]:
        return dict(zip(self._names, np.split(values, np.cumsum(self._sizes)[:-1]), strict=True))

    def dynamics(self, moves: Array) -> ArmDynamics:
        figures = {name: part.tolist() for name, part in self.by_name(self._origin + moves * self.spread).items()}
        figures = {name: tuple(part) if part[1:] else part[0] for name, part in figures.items()}
        return replace(self._start, **figures)

    def weigh(self, moves: Array) -> None:
        for replay, errors, weights in zip(self._replays, self._errors(moves), self._weights, strict=True):
            independent = min(1.0, _INDEPENDENT * replay.log.ticks[-1] / 1000 / len(errors))
            weights[:] = np.sqrt(independent) / np.fmax(rms(errors), _FINEST)

    def improve(self, moves: Array, free: Mask, stage: str) -> Array:
        def whole(part: Array) -> Array:
            filled = moves.copy()
            filled[free] = part - 1  # the solver sizes its first step by the length of its start, so it gets 1 + moves
            return filled

        def slopes(part: Array) -> Array:
            here = self._residuals(whole(part))
            log.info("%s: the misfit is %.1f%% of what the round began with", stage, 100 * np.linalg.norm(here) / first)
            return _condensed(here, self._slopes(whole(part), free, here))

        def residuals(part: Array) -> Array:
            return np.append(np.linalg.norm(self._residuals(whole(part))), np.zeros(len(part)))

        first = np.linalg.norm(self._residuals(moves))
        bounds = self._bounds[:, free]
        inside = np.clip(moves[free], bounds[0] + _STEP, bounds[1] - _STEP)
        return whole(least_squares(residuals, inside + 1, slopes, bounds + 1, ftol=2e-3, max_nfev=_TRIES).x)

    def knowledge(self, moves: Array) -> Array:
        """The inverse of the figures' covariance, in spreads, and then how the doubts bear on each.

        Only what two step sizes agree on counts, so that a replay's jumps and chatter do not pass for knowledge. Nor
        may the bound on the friction's first load, which shuts only one side of a figure's range.
        """
        self.weigh(moves)
        self._is_bounded = False
        here, every = self._residuals(moves), np.ones(len(moves), bool)
        slopes = self._slopes(moves, every, here, -3 * _STEP)
        product = np.array([slopes @ row for row in self._each_slope(moves, every, here, _STEP)])
        sizes, axes = np.linalg.eigh((product + product.T) / 2)
        knowledge = np.pad(axes * np.maximum(sizes, 1) @ axes.T, (0, len(self._doubts)))
        for column, assumed in enumerate(self._doubts, len(moves)):
            with assumed():
                knowledge[: len(moves), column] = slopes @ (self._residuals(moves) - here)
        self._is_bounded = True
        return knowledge

    def _errors(self, moves: Array) -> list[Array]:
        dynamics = self.dynamics(moves)
        pairs = zip(self._replays, self._rows, strict=True)
        return [each.run(dynamics, self._is_bounded)[rows] - each.real[rows] for each, rows in pairs]

    def _residuals(self, moves: Array) -> Array:
        """The weighed errors, and then the moves themselves, which draws an undetermined figure to its start."""
        weighed = (
            np.nan_to_num(errors * weights, nan=1e3)[:, ~np.isnan(replay.real[0])].ravel()
            for replay, errors, weights in zip(self._replays, self._errors(moves), self._weights, strict=True)
        )
        return np.concatenate([*weighed, moves]).clip(-1e3, 1e3)

    def _slopes(self, moves: Array, free: Mask, here: Array, size: float = _STEP) -> Array:
        """How the residuals, which are `here`, change with each free figure: a row for each."""
        return np.fromiter(self._each_slope(moves, free, here, size), np.dtype((float, len(here))), int(free.sum()))

    def _each_slope(self, moves: Array, free: Mask, here: Array, size: float) -> Iterator[Array]:
        inside = (self._bounds[0] <= moves + size) & (moves + size <= self._bounds[1])
        steps = np.diag(np.where(inside, size, -size))[free]
        return ((self._residuals(moves + step) - here) / step.sum() for step in steps)
