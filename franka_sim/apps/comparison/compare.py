"""Compares a run with its replay, or two runs with each other."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from franka_sim._util.errors import SetupError
from franka_sim.api.answers import Margin
from franka_sim.apps.comparison.balance import balances_of
from franka_sim.apps.comparison.bench import Bench
from franka_sim.apps.comparison.causes import Cause, causes
from franka_sim.apps.comparison.cycles import COLLISIONS, Losses, Source, cycles
from franka_sim.apps.comparison.replay import Reflex, Replay
from franka_sim.apps.comparison.requests import requests_of
from franka_sim.apps.comparison.sources import with_impedance
from franka_sim.apps.comparison.stretches import LENGTH, Stretch, paired
from franka_sim.apps.comparison.tally import Tally
from franka_sim.apps.comparison.unknowns.offsets import sensor_offsets
from franka_sim.apps.comparison.unknowns.stiffness import IMPEDANCES, unset_impedances
from franka_sim.apps.recording.run import Run
from franka_sim.robot.fci.enums import Command, Controller

_FAR_BETTER = 0.7  # of the difference
_OTHER_COMMANDS = 0.002  # rad, m/s or rad/s
_MANY_LOST = 0.005  # of the cycles
_MANY_IN_A_ROW = 3


@dataclass
class Side:
    """What one of the two sides holds besides its states. `reflexes` is None if its file does not keep them."""

    name: str  # in a sentence
    run: Run  # whose ticks it has
    reflexes: list[Reflex] | None
    margins: Mapping[str, Iterable[Margin]] = field(default_factory=dict)  # by role, with ticks as times
    losses: Mapping[str, Losses] = field(default_factory=dict)


@dataclass
class Comparison:
    """All that was found. Roles are the first run's."""

    first: Side
    other: Side
    is_replay: bool
    tallies: dict[str, Tally] = field(default_factory=dict)
    causes: list[Cause] = field(default_factory=list)
    mismatches: list[str] = field(default_factory=list)  # motions of two runs that cannot be paired whole
    notes: list[str] = field(default_factory=list)
    restart_interval: float | None = None  # s

    @property
    def q_rms(self) -> float:
        """The RMS difference in rad of all arms' joints, or else the greatest of a base's heading."""
        if arms := [each.signals["q"] for each in self.tallies.values() if each.is_arm]:
            return math.sqrt(sum(each.squares.mean() for each in arms) / sum(each.count for each in arms))
        return max(float(each.signals["odometry"].rms[2]) for each in self.tallies.values())


def against_emulator(source: Source, bench: Bench) -> Comparison:
    """A stiffness whose setter the run lacks is the default, unless the one that its states show fits far better."""
    unset = {
        (own, controller): values
        for own, role in bench.roles.items()
        if role in bench.config.preset.arms
        for controller, values in unset_impedances(source, own, bench.model(role)).items()
    }
    result = _replayed(source, bench)
    run = source.run
    for (role, controller), values in unset.items():
        if values is not None:
            run = with_impedance(run, role, controller, values)
    is_taken = False
    if run is not source.run:
        other = _replayed(replace(source, run=run), bench)
        if is_taken := other.q_rms < _FAR_BETTER * result.q_rms:
            other.notes.append(f"With the default stiffness, the difference would be {1000 * result.q_rms:.2f} mrad.")
            result = other
    for (role, controller), values in unset.items():
        kind = IMPEDANCES[controller]
        lack = f"The run has no {kind.setter.name} before {role} first needs it, so the replay takes"
        if is_taken and values is not None:
            listed = ",".join(f"{each:g}" for each in values)
            result.notes.append(f"{lack} what its states show: {listed}. Give the program's own with {kind.flag}.")
        elif run.capture or run.text:
            result.notes.append(f"{lack} the default. If the robot had another, give that with {kind.flag}.")
    has_thresholds = {each.role for each in requests_of(run) if each.setter is Command.SetCollisionBehavior}
    collided = {each.role for each in result.other.reflexes or () if COLLISIONS.intersection(each.errors)}
    if (run.capture or run.text) and collided - has_thresholds:
        result.notes.append("The run has no SetCollisionBehavior, so the emulator's reflexes are at the defaults.")
    return result


def _replayed(source: Source, bench: Bench) -> Comparison:
    run = source.run
    offsets = sensor_offsets(source, bench)
    replay = Replay(source, bench, offsets)
    first = Side(
        "the run's arm", run, _reflexes(run), losses={role: each.losses for role, each in replay.followers.items()}
    )
    result = Comparison(first, Side("the emulator's", run, replay.reflexes), is_replay=True)
    _take(result, replay.stretches(), source, bench, source.fields)
    first.margins = {role: each.margins.values() for role, each in replay.followers.items()}
    result.notes += ["Each motion starts from the run's own state.", *replay.notes]
    if result.restart_interval:
        result.notes.append(
            f"Open-loop torques drift, so under torque control the replay restarts from the run's state every {LENGTH} "
            "ms. The difference is what builds up in that time."
        )
    if source.feedback:
        result.notes.append(
            "The client's PD controller runs on the emulator's own state, so the replay never restarts."
        )
    if not source.is_exact:
        result.notes.append(
            "A CSV log's commands are too coarse to judge their smoothness; franka-sim explain does that."
        )
    for role, own in offsets.items():
        if role in result.tallies and own.any():
            listed = " ".join(f"{round(each, 2) + 0.0:g}" for each in own)
            result.notes.append(
                f"The emulator draws its torque sensors' offsets at random. Here {role} has the run's own in their "
                f"place, where those are of a usual size: {listed} Nm."
            )
    if bench.config.sensors == "ideal":
        result.notes.append("The replay has ideal sensors.")
    return result


def against_run(sources: Sequence[Source], benches: Sequence[Bench]) -> Comparison:
    one, two = sources
    roles = [list(each.roles) for each in benches]
    if len(roles[0]) != len(roles[1]) or (len(roles[0]) > 1 and set(roles[0]) != set(roles[1])):
        raise SetupError(
            f"{one.run.path} has {', '.join(roles[0])}, and {two.run.path} has {', '.join(roles[1])}; choose one with "
            f"--role"
        )
    twins = {role: role if role in roles[1] else roles[1][0] for role in roles[0]}
    names = ("the first run's arm", "the second run's")
    first, other = (
        Side(name, each.run, _reflexes(each.run), losses={role: Losses() for role in twins})
        for name, each in zip(names, sources, strict=True)
    )
    result = Comparison(first, other, is_replay=False)
    back = {twin: role for role, twin in twins.items()}
    first.reflexes = first.reflexes and [each for each in first.reflexes if each.role in twins]
    other.reflexes = other.reflexes and [
        each._replace(role=back[each.role]) for each in other.reflexes if each.role in back
    ]
    stretches = itertools.chain.from_iterable(
        paired(
            role,
            first.losses[role].counting(cycles(one, role)),
            other.losses[role].counting(cycles(two, twin)),
            result.mismatches,
        )
        for role, twin in twins.items()
    )
    _take(result, stretches, one, benches[0], one.fields & two.fields, _settings_apart(one, two, twins))
    for side, source, bench, named in zip((first, other), sources, benches, ({}, back), strict=True):
        if source.is_exact:
            replay = Replay(source, bench, {})
            for _ in replay.stretches():
                pass
            side.margins = {named.get(role, role): each.margins.values() for role, each in replay.followers.items()}
    result.notes.append(
        "The runs' motions are paired in their order, each from its first command. Times are the first run's."
    )
    return result


def _take(
    result: Comparison,
    stretches: Iterable[Stretch],
    source: Source,
    bench: Bench,
    fields: frozenset[str],
    stated: Sequence[Cause] = (),
) -> None:
    """Sums the stretches up, and finds the causes. `stated` are those that are known beforehand."""
    balances = balances_of(source, bench)
    for stretch in stretches:
        role = stretch.role
        if role not in result.tallies:
            result.tallies[role] = Tally(role in balances, fields)
        result.tallies[role].add(stretch)
        if role in balances:
            balances[role].add(stretch)
        if result.is_replay and stretch.leg.controller is Controller.ExternalController and not source.feedback:
            result.restart_interval = LENGTH / 1000
    if not result.tallies:
        what = f"{source.run.path} holds no motion" if result.is_replay else "one of the runs holds no motion"
        raise SetupError(f"{what}, so there is nothing to compare; record or capture while a program moves the robot")
    names = (result.first.name, result.other.name)
    result.causes += stated
    for role, tally in result.tallies.items():
        if not result.is_replay and tally.commands_apart > _OTHER_COMMANDS:
            unit = "rad" if tally.is_arm else "m/s or rad/s"
            message = f"Other commands: those of the two runs differ by up to {tally.commands_apart:.3g} {unit}."
            result.causes.append(
                Cause(kind="commands", role=role, joints=[], size=tally.commands_apart, unit=unit, message=message)
            )
        elif role in balances and not any(each["role"] == role for each in stated):
            result.causes += causes(role, balances[role], "tau_J" in fields, names, source.run.timeline.stamp)
        for side in (result.first, result.other):
            _weigh_losses(result, side, role)
    for run in {id(side.run): side.run for side in (result.first, result.other)}.values():
        result.notes += [f"{run.path.name}: {loss}" for loss in run.losses]


def _reflexes(run: Run) -> list[Reflex] | None:
    found = [Reflex(at, str(each["role"]), each["errors"], each["message"]) for at, each in run.reflexes]
    return found if run.has_events else None


def _settings_apart(one: Source, two: Source, twins: Mapping[str, str]) -> list[Cause]:
    """The setters that change how an arm moves, and that two runs do not share."""
    if not (one.run.has_events and two.run.has_events):
        return []
    found = []
    for role, twin in twins.items():
        first, other = (
            {(each.name, each.message) for each in requests_of(source.run) if each.role == own and each.setter}
            for source, own in ((one, role), (two, twin))
        )
        if names := sorted({name for name, _ in first ^ other} - {"SetCollisionBehavior", "SetGuidingMode"}):
            message = f"Other settings: the two runs do not share their {' and '.join(names)}."
            found.append(Cause(kind="settings", role=role, joints=[], size=len(names), unit="setters", message=message))
    return found


def _weigh_losses(result: Comparison, side: Side, role: str) -> None:
    if not (losses := side.losses.get(role)) or not losses.lost:
        return
    count = (
        f"{losses.lost} of {losses.cycles} commands to {role} in {side.run.path.name} came late or never, "
        f"up to {losses.most_in_a_row} in a row at {side.run.timeline.stamp(losses.worst_tick)}"
    )
    count += ", unless the log merely lacks those rows." if side.run.text else "."
    count += " The replay loses the same ones." * result.is_replay
    if losses.lost < _MANY_LOST * losses.cycles and losses.most_in_a_row < _MANY_IN_A_ROW:
        return result.notes.append(count)
    message = (
        f"Late packets: {count} The robot guesses each, which jerks the motion. Check the network and the loop's "
        f"priority."
    )
    result.causes.append(
        Cause(kind="late_packets", role=role, joints=[], size=losses.lost, unit="packets", message=message)
    )
