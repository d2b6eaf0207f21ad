"""A diagnosis in words, laid out as the server's log explains its own reflexes."""

from collections.abc import Iterator

import numpy as np

from franka_sim.apps.postmortem.bounded import UNKNOWN
from franka_sim.apps.postmortem.diagnosis import Diagnosis
from franka_sim.apps.postmortem.log import COMMANDED
from franka_sim.apps.postmortem.trial import Finding, Trial
from franka_sim.apps.recording.logs.rounding import USUAL_DIGITS
from franka_sim.robot.fci.enums import Generator
from franka_sim.robot.firmware.safety.explain import describe, in_a_line, sentence
from franka_sim.robot.firmware.safety.rules import Rule, Trait, errors_of

_SHOWN_COMMANDS = 4


def report(trial: Trial, diagnosis: Diagnosis) -> Iterator[str]:
    log = trial.log
    torques = log.signals["cmd.tau_J_d"].value.any()
    kind = "torque" if log.generator is Generator.NoGenerator else log.generator.name + " and torque" * int(torques)
    span = f"{log.times[0] / 1000:.3f} to {log.times[-1] / 1000:.3f} s"
    yield f"{len(log.times)} rows of {kind} commands from {span}, with {log.digits} significant digits"
    yield ""
    if diagnosis.certain:
        yield f"{errors_in_words(trial, diagnosis.certain)} {_place(trial, diagnosis.certain[0])}"
        yield from (f"    {in_words(trial, each)}" for each in diagnosis.certain)
        yield f"    likely cause: {diagnosis.certain[0].cause}"
        yield from _commands(trial, diagnosis.certain[0])
    else:
        undecided = " This log cannot decide, the likeliest first:" if diagnosis.suspects else ""
        yield f"No rule is broken for certain.{undecided}"
        for each in diagnosis.suspects:
            yield f"possibly {errors_in_words(trial, [each])} {_place(trial, each)}"
            yield f"    {in_words(trial, each)}"
            yield f"    if so: {each.cause}"
    yield ""
    yield from _notes(trial, diagnosis)


def errors_in_words(trial: Trial, findings: list[Finding]) -> str:
    errors = errors_of([each.rule for each in findings], trial.protocol, trial.is_cartesian)
    return ", ".join(error.name for error in errors)


def in_words(trial: Trial, finding: Finding) -> str:
    if lacks_threshold(trial, finding):
        breach = describe(finding.rule, finding.index, finding.value, finding.limit)
        risen = f"{breach['quantity']} has risen to {finding.value:.4g} {breach['unit']}"
        return f"{risen}; its threshold is not in the log"
    error = finding.error if finding.error > 1e-5 * abs(finding.value) else 0.0  # else it is beyond the shown digits
    return sentence(finding.rule, finding.index, finding.value, finding.limit, error)


def lacks_threshold(trial: Trial, finding: Finding) -> bool:
    at = finding.index + 7 * (finding.rule is Rule.MEASURED_WRENCH)
    return finding.rule.has(Trait.COLLISION) and bool(np.isnan(trial.thresholds[at]))


def time_of(trial: Trial, rule: Rule, row: int) -> float:
    """The time in s of a row's quantity. A command has the time of the state that it answers."""
    return float(trial.log.times[row if rule.has(Trait.MEASURED) else row - 1]) / 1000


def _place(trial: Trial, finding: Finding) -> str:
    return f"at {time_of(trial, finding.rule, finding.row):.3f} s (line {trial.log.lines[finding.row]})"


def _commands(trial: Trial, finding: Finding) -> Iterator[str]:
    log = trial.log
    name = COMMANDED[Generator.NoGenerator if finding.rule is Rule.TORQUE_RATE else log.generator]
    for row in range(max(1, finding.row + 1 - _SHOWN_COMMANDS), finding.row + 1):
        yield f"    command at {log.times[row - 1] / 1000:.3f} s: {name} {in_a_line(log.signals[name].value[row])}"


def _notes(trial: Trial, diagnosis: Diagnosis) -> Iterator[str]:
    log = trial.log
    lost = log.lost
    rates = log.success_rate[log.success_rate > 0]
    rate = f"; the success rate was {rates[-1]:.0%} at the end" if len(rates) else ""
    if lost.any():
        yield f"Lost cycles: {lost.sum()}, the last of them just before {log.times[lost > 0][-1] / 1000:.3f} s{rate}."
    else:
        yield f"Lost cycles: none in this log{rate}."
    for each in diagnosis.tolerated:
        yield f"The robot went on after this {_place(trial, each)}: {in_words(trial, each)}. Are the flags right?"
    if closest := diagnosis.closest:
        yield f"Closest for certain, at {closest.share:.0%} {_place(trial, closest)}: {in_words(trial, closest)}."
    if vague := [each for each in trial.closest(len(log.times) - 1) if 0.1 * abs(each.limit) < each.error < UNKNOWN]:
        names = ", ".join(each.rule.name.lower() for each in vague if not each.rule.has(Trait.RANGE))
        fix = " docs/explain.md shows how to write the log at full precision." * (log.digits <= USUAL_DIGITS)
        yield f"In the last command, the log leaves open more than a tenth of the limit of: {names}.{fix}"
    if any(each.rule.has(Trait.AFTER_IK) for each in diagnosis.certain + diagnosis.suspects):
        yield "The joints' share of the last command is estimated with our inverse kinematics, not Franka's."
    if not diagnosis.certain:
        if np.isnan(trial.thresholds).any():
            yield "To judge a collision, give the program's --torque-thresholds and --force-thresholds."
        yield "A log does not hold the elbow, the end of a motion, the user stop, safety rules or hardware faults."
