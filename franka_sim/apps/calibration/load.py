"""Finds what an arm carried on its flange, and how much of that its controller was not configured for.

A wrong load would pass for motor inertia and friction, so logs that no load explains are refused.
"""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from franka_sim._util.compiled.structs import Array
from franka_sim._util.errors import SetupError
from franka_sim._util.rigid import Inertial
from franka_sim.apps.calibration.logs import Log
from franka_sim.apps.calibration.replay import Replay
from franka_sim.apps.calibration.scale import Scale, body_of, parameters_of
from franka_sim.robot.description.dynamics import ArmDynamics
from franka_sim.robot.firmware.arm.nominal import ArmModel

_CLEAR = 30.0  # of chi-square, which ten unknowns gain by chance once in 1000 times
_CLEAR_UNSENSED = 60.0  # of chi-square, without tau_J; on a real FR3's logs, the model's errors alone gain 30
_MOST_LEFT = 0.5  # Nm RMS of tau_J on a joint; a real Panda's logs leave up to 0.21
_MOST_SAG_LEFT = 1.0  # Nm RMS; the sag also holds the errors of the start's figures
_SHARE_LEFT = 0.03  # the share of a torque's standard deviation that may be left too
_MOST_DISPUTED = 1.0  # Nm RMS on a joint, about 0.2 kg, up to which the user's word counts for more than the weighing
_ROUNDS = 2  # the first sag holds the replay's settling under a wrong load


class Doubt(NamedTuple):
    """One standard deviation by which a load may be other than the one that was taken."""

    scale: Scale
    parameters: Array
    is_excess: bool  # whether it is of the part that the robot was not configured for, or else of what tau_J weighs

    @contextlib.contextmanager
    def assumed(self, replays: Sequence[Replay]) -> Iterator[None]:
        """In the block, the replays of the scale's logs have that other load."""
        with contextlib.ExitStack() as stack:
            for replay, torques in zip(replays, self.scale.torques(self.parameters), strict=True):
                stack.enter_context(replay.carrying(torques, self.is_excess))
            yield


class Carried(NamedTuple):
    """The body on the flange, the same in words, and how well it is known."""

    body: Inertial
    words: str
    mass_error: float = 0.0  # kg, of the weighing
    doubts: Sequence[Doubt] = ()


def carried(logs: Sequence[Log], model: ArmModel, likely: Mapping[str, Inertial], stated: bool) -> Carried:
    """The body that explains tau_J: one of the `likely`, unless another is clearly better."""
    scale = Scale(logs, model)
    torques = scale.rows([each.signals["tau_J"] for each in logs]) - scale.bare
    (free,) = scale.weigh(torques)
    body = body_of(free.parameters)
    _, own, *others = scale.weigh(torques, [parameters_of(each) for each in (body, *likely.values())])
    name, best = min(zip(likely, others, strict=True), key=lambda pair: pair[1].misfit)
    weighed = f"{free.parameters[0]:.2f} +- {free.mass_error:.2f} kg"
    is_other = best.misfit - own.misfit > _CLEAR
    _check_explained(logs[0], "tau_J", (own if is_other else best).left, torques + scale.bare, _MOST_LEFT)
    if is_other and stated and _largest_rms(scale.torques(own.parameters - best.parameters)) > _MOST_DISPUTED:
        raise SetupError(
            f"{logs[0].path}: its tau_J shows {weighed} on the flange, as --end-effector {_as_flag(body)}, and not "
            f"{name}; leave out --end-effector to have it weighed, or check --robot"
        )
    words = f"taking --end-effector {_as_flag(body)}, as weighed by its tau_J ({weighed})"
    if stated or not is_other:
        body, words = likely[name], f"taking --end-effector {name}; its tau_J weighs {weighed}"
    doubts = [] if stated else [Doubt(scale, each, False) for each in free.doubts(parameters_of(body))]
    return Carried(body, words, free.mass_error, doubts)


def uncompensate(replays: Sequence[Replay], model: ArmModel, dynamics: ArmDynamics) -> tuple[str, list[Doubt]]:
    """Makes the replays sag as the logs do, under a load that the robot did not know of.

    Returns that load in words and the doubts about it, or nothing if they do not sag.
    """
    logs = [each.log for each in replays]
    scale = Scale(logs, model, [each.sends_torque for each in replays])
    excess = np.zeros(10)  # that load's inertial parameters
    is_sensed = "tau_J" in logs[0].signals
    for number in range(_ROUNDS):
        sag = scale.rows([each.sag(dynamics) for each in replays])
        found, none = scale.weigh(sag, [np.zeros(10)])
        if not number and none.misfit - found.misfit <= (_CLEAR if is_sensed else _CLEAR_UNSENSED):
            break
        excess = excess + found.parameters
        for replay, torques in zip(replays, scale.torques(excess), strict=True):
            replay.leave_uncompensated(torques)
    if not is_sensed:
        _check_explained(logs[0], "the commanded torque", found.left, scale.bare, _MOST_SAG_LEFT)
    if not excess.any():
        return "", []
    more = f"{abs(excess[0]):.2f} kg {'more' if excess[0] > 0 else 'less'}"
    doubts = [Doubt(scale, each, True) for each in found.doubts(found.parameters)]
    return f"the arm carried {more} than the robot was configured for, and so do the replays", doubts


def _check_explained(log: Log, signal: str, left: Array, torques: Array, most: float) -> None:
    over = np.nan_to_num(left, nan=np.inf) - most - _SHARE_LEFT * np.std(torques, axis=0)
    if over.max() > 0:
        joint = int(over.argmax())
        raise SetupError(
            f"{log.path}: no load on the flange explains {signal}: {left[joint]:.1f} Nm are left on joint {joint + 1}, "
            "which would spoil the fit. The arm must touch nothing, and carry one load throughout a file; cut "
            "the log to such a part. If it is tilted, give --gravity or --scene; or check --robot and the other flags"
        )


def _largest_rms(torques: Sequence[Array]) -> float:
    return float(np.sqrt(np.mean(np.concatenate(torques) ** 2, axis=0)).max())


def _as_flag(body: Inertial) -> str:
    return ",".join(f"{round(float(each), 3) + 0.0:g}" for each in (body.mass, *body.com)) if body.mass else "none"
