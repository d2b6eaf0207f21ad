"""An evaluation's totals, as numbers and in words."""

import math
import statistics
from collections import Counter
from collections.abc import Sequence
from typing import TypedDict

from franka_sim.api.margins import in_words, slowest
from franka_sim.apps.evaluation.episode import Episode

CONFIDENCE = 0.95


class Summary(TypedDict):
    """The totals of an evaluation, as results.json holds them. Rates and shares are from 0 to 1."""

    seeds: int
    done: int
    complete: bool
    successes: int
    success_rate: float | None
    confidence: float
    interval: tuple[float, float]
    mean_score: float | None
    stages: dict[str, float]
    """The share of the runs that have reached each stage."""


def wilson_interval(successes: int, trials: int) -> tuple[float, float]:
    """The Wilson score interval of a success rate. Unlike the normal approximation, it holds near 0 and 1."""
    if not trials:
        return 0.0, 1.0
    z = statistics.NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
    centre = successes + z * z / 2
    half = z * math.sqrt(successes * (trials - successes) / trials + z * z / 4)
    return round((centre - half) / (trials + z * z), 6) + 0.0, round((centre + half) / (trials + z * z), 6)


def summarise(episodes: Sequence[Episode], seeds: int) -> Summary:
    """The totals of these runs, out of so many seeds."""
    successes = sum(episode.outcome == "success" for episode in episodes)
    tasks = [episode.task for episode in episodes if episode.task]
    stages = [stage for task in tasks for stage in task["stages"]]
    reached = Counter(stage["name"] for stage in stages if stage["reached"])
    scores = [task["score"] for task in tasks]
    return {
        "seeds": seeds,
        "done": len(episodes),
        "complete": len(episodes) == seeds,
        "successes": successes,
        "success_rate": successes / len(episodes) if episodes else None,
        "confidence": CONFIDENCE,
        "interval": wilson_interval(successes, len(episodes)),
        "mean_score": sum(scores) / len(episodes) if scores else None,
        "stages": {stage["name"]: reached[stage["name"]] / len(episodes) for stage in stages},
    }


def headline(summary: Summary) -> str:
    low, high = summary["interval"]
    rate = summary["success_rate"] or 0.0
    interval = f"{summary['confidence']:.0%} interval {low:.1%} to {high:.1%}"
    parts = [f"incomplete: only {summary['done']} of {summary['seeds']} seeds ran"] * (not summary["complete"])
    if summary["done"]:
        parts.append(f"{summary['successes']} of {summary['done']} succeeded: {rate:.1%} ({interval})")
    return "; ".join(parts)


def details(summary: Summary, episodes: Sequence[Episode]) -> list[str]:
    """Lines on the stages, the score, the mishaps and the deadline."""
    lines = [f"{share:.1%} reached {name}" for name, share in summary["stages"].items()]
    if summary["stages"]:
        lines.append(f"mean score {summary['mean_score']:.3f}")
    if count := sum(bool(episode.reflexes) for episode in episodes):
        lines.append(f"{count} of {summary['done']} had a reflex")
    if count := sum(bool(episode.incidents) for episode in episodes):
        lines.append(f"{count} of {summary['done']} had an incident")
    return lines + slowest({f"seed {episode.seed}": episode.deadline for episode in episodes})


def closest(episodes: Sequence[Episode]) -> str:
    """The greatest share of a limit in any episode, in words. It is empty if there is none."""
    found = [
        (own[0]["share"], f"seed {episode.seed}, {role}: {in_words(own[0])}")
        for episode in episodes
        for role, own in episode.margins.items()
        if own
    ]
    return max(found, key=lambda each: each[0])[1] if found else ""
