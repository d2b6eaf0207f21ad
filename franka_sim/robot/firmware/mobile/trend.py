"""The base's checks of a commanded twist: its speed, its sustained acceleration, and its steps.

franka_ros2's asynchronous hardware samples a rate limiter that runs in another thread, so a command may repeat the last
one or hold several of the limiter's steps. The difference of two commands then says little about the acceleration.
"""

import math
from typing import Annotated

from franka_sim._util.compiled.structs import Array, Ints, Struct, struct
from franka_sim._util.jit import helper, kernel
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.firmware.arm.checks import ACCELERATION_RULES, VELOCITY_RULES, bound_norm
from franka_sim.robot.firmware.cadence import Pulse
from franka_sim.robot.firmware.cycle import Cycle, present_leniency
from franka_sim.robot.firmware.safety.breaches import BreachData, bound, note
from franka_sim.robot.firmware.safety.jumps import JITTER, MOST_HELD, UNCHANGED

WINDOW = 100
"""Commands over which the acceleration is averaged."""
BURST = 10
"""A command that changes the twist by more than so many cycles of the acceleration limit is a step."""
_SLOTS = 128
_Pair = Annotated[Array, 2]


@struct
class Trend(Struct):
    """The present motion's twists. A pair is for translation and rotation, and times are in cycles."""

    speed_limit: _Pair
    acceleration_limit: _Pair
    steps: int
    """The mask of the rules that the last command has broken by a step."""
    last: Annotated[Array, 6]
    axes: Annotated[Ints, 2]
    """Those along which the twist has last changed most."""
    taken: int
    path: _Pair
    """The sum of the sizes of all changes, so that a twist which swings to and fro counts in full."""
    # Robot time and `Pulse.ahead` at three commands: the last, the one before the last change, and the one before the
    # change before that. The last twist was computed after the third, even if its thread was held up on the way.
    times: Annotated[Ints, 3]
    aheads: Annotated[Array, 3]
    # For each of the latest commands: the path so far, and the earliest time at which it can have been computed.
    paths: Annotated[Array, 2 * _SLOTS]
    since: Annotated[Ints, _SLOTS]
    ahead_since: Annotated[Array, _SLOTS]


@kernel
def start_at_rest(trend: Trend, cycle: Cycle, pulse: Pulse) -> None:
    trend.taken, trend.since[0], trend.ahead_since[0] = 0, cycle.time, pulse.ahead
    for i in range(6):
        trend.last[i] = trend.path[i % 2] = trend.paths[i % 2] = 0.0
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
def check_twist(trend: Trend, twist: Array, cycle: Cycle, pulse: Pulse, breaches: BreachData) -> None:
    trend.taken, trend.steps, has_changed = trend.taken + 1, 0, False
    slot, first = trend.taken % _SLOTS, max(0, trend.taken - WINDOW) % _SLOTS
    # On the robot's clock or the wall's, whichever has run further. A client that is in step gives just the window.
    span = cycle.time - trend.since[first] - 2 + max(0.0, pulse.ahead - trend.ahead_since[first])
    span = max(span, float(WINDOW))
    for part in range(2):
        rule, limit, squares, largest = ACCELERATION_RULES[part], trend.acceleration_limit[part], 0.0, 0.0
        for i in range(3 * part, 3 * part + 3):
            change, trend.last[i] = abs(twist[i] - trend.last[i]), twist[i]
            squares += change * change
            if change > largest:
                largest, trend.axes[part] = change, i % 3
        size = math.sqrt(squares)
        has_changed = has_changed or size > UNCHANGED
        is_step = size > BURST * DT * limit
        if not (is_step and present_leniency(cycle) > 1.0):  # else robot time has run on without the client
            trend.path[part] += size
        if is_step:
            trend.steps |= 1 << rule
            note(breaches, rule, trend.axes[part], size / DT, limit)
        else:
            acceleration = (trend.path[part] - trend.paths[2 * first + part]) / (span * DT)
            bound(breaches, rule, trend.axes[part], acceleration, limit, limit * JITTER / span)
        trend.paths[2 * slot + part] = trend.path[part]
        bound_norm(breaches, VELOCITY_RULES[part], twist, 3 * part, trend.speed_limit[part], 1e-6)
    _stamp(trend, slot, cycle.time, pulse.ahead, has_changed)
