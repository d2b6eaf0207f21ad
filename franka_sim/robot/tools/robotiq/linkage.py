"""The 2F-85's linkage: its opening x in m, from its knuckle's angle q in rad, and as Robotiq's position count.

x = G (sin(lean - q) - sin(lean - q_closed))
"""

import math

STROKE = 0.085
OPEN_COUNT, CLOSED_COUNT = 3, 230
_CLOSED_ANGLE = 0.8
# The angle from the gripper's axis to the line between a knuckle's pivot and its fingertip's, when open.
_LEAN = math.atan2(0.03716, 0.04342)
_CLOSED = math.sin(_LEAN - _CLOSED_ANGLE)
_GAIN = STROKE / (math.sin(_LEAN) - _CLOSED)  # G: twice that line's length, to within 0.2%


def opening_at(angle: float) -> float:
    return _GAIN * (math.sin(_LEAN - angle) - _CLOSED)


def slope_at(angle: float) -> float:
    """dx/dq, in m/rad."""
    return -_GAIN * math.cos(_LEAN - angle)


def angle_at(opening: float) -> float:
    return max(0.0, _LEAN - math.asin(opening / _GAIN + _CLOSED))


def count_at(opening: float) -> int:
    return round(CLOSED_COUNT - (CLOSED_COUNT - OPEN_COUNT) * opening / STROKE)


def opening_for(count: int) -> float:
    return STROKE * min(1.0, max(0.0, (CLOSED_COUNT - count) / (CLOSED_COUNT - OPEN_COUNT)))
