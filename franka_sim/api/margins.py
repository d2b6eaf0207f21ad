"""Margins in words, for the log and for the tools that fail a run above a share."""

from collections.abc import Mapping

from franka_sim.api.answers import Deadline, Deadlines, Margin, Margins

MOST_SHARE = 1000
"""Upper bound on the value of `--max-share`, and of its counterparts in the pytest plugin."""
UNSEEN = (
    "the scheduler does not show the client, which is on another machine, in another container or another user's; "
    "run both on one Linux machine, as one user"
)
"""Why a deadline is not measured for a client that has run a motion."""


def in_words(margin: Margin) -> str:
    unit = margin["unit"] and f" {margin['unit']}"
    figures = f"{margin['value']:.4g}{unit}, against {margin['limit'] + 0.0:.4g}"
    return f"{margin['rule']} reached {margin['share']:.0%} at {margin['time']:.3f} s ({margin['quantity']}: {figures})"


def above(margins: Margins, most: float) -> list[str]:
    """A line for each share over `most`, the greatest first."""
    over = [(margin, role) for role, own in margins.items() for margin in own if margin["share"] > most]
    return [f"{role}: {in_words(margin)}" for margin, role in sorted(over, key=lambda each: -each[0]["share"])]


def deadline_in_words(deadline: Deadline) -> str:
    if (share := deadline["share"]) is None:
        return f"deadline not measured: {deadline['not_measured']}"
    usual = "" if deadline["value"] == deadline["median"] else f" in slow cycles, {deadline['median']:.0f} as a rule"
    figures = f"{deadline['value']:.0f} us{usual}, against {deadline['limit']:.0f}"
    words = f"deadline reached {share:.0%} (the client's own time to answer: {figures})"
    if share > 1:
        doing = "work" if (deadline["working"] or 0) >= 0.5 else "sleep or a blocking call"
        words += f"; too slow for a robot, mostly through {doing}"
        if deadline["late"]:
            words += f"; {deadline['late']} of {deadline['answers']} answers took over 1 ms, which a robot drops"
    return words


def slowest(runs: Mapping[str, Deadlines], most: int = 1) -> list[str]:
    """Lines on the slowest of these named runs, on up to `most` in all that are too slow, and on one that is unseen."""
    found = [(f"{name}, {role}", each) for name, run in runs.items() for role, each in run.items()]
    measured = sorted((each for each in found if each[1]["answers"]), key=lambda each: -(each[1]["share"] or 0))
    named = measured[:1] + [each for each in measured[1:most] if (each[1]["share"] or 0) > 1]
    unseen = [each for each in found if each[1]["not_measured"] == UNSEEN]
    return [f"{name}: {deadline_in_words(deadline)}" for name, deadline in named + unseen[:1]]
