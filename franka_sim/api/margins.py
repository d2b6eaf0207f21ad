"""Margins in words, for the log and for the tools that fail a run above a share."""

from franka_sim.api.answers import Margin, Margins

MOST_SHARE = 1000
"""Upper bound on the value of `--max-share`, and of its counterparts in the pytest plugin."""


def in_words(margin: Margin) -> str:
    unit = margin["unit"] and f" {margin['unit']}"
    figures = f"{margin['value']:.4g}{unit}, against {margin['limit'] + 0.0:.4g}"
    return f"{margin['rule']} reached {margin['share']:.0%} at {margin['time']:.3f} s ({margin['quantity']}: {figures})"


def above(margins: Margins, most: float) -> list[str]:
    """A line for each share over `most`, the greatest first."""
    over = [(margin, role) for role, own in margins.items() for margin in own if margin["share"] > most]
    return [f"{role}: {in_words(margin)}" for margin, role in sorted(over, key=lambda each: -each[0]["share"])]
