"""Says why each reflex of a capture came. The robot names the errors, and our rules find the value that raises them."""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from franka_sim._util.jit import compile_kernels
from franka_sim.api.answers import Event
from franka_sim.apps.postmortem.cycles import ArmChecks, BaseChecks, Turn
from franka_sim.apps.recording.run import Call, Run
from franka_sim.robot.fci.enums import Command, Controller, Error, Generator, RobotMode
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.fci.versions import LATEST, STARTS_ANYWHERE
from franka_sim.robot.firmware.arm.nominal import ArmModel
from franka_sim.robot.firmware.mobile.limits import BaseLimits
from franka_sim.robot.firmware.motion import COMMANDED, Motion, Rejected, parse_move
from franka_sim.robot.firmware.safety.explain import OLD_START, RECENT, after_losses, describe, in_a_line, sentence
from franka_sim.robot.firmware.safety.rules import SMOOTHNESS, Rule, Trait, errors_of, mask, reported, rules_in
from franka_sim.robot.firmware.timing import MOST_LOST
from franka_sim.server.rig.builder import arm_model
from franka_sim.world.scene import describe as descriptions
from franka_sim.world.scene.config import RigConfig
from franka_sim.world.scene.dynamics import shipped_dynamics

_BACK = 250  # ticks before a reflex that are judged: the base's window, and the longest that the emulator waits
_TAIL = 10  # ticks that a robot may take to report a breach; our guess
_SHOWN = 4  # commands
_NEEDED = {"q", "q_d", "dq", "ddq_d", "tau_J_d", "F_T_NE", "O_T_EE", "O_T_EE_c", "O_ddP_EE_c", "robot_mode"}


@dataclass(frozen=True)
class _Finding:
    """The rules that one cycle has broken, each with its joint or axis, its value and its limit."""

    turn: Turn
    worst: dict[Rule, tuple[int, float, float]]
    cause: str


def explain_reflexes(run: Run, scene: RigConfig | None) -> None:
    """Gives a capture's reflex events the message and the breach that a recording's have."""
    for at, event in run.reflexes if run.capture else ():
        robot = run.robots.get(str(event["role"]))
        if robot and event["errors"]:
            if {*robot.state_fields} >= _NEEDED and "tau_J_d" in robot.command_fields:
                compile_kernels()
                lines = [*_explain(run, at, event, scene.scene.limits.base if scene else BaseLimits())]
            else:
                lines = ["the capture lacks the fields that would show why"]
            event["message"] = "\n    ".join([event["message"], *lines])


def _explain(run: Run, at: int, event: Event, limits: BaseLimits) -> Iterator[str]:
    assert run.capture
    role = str(event["role"])
    robot = run.robots[role]
    protocol = robot.protocol or LATEST
    at += not run.trace(role, at, 1, at)["has_errors"].any()  # a command's reflex comes between two states
    calls = [call for call in run.capture.calls if call.role == role and call.tick < at]
    turns, motion = _last_turns(run, role, at, calls)
    start = next((turn for turn in turns if turn.before is not None), None)
    if start is None or start.before is None:
        yield "the capture lacks the states before it"
        return
    errors = {Error[name] for name in event["errors"]}
    if Error.communication_constraints_violation in errors:
        yield from _lost_packets(turns, event)
        if not (errors := errors - {Error.communication_constraints_violation}):
            return
    if robot.is_base:
        checks: ArmChecks | BaseChecks = BaseChecks(limits, start.before, start.tick - 1)
    else:
        has_hand = bool(start.before["F_T_NE"][14] > 0.1)
        checks = ArmChecks(_model(robot.model, has_hand), robot, motion, calls, start.before)
    is_cartesian = bool(motion and motion.is_cartesian)
    candidates = mask(*(rule for rule in Rule if errors.intersection(errors_of([rule], protocol, is_cartesian))))
    found, closest = _search(checks, turns, candidates)
    if not found:
        yield "no rule of ours raises this in the cycles before it"
        if closest:
            share, turn, rule, case = closest
            yield f"closest, at {share:.0%} at {_time(run, rule, turn)}: {sentence(rule, *case)}"
    else:
        rule, case = next(iter(found.worst.items()))
        event["breach"] = None if math.isnan(case[2]) else describe(rule, *case)
        yield from dict.fromkeys(_in_words(rule, *case) for rule, case in found.worst.items())
        if found.turn.tick < at:
            yield f"that was at {_time(run, rule, found.turn)}, {at - found.turn.tick} ms before the robot reported it"
        yield f"likely cause: {_cause(found, turns, motion)}"
        if rule.has(Trait.COLLISION):
            masses = f"{start.before['m_ee']:.4g} kg, and a load of {start.before['m_load']:.4g} kg"
            yield f"it was set up for an end effector of {masses}"
        if any(each.has(Trait.AFTER_IK) for each in found.worst) and found.turn.tick == at:
            yield "the joints' share of the last command is estimated with our inverse kinematics, not Franka's"
        if motion and not rule.has(Trait.MEASURED):
            field = "tau_J_d" if rule is Rule.TORQUE_RATE else COMMANDED[motion.generator]
            yield from _commands(run, [turn for turn in turns if turn.tick <= found.turn.tick], field)
    if robot.is_base and limits == BaseLimits():
        yield "note: the base's limits are inferred, as Franka publishes none; --scene takes your own, as limits.base"


def _last_turns(run: Run, role: str, at: int, calls: Sequence[Call]) -> tuple[list[Turn], Motion | None]:
    """The cycles up to that tick, as far back as the motion goes that was open, and that motion."""
    low, high = np.searchsorted(run.starts, [at - _BACK, at], "right").tolist()
    states: dict[int, np.void] = {}
    commands: dict[int, np.void] = {}
    for piece in map(run.read_piece, range(max(0, low - 1), high)):
        for kept, (ticks, values) in ((states, piece.states[role]), (commands, piece.commands[role])):
            span = (ticks >= at - _BACK) & (ticks <= at)
            kept |= zip(ticks[span].tolist(), values[span], strict=True)
    earlier = sorted((tick for tick in states if tick < at), reverse=True)
    moving = [*itertools.takewhile(lambda tick: states[tick]["robot_mode"] == RobotMode.Move, earlier)]
    motion = None
    first = None
    if moving:
        state = states[moving[0]]
        move = next((call for call in reversed(calls) if call.command is Command.Move), None)
        protocol = run.robots[role].protocol or LATEST
        try:
            if move and move.fields is not None and (move.ended is None or move.ended >= moving[0]):
                motion = parse_move(move.fields, lambda _: None, protocol)
                first = min((tick for tick in commands if tick > moving[-1]), default=at)
                began = len(moving) < len(earlier) or first - moving[-1] > MOST_LOST
                first = first if began else None
            elif (generator := Generator(state["motion_generator_mode"])) in COMMANDED:
                motion = Motion(generator, Controller(state["controller_mode"]), lambda _: None, protocol)
        except (Rejected, ValueError):  # a mode that we do not know
            pass
    cycles = range(min(moving or earlier[:_TAIL], default=at) + 1, at + 1)
    return [
        Turn(tick, states.get(tick - 1), commands.get(tick), states.get(tick), tick == first) for tick in cycles
    ], motion


def _search(
    checks: ArmChecks | BaseChecks, turns: Sequence[Turn], candidates: int
) -> tuple[_Finding | None, tuple[float, Turn, Rule, tuple[int, float, float]] | None]:
    """The first cycle of the last burst that breaks one of these rules, and the nearest that any came to its limit."""
    found = closest = None
    last = -math.inf
    breaches = checks.breaches
    for turn in turns:
        checks.check(turn)
        if broken := breaches.broken & candidates:
            if turn.tick - last > _TAIL:
                rules = reported(broken)
                found = _Finding(turn, {rule: breaches.worst(rule) for rule in rules}, checks.cause(rules[0]))
            last = turn.tick
        for rule in rules_in(breaches.checked & candidates):
            share, index, value, limit = breaches.closest[rule].tolist()
            if share > (closest[0] if closest else 0):
                closest = share, turn, rule, (int(index), value, limit)
    return found, closest


def _in_words(rule: Rule, index: int, value: float, limit: float) -> str:
    said = sentence(rule, index, value, limit)
    return f"{said.partition(';')[0]}; the capture lacks the call that set its threshold" if math.isnan(limit) else said


def _cause(found: _Finding, turns: Sequence[Turn], motion: Motion | None) -> str:
    rule, (_, value, _) = next(iter(found.worst.items()))
    if rule.has(Trait.START):
        return f"the first command is {abs(value):.3g} {rule.spec.unit} from the arm; {rule.spec.advice}"
    if mask(rule) & SMOOTHNESS and motion:
        if found.turn.is_first and motion.commands_positions and motion.protocol < STARTS_ANYWHERE:
            return OLD_START
        recent = (turn for turn in turns if 0 <= found.turn.tick - turn.tick <= RECENT)
        if lost := sum(_is_lost(turn) for turn in recent):
            return after_losses(lost)
    return found.cause or rule.spec.advice


def _is_lost(turn: Turn) -> bool:
    return turn.command is None and (turn.after is None or bool(turn.after["lost_in_a_row"]))


def _lost_packets(turns: Sequence[Turn], event: Event) -> Iterator[str]:
    """Tells the client's fault from the network's, by what passed the place of the capture."""
    lost = [*itertools.takewhile(lambda turn: turn.command is None, reversed(turns))]
    states = [turn.before for turn in lost if turn.before is not None]
    in_time = sum(bool(state["answered"] - state["arrived"] <= DT) for state in states)
    rates = [turn.before["control_command_success_rate"] for turn in turns if turn.before is not None]
    if len(lost) >= MOST_LOST:
        event["breach"] = describe(Rule.LOST_PACKETS, 0, len(lost), MOST_LOST - 1)
        yield sentence(Rule.LOST_PACKETS, 0, len(lost), MOST_LOST - 1)
    else:
        yield f"{len(lost)} commands were lost in a row, and the success rate had fallen to {rates[-1]:.0%}"
    if 2 * len(states) < len(lost):
        yield f"likely cause: the network; {len(lost) - len(states)} of those cycles' states are not in the capture"
    elif 2 * in_time > len(lost):
        yield f"likely cause: the network; the client answered {in_time} of those states within 1 ms"
    else:
        yield f"likely cause: {Rule.LOST_PACKETS.spec.advice}"


def _commands(run: Run, turns: Sequence[Turn], field: str) -> Iterator[str]:
    for tick, command in [(turn.tick, turn.command) for turn in turns if turn.command is not None][-_SHOWN:]:
        elbow = f" elbow_c {in_a_line(command['elbow_c'])}" if command["valid_elbow"] else ""
        yield f"command at {run.timeline.stamp(tick - 1)}: {field} {in_a_line(command[field])}{elbow}"


def _time(run: Run, rule: Rule, turn: Turn) -> str:
    """A command has the time of the state that it answers."""
    return run.timeline.stamp(turn.tick - (not rule.has(Trait.MEASURED)))


@functools.cache
def _model(robot: str | None, has_hand: bool) -> ArmModel:
    description = descriptions.describe(RigConfig(robot=robot, tool="hand" if has_hand else "none"))
    ((role, arm),) = description.arms.items()
    return arm_model(description, role, shipped_dynamics(arm.family), ideal_sensors=True)
