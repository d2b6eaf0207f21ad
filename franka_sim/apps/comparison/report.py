"""A comparison as the content of comparison.json, with its findings in words. docs/compare.md describes the format."""

import json
import math
from collections.abc import Iterator
from typing import TypedDict

import numpy as np

from franka_sim._util.files.outputs import signed
from franka_sim.api.answers import Margin
from franka_sim.apps.comparison.causes import Cause
from franka_sim.apps.comparison.compare import Comparison, Side
from franka_sim.apps.comparison.replay import Reflex
from franka_sim.apps.comparison.tally import Difference, Signal, Tally

VERSION = 1
SAME_TIME = 25
"""Ticks within which two reflexes count as coming at the same time."""
SAME_JUMP = 110
"""The same for a discontinuity, which a busy emulator reports only once it has seen how the commands go on."""
_UNSEEN = 1e-5  # rad or m
MOST_LISTED = 100
"""The most reflexes, notes or mismatches in a report."""


class ReflexSide(TypedDict):
    """A reflex at its own run's robot time in s."""

    time: float
    errors: list[str]
    message: str


class ReflexPair(TypedDict):
    """A reflex of the first run, of the other, or of both. `delay` is the other's, in s."""

    role: str
    same: bool
    delay: float | None
    first: ReflexSide | None
    other: ReflexSide | None


class RobotReport(TypedDict):
    """One robot's figures. An arm's `error` is its q_rms in rad, and a base's the RMS distance of its odometry in m.

    `signals` has each column's `rms` and `max` difference, and the `time` of the maximum. A replayed run's margins are
    exact for the limits on commands, and the emulator's own for the limits on measurements.
    """

    kind: str
    error: float
    motions: int
    cycles: int
    lost_packets: int
    signals: dict[str, list[Difference]]
    margins: list[Margin]
    other_margins: list[Margin]


class Report(TypedDict):
    """The content of comparison.json.

    `q_rms` is in rad, over all joints and compared cycles of all arms; if only a base moves, it is that of its heading.
    `mismatches` describes the motions that could not be paired. `restart_interval` is the time in s after which a
    replay of torques restarts from the run's state, or None if none did.
    """

    q_rms: float
    version: int
    first: str
    other: str | None
    summary: list[str]
    causes: list[Cause]
    same_reflexes: bool | None
    reflexes: list[ReflexPair]
    mismatches: list[str]
    restart_interval: float | None
    notes: list[str]
    robots: dict[str, RobotReport]


def report_of(result: Comparison) -> Report:
    is_known = result.first.reflexes is not None and result.other.reflexes is not None
    pairs = sorted(_pairs(result), key=lambda pair: pair["same"])
    robots = {role: _robot(result, role, tally) for role, tally in result.tallies.items()}
    same = all(each["same"] for each in pairs) if is_known else None
    return Report(
        q_rms=result.q_rms,
        version=VERSION,
        first=str(result.first.run.path),
        other=None if result.is_replay else str(result.other.run.path),
        summary=[
            *(_in_words(result, role, each) for role, each in robots.items()),
            _reflexes_in_words(result, pairs, same),
        ],
        causes=result.causes,
        same_reflexes=same,
        reflexes=pairs[:MOST_LISTED],
        mismatches=result.mismatches[-MOST_LISTED:],
        restart_interval=result.restart_interval,
        notes=result.notes[:MOST_LISTED],
        robots=robots,
    )


def failures(report: Report, most: float) -> list[str]:
    """Why the comparison fails under --max-error, if it does."""
    found = [
        f"{role} differs by {each['error']:.3g} {'rad' if each['kind'] == 'arm' else 'm'} RMS, which is over {most:g}"
        for role, each in report["robots"].items()
        if not each["error"] <= most
    ]
    if not found and not report["q_rms"] <= most:
        found.append(f"q_rms is {report['q_rms']:.3g} rad, which is over {most:g}")
    return found + ["the reflexes differ"] * (report["same_reflexes"] is False) + report["mismatches"]


def as_json(report: Report) -> str:
    """Its last key is a checksum, by which the command knows its own, unchanged file."""
    return signed(json.dumps(report, indent=1).removesuffix("\n}") + ",", ' "signature": "{}"}}')


def amount(value: float, unit: str) -> str:
    """A difference as people read it: in mrad or mm, and with three digits at most."""
    value, unit = (1000 * value, f"m{unit}") if unit in ("rad", "m") else (value, unit)
    return f"{value:.{2 if abs(value) < 10 else 1 if abs(value) < 100 else 0}f} {unit}"


def _robot(result: Comparison, role: str, tally: Tally) -> RobotReport:
    main = tally.signals["q" if tally.is_arm else "odometry"]
    return RobotReport(
        kind="arm" if tally.is_arm else "base",
        error=float(np.sqrt(np.mean(main.rms**2)) if tally.is_arm else np.hypot(*main.rms[:2])),
        motions=tally.motions,
        cycles=main.count,
        lost_packets=result.first.losses[role].lost,
        signals={name: _differences(each, result.first) for name, each in tally.signals.items()},
        margins=_margins(result.first, role),
        other_margins=_margins(result.other, role),
    )


def _differences(signal: Signal, side: Side) -> list[Difference]:
    columns = zip(
        signal.kind.columns,
        signal.kind.units,
        signal.rms.tolist(),
        signal.peaks.tolist(),
        signal.peak_ticks.tolist(),
        strict=True,
    )
    return [
        Difference(name=name, unit=unit, rms=rms, max=peak, time=_seconds(side, at))
        for name, unit, rms, peak, at in columns
    ]


def _seconds(side: Side, tick: float) -> float:
    return side.run.timeline.robot_time(tick) / 1000


def _margins(side: Side, role: str) -> list[Margin]:
    found = [each | {"time": _seconds(side, each["time"])} for each in side.margins.get(role, ())]
    return sorted(
        (each for each in found if math.isfinite(each["share"] + each["value"] + each["limit"])),
        key=lambda each: -each["share"],
    )


def _pairs(result: Comparison) -> Iterator[ReflexPair]:
    """Pairs reflexes that share an error. Times count from the start of the motion that each came in."""

    def shown(side: Side, reflex: Reflex | None) -> ReflexSide | None:
        return reflex and ReflexSide(
            time=_seconds(side, reflex.tick), errors=reflex.errors, message=reflex.message[:2000]
        )

    def place(side: Side, reflex: Reflex) -> tuple[int, int]:
        return (first if result.is_replay else side).losses[reflex.role].place(reflex.tick)

    first, other = result.first, result.other
    left: dict[tuple[str, int], list[Reflex]] = {}
    for each in other.reflexes or ():
        left.setdefault((each.role, place(other, each)[0]), []).append(each)
    for reflex in first.reflexes or ():
        if reflex.role not in first.losses:
            continue
        motion, time = place(first, reflex)
        near = left.get((reflex.role, motion), [])
        alike = (each for each in near if set(each.errors) & set(reflex.errors))
        twin = min(alike, key=lambda each: abs(place(other, each)[1] - time), default=None)
        delay = place(other, twin)[1] - time if twin else None
        if twin and delay is not None:
            near.remove(twin)
            yield ReflexPair(
                role=reflex.role,
                same=abs(delay) <= (SAME_JUMP if "discontinuity" in reflex.errors[0] else SAME_TIME),
                delay=delay / 1000,
                first=shown(first, reflex),
                other=shown(other, twin),
            )
        else:
            yield ReflexPair(role=reflex.role, same=False, delay=None, first=shown(first, reflex), other=None)
    for near in left.values():
        yield from (
            ReflexPair(role=each.role, same=False, delay=None, first=None, other=shown(other, each)) for each in near
        )


def _in_words(result: Comparison, role: str, robot: RobotReport) -> str:
    is_arm = robot["kind"] == "arm"
    columns = robot["signals"]["q"] if is_arm else robot["signals"]["odometry"][:2]
    worst = max(range(len(columns)), key=lambda index: columns[index]["rms"])
    column = columns[worst]
    at = result.tallies[role].signals["q" if is_arm else "odometry"].peak_ticks[worst]
    when = result.first.run.timeline.stamp(at)
    motions = f"{robot['motions']} motion{'s' * (robot['motions'] != 1)}"
    text = (
        f"{role} is {amount(robot['error'], column['unit'])} RMS from "
        f"{'the emulator' if result.is_replay else 'the second run'}, "
        f"over {robot['cycles'] / 1000:.3g} s in {motions}."
    )
    if column["max"] < _UNSEEN:
        return text
    text += (
        f" They differ most {'on' if is_arm else 'in'} {column['name']}: by {amount(column['rms'], column['unit'])} "
        f"RMS, and by {amount(column['max'], column['unit'])} at {when}."
    )
    if forces := robot["signals"].get("O_F_ext_hat_K"):
        text += f" The external forces differ by {amount(math.hypot(*(each['rms'] for each in forces[:3])), 'N')} RMS."
    return text


def _reflexes_in_words(result: Comparison, pairs: list[ReflexPair], same: bool | None) -> str:
    one, other = ("the run", "the emulator") if result.is_replay else ("the first run", "the second run")
    if same is None:
        return (
            "A CSV log does not keep reflexes."
            + f" {other.capitalize()} has {len(pairs) or 'none'}." * result.is_replay
        )
    if same:
        several = f"Both have the same {len(pairs)} reflexes at the same times."
        return {0: "Neither has a reflex.", 1: "Both have the same reflex at the same time."}.get(len(pairs), several)
    pair = pairs[0]
    reflex = pair["first"] or pair["other"]
    assert reflex
    what = f"{pair['role']}'s {', '.join(reflex['errors'])} at {reflex['time']:.3f} s"
    if (delay := pair["delay"]) is not None:
        return f"The reflexes differ: {what} comes {abs(delay):.3f} s {'later' if delay > 0 else 'earlier'} in {other}."
    return f"The reflexes differ: only {one if pair['first'] else other} has {what}."
