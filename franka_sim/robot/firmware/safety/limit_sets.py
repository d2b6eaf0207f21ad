"""The limits that an arm holds a client to. They depend on the robot system, which the protocol version gives away."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from franka_sim.robot.fci.versions import LAST_PANDA, LATEST

_DESCRIBED = ("lower", "upper", "velocity", "effort", "velocity_offset", "deceleration_limit")
# All documented by Franka. Translation and rotation are each velocity, acceleration and jerk.
_FR3 = {"acceleration": 10.0, "jerk": 5000.0, "cartesian": ((3.0, 9.0, 4500.0), (2.5, 17.0, 8500.0))}
_FR3_BEFORE_5_9 = {
    "lower": (-2.7437, -1.7837, -2.9007, -3.0421, -2.8065, 0.5445, -3.0159),
    "upper": (2.7437, 1.7837, 2.9007, -0.1518, 2.8065, 4.5169, 3.0159),
    "envelope_lower": (-2.7501, -1.7918, -2.9065, -3.0481, -2.8101, 0.54092, -3.0196),
    "envelope_upper": (2.7501, 1.7918, 2.9065, -0.1458, 2.8101, 4.5205, 3.0196),
    "velocity_offset": (0.3, 0.2, 0.2, 0.3, 0.35, 0.35, 0.35),
}
_PANDA = {
    "velocity": (2.175, 2.175, 2.175, 2.175, 2.61, 2.61, 2.61),
    "acceleration": (15, 7.5, 10, 12.5, 15, 20, 20),
    "jerk": (7500, 3750, 5000, 6250, 7500, 10000, 10000),
    # The documented speed is 1.7 m/s, but libfranka's own limiter allows 2.
    "cartesian": ((2.0, 13.0, 6500.0), (2.5, 25.0, 12500.0)),
    # No envelope: the speed limit is flat up to the end of the range.
    "envelope_lower": -np.inf,
    "envelope_upper": np.inf,
}
PANDA_RANGES = (
    *((-2.8973, 2.8973), (-1.7628, 1.7628), (-2.8973, 2.8973), (-3.0718, -0.0698)),
    *((-2.8973, 2.8973), (-0.0175, 3.7525), (-2.8973, 2.8973)),
)
# libfranka's filter and rate limiter work from the echo, which protocol 10 sends as float32. So a command may be off by
# this share of the echoed value, and its n-th difference by that over DT^n. The filter can stack up 3.1 roundings.
_FLOAT32_ROUNDING = 3.2 * 2.0**-24


def limit_set(described: Sequence[Mapping[str, float]], is_panda: bool, protocol: int) -> dict[str, Any]:
    """Values for the limits in `ArmData`, given each joint's limits in the description."""
    limits: dict[str, Any] = {name: np.array([joint[name] for joint in described]) for name in _DESCRIBED}
    limits |= {"envelope_lower": limits["lower"], "envelope_upper": limits["upper"], **_FR3}
    limits["rounding"] = _FLOAT32_ROUNDING if protocol >= 10 else 0.0
    if not is_panda and protocol < LATEST:
        limits |= _FR3_BEFORE_5_9
    if is_panda or protocol <= LAST_PANDA:
        return limits | _PANDA | {"braking": _PANDA["acceleration"]}
    return limits | {"braking": np.maximum(limits["acceleration"], limits["deceleration_limit"])}


def shown_limits(described: Sequence[Mapping[str, float]], is_panda: bool, protocol: int) -> dict[str, list[float]]:
    """The joints' limits, as recordings and plots have them."""
    known = limit_set(described, is_panda, protocol)
    names = ("lower", "upper", "velocity", "acceleration", "effort")
    return {name: np.broadcast_to(known[name], 7).tolist() for name in names}
