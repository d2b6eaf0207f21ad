"""The events that a recording of the same run would have, as far as the wire shows them.

As in a recording, a motion's start and a reflex over a command are at the tick before the state that shows them.
"""

import bisect
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from franka_sim.api.answers import EventKind
from franka_sim.apps.recording.capture.stream import RobotStream, SeenMotion
from franka_sim.apps.recording.run import Call
from franka_sim.robot.fci.enums import Command, Controller, Error, Generator
from franka_sim.robot.fci.framing import Request
from franka_sim.robot.fci.robot import DT

_UNTOLD = ("Connect", "StopMove", "GetRobotModel", "LoadModelLibrary", "GetCartesianLimit")
_OUTCOMES = {
    "Success": "finished",
    "Preempted": "stopped",
    "ReflexAborted": "aborted by a reflex",
    "EmergencyAborted": "aborted (the user stop)",
}
_BY_COMMAND = re.compile("motion_generator|controller_torque|communication")
_GENERATORS = {each.value: each.name for each in Generator}
_CONTROLLERS = {each.value: each.name for each in Controller}


class Seen(NamedTuple):
    """An event that has no id and no robot time yet."""

    tick: int
    kind: EventKind
    role: str
    message: str
    errors: Sequence[str] = ()


def call_events(calls: Sequence[Call]) -> Iterator[Seen]:
    """Setters, grippers' commands and refusals. A request whose arguments are not captured has no `command` event."""
    for call in calls:
        name = call.command.name
        if call.fields is not None and name not in _UNTOLD and call.command is not Command.Move:
            yield Seen(call.tick, "command", call.role, str(Request(call.command, 0, call.fields)))
        if call.ended is not None and _is_rejected(call):
            what = _asked(call) if call.command is Command.Move else name
            yield Seen(call.ended, "rejected", call.role, f"{what} rejected ({call.status})")


def robot_events(role: str, stream: RobotStream, calls: Sequence[Call]) -> Iterator[Seen]:
    """Motions, reflexes and recoveries. They come from the states, or from the calls if the states are cut short."""
    moves = [call for call in calls if call.command is Command.Move and not _is_rejected(call)]
    if "robot_mode" in stream.cut_states and not stream.changes:
        yield from _from_moves(moves)
        return
    reflexes: dict[int, int] = {}  # the event's tick, by that of the state
    for tick, before, errors in stream.changes:
        names = [Error(bit).name for bit, value in enumerate(errors) if value]
        if names and before is not None and not any(before):
            reflexes[tick] = tick - any(_BY_COMMAND.search(name) for name in names)
            yield Seen(reflexes[tick], "reflex", role, ", ".join(names), names)
        elif names and before is None:
            yield Seen(tick, "fault", role, f"{', '.join(names)}, from before the capture began", names)
        elif not names and before and any(before):
            yield Seen(tick, "recovered", role, "recovered")
    starts = [call.tick for call in moves]
    taken = 0
    for motion in stream.motions:
        count = bisect.bisect_right(starts, motion.start)
        move = moves[count - 1] if count > taken else None
        if not move and count < len(moves) and moves[count].fields is None:  # only its last response is captured
            is_its = motion.end is not None and moves[count].tick <= motion.end + 100
            move, count = (moves[count], count + 1) if is_its else (None, count)
        taken = max(taken, count)
        is_async = bool(move and move.fields and move.fields.get("use_async_motion_generator"))
        name = _name(motion.generator, motion.controller, is_async)
        yield Seen(max(motion.start - 1, stream.first), "motion_started", role, name)
        if motion.end is not None:
            status = "ReflexAborted" if motion.end in reflexes else move.status if move else None
            message = f"{name} {_outcome(status)} {_summary(motion, is_async)}"
            yield Seen(reflexes.get(motion.end, motion.end), "motion_ended", role, message)


def _from_moves(moves: Sequence[Call]) -> Iterator[Seen]:
    for move in moves:
        yield Seen(move.tick, "motion_started", move.role, _asked(move))
        if move.ended is not None:
            if move.status == "ReflexAborted":
                yield Seen(move.ended, "reflex", move.role, "its errors lie beyond the capture's snap length")
            message = f"{_asked(move)} {_outcome(move.status)} after {(move.ended - move.tick) * DT:.3f} s"
            yield Seen(move.ended, "motion_ended", move.role, message)


def _is_rejected(call: Call) -> bool:
    return "Rejected" in (call.status or "") or call.status == "IncompatibleLibraryVersion"


def _outcome(status: str | None) -> str:
    return _OUTCOMES.get(status, f"aborted ({status})") if status else "ended"


def _summary(motion: SeenMotion, is_async: bool) -> str:
    if is_async or not motion.cycles:
        return f"after {((motion.end or 0) - motion.start) * DT:.3f} s"
    return f"after {motion.cycles * DT:.3f} s; {motion.late} of {motion.cycles} answers were late, {motion.lost} lost"


def _asked(move: Call) -> str:
    if (fields := move.fields) is None:
        return "motion"
    return _name(fields.motion_generator_mode + 1, fields.controller_mode, fields.get("use_async_motion_generator"))


def _name(generator: int, controller: int, is_async: bool) -> str:
    if generator == Generator.NoGenerator:
        return "torque motion"
    kind = _GENERATORS.get(generator, "unknown")
    return f"{'async ' if is_async else ''}{kind} motion with {_CONTROLLERS.get(controller, 'an unknown controller')}"
