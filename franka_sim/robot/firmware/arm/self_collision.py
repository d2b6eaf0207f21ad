"""Self-collision avoidance on Franka's published capsules, which include a margin of 3 cm each.

The clearance of two capsules is the least distance between their axes, which are segments, less both radii.
"""

import math

from franka_sim._util.jit import helper, kernel
from franka_sim._util.spatial import Vector, add, clamp, dot, load, load_pose, norm, rotate
from franka_sim.robot.firmware.arm.records import ArmData
from franka_sim.robot.firmware.safety.breaches import Breaches, note, note_share
from franka_sim.robot.firmware.safety.rules import Rule

_S = math.sqrt(0.5)
# Link, radius, and both ends in the link's frame, in m. The first three can meet the others; the last two are the hand.
CAPSULES = (
    (0, 0.09, -0.09, 0, 0.06, -0.06, 0, 0.06),
    (1, 0.09, 0, 0, -0.333, 0, 0, -0.05),
    (2, 0.09, 0, 0, -0.06, 0, 0, 0.06),
    (5, 0.09, 0, 0, -0.31, 0, 0, -0.21),
    (5, 0.055, 0, 0.08, -0.2, 0, 0.08, -0.06),
    (6, 0.08, 0, 0, -0.07, 0, 0, 0.01),
    (7, 0.07, 0, 0, -0.06, 0, 0, 0.08),
    (7, 0.06, 0.055 * _S, 0.055 * _S, 0.082, 0.065 * _S, 0.065 * _S, 0.082),
    (7, 0.07, -0.05 * _S, -0.05 * _S, 0.147, 0.05 * _S, 0.05 * _S, 0.147),
    (7, 0.05, -0.05 * _S, -0.05 * _S, 0.207, 0.05 * _S, 0.05 * _S, 0.207),
)


@helper
def _end(arm: ArmData, capsule: int, at: int) -> Vector:
    """The end of a capsule whose coordinates start at that column, in the base frame."""
    link = int(arm.capsules[capsule, 0])
    point = load(arm.capsules[capsule], at)
    if link == 0:
        return point
    pose = load_pose(arm.measured.frames[link - 1])
    return add(pose[3], rotate(pose, point), 1.0)


@kernel
def check_clearance(arm: ArmData, breaches: Breaches) -> float:
    """Checks the clearance of each pair of capsules, and returns the least in m."""
    least = math.inf
    for lower in range(3):
        a = _end(arm, lower, 2)
        u = add(_end(arm, lower, 5), a, -1.0)
        for upper in range(3, arm.capsule_count):
            b = _end(arm, upper, 2)
            v, w = add(_end(arm, upper, 5), b, -1.0), add(a, b, -1.0)
            # The closest points a + s u and b + t v: those of the lines, then clamped to each segment in turn.
            uu, uv, vv, uw, vw = dot(u, u), dot(u, v), dot(v, v), dot(u, w), dot(v, w)
            s = clamp((uv * vw - vv * uw) / (uu * vv - uv * uv + 1e-15), 0.0, 1.0)
            t = clamp((uv * s + vw) / vv, 0.0, 1.0)
            s = clamp((uv * t - uw) / uu, 0.0, 1.0)
            apart = norm(add(add(w, u, s), v, -t))
            radii = arm.capsules[lower, 1] + arm.capsules[upper, 1]
            gap = apart - radii
            links = 10 * lower + int(arm.capsules[upper, 0])  # both links' numbers, a digit each
            least = gap if gap < least else least
            note_share(breaches, Rule.SELF_COLLISION.value, links, radii / (apart + 1e-9), gap, 0.0)
            if gap < arm.least_clearance:
                note(breaches, Rule.SELF_COLLISION.value, links, gap, 0.0)
    return least
