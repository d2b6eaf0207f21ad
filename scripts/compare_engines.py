"""Runs one torque program on MuJoCo and on Genesis, and prints how far the joints differ."""

import math
import re

import numpy as np

import franka_sim

RIGS = ("single", "duo", "mobile-duo")
SECONDS = 4
_TORQUES = (3.0, 3.0, 3.0, 3.0, 1.2, 1.0, 0.6)  # Nm: enough to overcome each joint's friction


def trajectory(scene: str, physics: str) -> np.ndarray:
    """Open loop, so that no controller hides a difference."""
    rig, rows = franka_sim.Rig(scene, physics=physics), []
    joints = {name: int(match[1]) - 1 for name in rig.controls if (match := re.search(r"joint(\d)\.torque", name))}
    arms = [role for role in rig.state()["robots"] if role != "base"]
    for tick in range(SECONDS * 1000):
        rig.tick({name: _TORQUES[at] * math.cos(tick / 1000 * (4 + at / 2)) for name, at in joints.items()})
        rows.append([rig.read(role)["q"] for role in arms])
    return np.array(rows)


def largest_gap(scene: str) -> tuple[float, float]:
    """In rad, with the widest swing of a joint."""
    ours, theirs = trajectory(scene, "mujoco"), trajectory(scene, "genesis")
    return float(np.abs(ours - theirs).max()), float(np.ptp(ours, axis=0).max())


if __name__ == "__main__":
    for name in RIGS:
        gap, swing = largest_gap(name)
        print(f"{name}: at most {gap * 1000:.4f} mrad apart, in swings of up to {swing:.2f} rad")
