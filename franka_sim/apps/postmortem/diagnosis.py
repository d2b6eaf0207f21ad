"""Picks from a log's breaches the one that stopped the robot, or else those that may have."""

import itertools
from dataclasses import dataclass, field, replace

import numpy as np

from franka_sim.apps.postmortem.trial import LEAST, MOST, Finding, Trial
from franka_sim.robot.fci.enums import Generator
from franka_sim.robot.fci.versions import STARTS_ANYWHERE
from franka_sim.robot.firmware.safety.explain import OLD_START, RECENT, after_losses
from franka_sim.robot.firmware.safety.rules import SMOOTHNESS, Rule, Trait, mask, reported
from franka_sim.robot.firmware.timing import MOST_LOST

_TAIL = 10  # rows that a robot may take to report a breach; our guess
_NEAR = 0.9  # of a limit
_MOST_SUSPECTS = 3


@dataclass(frozen=True)
class Diagnosis:
    """What a log shows of why its robot stopped."""

    certain: list[Finding] = field(default_factory=list)  # the breaches that the robot reports together, cause first
    suspects: list[Finding] = field(default_factory=list)  # if none is certain, the possible ones, likeliest first
    tolerated: list[Finding] = field(default_factory=list)  # breaches after which the robot went on, one for each rule
    closest: Finding | None = None  # the nearest that a limit was certainly approached


def diagnose(trial: Trial) -> Diagnosis:
    lost = trial.log.lost
    last = len(lost) - 1
    in_a_row = int(lost[last]) + sum(itertools.takewhile(bool, lost[:last][::-1].tolist()))
    if in_a_row + (not lost[last]) >= MOST_LOST:  # the last state has no success rate to show its own cycle
        count = max(in_a_row, MOST_LOST)
        rule = Rule.LOST_PACKETS
        return Diagnosis([Finding(rule, last, 0, count, 0.0, MOST_LOST - 1, count / (MOST_LOST - 1), rule.spec.advice)])
    rows = [row for row in range(1, last + 1) if row == last or not lost[row]]  # a lost command breaks nothing
    broken = {row: trial.broken(row, LEAST) for row in rows}
    tolerated = {each.rule: each for row in reversed(rows) if row <= last - _TAIL for each in broken[row]}
    for row in rows:
        if found := {each.rule: each for each in broken[row] if each.rule not in tolerated}:
            first, *others = (found[rule] for rule in reported(mask(*found)))
            return Diagnosis([_with_cause(trial, first), *others], tolerated=list(tolerated.values()))
    suspects = [_with_cause(trial, each) for each in _suspects(trial) if each.rule not in tolerated]
    margins = (each for row in rows for each in _sure_margins(trial, row))
    closest = max(margins, key=lambda each: each.share, default=None)
    return Diagnosis([], suspects[:_MOST_SUSPECTS], list(tolerated.values()), closest)


def _sure_margins(trial: Trial, row: int) -> list[Finding]:
    """The row's values that are within their limits, and known to a tenth of them."""
    return [
        each
        for each in trial.closest(row, LEAST)
        if each.error <= 0.1 * abs(each.limit) < np.inf and not each.rule.has(Trait.RANGE) and each.share < 1
    ]


def _suspects(trial: Trial) -> list[Finding]:
    """The last row's possible breaches. A quantity that was already at its limit goes first, and mere rounding last."""
    last = len(trial.log.times) - 1
    possible = {each.rule: each for each in trial.broken(last, MOST)}
    written = {each.rule: each for each in trial.closest(last)}
    nearing = {each.rule: each for each in trial.closest(last - 1, LEAST) if each.share > _NEAR}
    ranked: list[tuple[float, Finding]] = [(0.5, each) for each in trial.if_finished()]
    for rule, worst in possible.items():
        if rule.has(Trait.COLLISION):
            history = trial.history(rule, worst.index)
            assert history
            sizes = np.abs(history.value)
            if sizes[-2:].max() > max(sizes[:-2], default=0.0) and np.ptp(history.value) > 0.01 * sizes[-1]:
                ranked.append((1 + worst.share / (1 + worst.share), worst))  # a threshold is crossed at a new peak
        elif rule in nearing and not rule.has(Trait.RANGE):
            ranked.append((3 + nearing[rule].share, replace(written[rule], cause=worst.cause)))
        else:
            each = replace(written.get(rule, worst), cause=worst.cause)
            ranked.append(((abs(each.value) - abs(each.limit)) / each.error if each.error else 2.0, each))
    return [each for _, each in sorted(ranked, key=lambda pair: -pair[0])]


def _with_cause(trial: Trial, finding: Finding) -> Finding:
    log = trial.log
    cause = finding.cause
    if mask(finding.rule) & SMOOTHNESS:
        ago = log.times[finding.row] - log.times
        recent = int(log.lost[(ago >= 0) & (ago <= RECENT)].sum())
        if finding.row == trial.first and trial.protocol < STARTS_ANYWHERE and log.generator is Generator.JointPosition:
            cause = OLD_START
        elif recent:
            cause = after_losses(recent)
    return replace(finding, cause=cause or finding.rule.spec.advice)
