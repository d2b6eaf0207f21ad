"""Discrete-time motion of one axis, for the arm's and the base's kernels. DT is the tick, 1 ms."""

import math

from franka_sim._util.compiled.structs import Array
from franka_sim._util.jit import helper
from franka_sim._util.spatial import clamp
from franka_sim.robot.fci.robot import DT


@helper
def differentiate(velocities: Array, accelerations: Array, i: int, velocity: float) -> float:
    """Stores axis i's next velocity v and its acceleration a = (v - v_last) / DT. Returns (a - a_last) / DT."""
    acceleration = (velocity - velocities[i]) / DT
    jerk: float = (acceleration - accelerations[i]) / DT
    velocities[i], accelerations[i] = velocity, acceleration
    return jerk


@helper
def approach(distance: float, velocity: float, cap: float, acceleration: float) -> float:
    """The next velocity of the quickest move that covers the distance and ends at rest, without overshoot.

    Braking by step = acceleration DT a tick from the speed (n + f) step, for a whole n and a fraction f, covers
    distance = (n + 1) (n / 2 + f) step DT. This solves that for the speed, and keeps to `cap` and to one step.
    """
    step = acceleration * DT
    units = abs(distance) / (step * DT)
    n = (math.sqrt(1.0 + 8.0 * units) - 1.0) // 2.0
    speed = clamp(step * (n / 2.0 + units / (n + 1.0)), 0.0, cap)
    return clamp(math.copysign(speed, distance), velocity - step, velocity + step)
