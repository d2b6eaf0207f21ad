"""The base's checks of a commanded twist: its speed, its sustained acceleration, and its steps.

franka_ros2's asynchronous hardware samples a rate limiter that runs in another thread, so a command may repeat the last
one or hold several of the limiter's steps. The difference of two commands then says little about the acceleration.
For translation and for rotation, with u[k] the commanded twist of cycle k, the checks are

    speed           |u[k]| <= speed_limit
    step            |u[k] - u[k - 1]| <= BURST acceleration_limit DT
    acceleration    sum of |u[j] - u[j - 1]| over the last WINDOW commands <= acceleration_limit (span + JITTER) DT

where span is the most cycles in which the client can have computed those commands, and at least WINDOW.

A larger step passes if it keeps to the acceleration limit over the repeated commands before it, and the client's ramp
then explains it (probation.py). One that is too large for any repeats, such as 0.07 m/s from rest, trips at once.

BURST is our guess. A step raises the error that franka_ros2 reports for an abrupt twist.
"""

import math
from typing import Annotated

from franka_sim._util.compiled.structs import Array, Ints, Reals2, Reals3, Reals6, Struct, struct
from franka_sim._util.jit import helper, kernel
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.firmware.cadence import Pulse
from franka_sim.robot.firmware.cycle import Cycle, present_leniency
from franka_sim.robot.firmware.safety.breaches import Breaches, bound, bound_norm, note
from franka_sim.robot.firmware.safety.probation import JITTER, MOST_HELD, UNCHANGED
from franka_sim.robot.firmware.safety.rules import ACCELERATION_RULES, VELOCITY_RULES, Rule, Trait, mask

WINDOW = 100  # commands over which the acceleration is averaged
BURST = 10  # cycles of the acceleration limit that one command may hold
_SLOTS = 128


@struct
class Trend(Struct):
    """The present motion's twists. A pair is for translation (m) and rotation (rad), and times are in cycles."""

    speed_limit: Reals2  # per s
    acceleration_limit: Reals2  # per s^2
    steps: int  # the mask of the rules that the last command has broken by a step
    last: Reals6  # the last twist
    axes: Annotated[Ints, 2]  # the axes along which the twist has last changed most
    taken: int  # commands
    path: Reals2  # the sum of the sizes of all changes, so that a twist which swings to and fro counts in full
    # Robot time and `Pulse.ahead` at three commands: the last, the one before the last change, and the one before the
    # change before that. The last twist was computed after the third, even if its thread was held up on the way.
    times: Annotated[Ints, 3]
    aheads: Reals3
    # A ring of the latest commands: the path so far, and the earliest time at which each can have been computed.
    paths: Annotated[Array, (_SLOTS, 2)]
    since: Annotated[Ints, _SLOTS]
    ahead_since: Annotated[Array, _SLOTS]


@kernel
def start_at_rest(trend: Trend, cycle: Cycle, pulse: Pulse) -> None:
    trend.taken = 0
    trend.since[0], trend.ahead_since[0] = cycle.time, pulse.ahead
    for i in range(6):
        trend.last[i] = trend.path[i % 2] = trend.paths[0, i % 2] = 0.0
        trend.times[i % 3], trend.aheads[i % 3] = cycle.time, pulse.ahead


@helper
def _stamp(trend: Trend, slot: int, time: int, ahead: float, has_changed: bool) -> None:
    if has_changed:
        trend.times[2], trend.times[1] = trend.times[1], trend.times[0]
        trend.aheads[2], trend.aheads[1] = trend.aheads[1], trend.aheads[0]
    trend.times[0], trend.aheads[0] = time, ahead
    trend.since[slot] = max(trend.times[2], time - MOST_HELD - 2)
    trend.ahead_since[slot] = min(trend.aheads[2], ahead)


@kernel
def check_twist(trend: Trend, twist: Array, cycle: Cycle, pulse: Pulse, breaches: Breaches) -> None:
    trend.taken += 1
    trend.steps = 0
    has_changed = False
    slot = trend.taken % _SLOTS
    first = max(0, trend.taken - WINDOW) % _SLOTS
    # On the robot's clock or the wall's, whichever has run further. A client that is in step gives just the window.
    span = cycle.time - trend.since[first] - 2 + max(0.0, pulse.ahead - trend.ahead_since[first])
    span = max(span, float(WINDOW))
    for part in range(2):
        rule, limit = ACCELERATION_RULES[part], trend.acceleration_limit[part]
        squares = largest = 0.0
        for i in range(3 * part, 3 * part + 3):
            change = abs(twist[i] - trend.last[i])
            trend.last[i] = twist[i]
            squares += change * change
            if change > largest:
                largest = change
                trend.axes[part] = i % 3
        size = math.sqrt(squares)
        has_changed = has_changed or size > UNCHANGED
        is_step = size > BURST * DT * limit
        if not (is_step and present_leniency(cycle) > 1.0):  # else robot time has run on without the client
            trend.path[part] += size
        if is_step:
            trend.steps |= 1 << rule
            note(breaches, rule, trend.axes[part], size / DT, limit)
        else:
            acceleration = (trend.path[part] - trend.paths[first, part]) / (span * DT)
            bound(breaches, rule, trend.axes[part], acceleration, limit, limit * JITTER / span)
        trend.paths[slot, part] = trend.path[part]
        bound_norm(breaches, VELOCITY_RULES[part], twist, 3 * part, trend.speed_limit[part], 1e-6)
    _stamp(trend, slot, cycle.time, pulse.ahead, has_changed)


def cause(trend: Trend, rule: Rule, breaches: Breaches) -> str:
    """The likely cause of the last twist's breach of this rule, or nothing for a rule that is not checked here."""
    if not rule.has(Trait.ACCELERATION):
        return "the twist is too fast; the limit is on its norm, not on each axis" if rule in VELOCITY_RULES else ""
    if not trend.steps & mask(rule):
        return f"the twist's ramp is too steep. This is its average over {WINDOW} ms, and of its norm"
    size, unit = breaches.worst(rule)[1] * DT, rule.spec.unit.removesuffix("^2")
    return f"a step of {size:.3g} {unit} in one cycle; ramp the twist"
