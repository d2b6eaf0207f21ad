"""Measures a run's torque sensors' offsets, which the emulator would otherwise draw at random."""

import functools
import itertools
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from franka_sim._util.compiled.structs import Array
from franka_sim.apps.comparison.balance import balances_of
from franka_sim.apps.comparison.bench import Bench
from franka_sim.apps.comparison.causes import steady_part
from franka_sim.apps.comparison.cycles import Source
from franka_sim.apps.comparison.replay import Replay
from franka_sim.world.physics.gears import widest_offsets
from franka_sim.world.scene.describe import describe
from franka_sim.world.scene.dynamics import arm_dynamics

_PROBE = 200  # stretches of each arm from which they are taken
_SAME = 0.15  # Nm
_BLUR = 0.25  # Nm by which friction may blur a measured offset
_ROUNDS = 10
_MOST_GAIN = 4.0
_NEAR = 0.03  # Nm still lacking, below which the angles decide between two rounds
_WORSE = 1.5  # the factor by which an offset may raise its joint's difference
_SETTLED = 2e-5  # rad RMS that a round must bring the replay nearer


def sensor_offsets(source: Source, bench: Bench) -> dict[str, Array]:
    """Those in Nm of each arm whose own, as the rig's seed draws them, are not the run's.

    One that no seed could draw is left at 0, and so shows as a difference.
    """
    config = bench.config
    dynamics = arm_dynamics(config, describe(config))
    found = {}
    for own, role in bench.roles.items() if config.sensors == "real" else ():
        probe = functools.partial(_probe, source, replace(bench, roles={own: role}))
        if role in dynamics and not dynamics[role].torque_offset and np.abs(probe(None)[0]).max() > _SAME:
            found[own] = _refined(probe, widest_offsets(dynamics[role]) + _BLUR)
    return found


def _probe(source: Source, bench: Bench, offsets: Array | None) -> tuple[Array, Array]:
    """Replays the start of one arm's run. Returns the offsets that it still lacks, and each joint's RMS difference."""
    ((role, balance),) = balances_of(source, bench).items()
    replay = Replay(source, bench, {} if offsets is None else {role: offsets})
    for stretch in itertools.islice(replay.stretches(), _PROBE):
        balance.add(stretch)
    if not len(rows := balance.rows):
        return np.zeros(7), np.zeros(7)
    return steady_part(rows, "tau_J" in source.fields).offsets, np.sqrt(np.mean(rows["apart"] ** 2, axis=0))


def _refined(probe: Callable[[Array], tuple[Array, Array]], widest: Array) -> Array:
    """By the secant method, since a link's friction takes up a part of each error, and most of it in a soft arm.

    A joint that hardly moves shows its friction as an offset. So one that takes its angle further away is dropped.
    """
    lacking, without = probe(np.zeros(7))
    is_usual = np.abs(lacking) < widest
    offsets = best = is_usual * lacking
    least = np.inf
    gain = np.ones(7)
    for _ in range(_ROUNDS):
        last = lacking
        lacking, apart = probe(offsets)
        if (error := float(np.sqrt(np.mean(apart**2)))) < least:
            best = offsets * (apart < _WORSE * without + _SETTLED)
        if error > least - _SETTLED:
            break
        least = error if np.abs(is_usual * lacking).max() < _NEAR else np.inf
        with np.errstate(all="ignore"):
            gain = np.clip(np.nan_to_num(gain * last / (last - lacking), nan=1), 1, _MOST_GAIN)
        offsets = offsets + is_usual * gain * lacking
    return np.asarray(best)
