"""How strictly the robots treat their clients."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Policy:
    enforce_motion_limits: bool = True
    abort_on_lost_packets: bool = True
    joint_discontinuity_scale: float = 1.0
    forgive_hiccups: bool = True
