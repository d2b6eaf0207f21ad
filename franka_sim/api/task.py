"""What every reader of a task's status shares."""

from typing import Any

from franka_sim.api.answers import Thresholds

THRESHOLDS = Thresholds(margin=0.01, speed=0.01, angular_speed=0.1, hold_s=0.5)


def unmet(task: Any) -> str:
    """For each object that is not placed, the first reason."""
    wording = {
        "handed_over": "was not handed over",
        "inside": "is not inside {zone}",
        "touches_zone": "does not touch {zone}",
        "released": "is touched by the robot",
        "at_rest": "is moving",
        "placed": "has not been at rest for long enough",
    }
    reasons = [
        f"{name} {next(text for key, text in wording.items() if state[key] is False).format(**state)}"
        for name, state in task["objects"].items()
        if not state["placed"]
    ]
    return "; ".join(reasons)
