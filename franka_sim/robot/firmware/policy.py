"""How strictly the robots treat their clients."""

from dataclasses import dataclass, field

from franka_sim.robot.firmware.cadence import Cadence


@dataclass(frozen=True)
class Policy:
    """Shared by all robots of a rig."""

    enforce_motion_limits: bool = True
    abort_on_lost_packets: bool = True
    joint_discontinuity_scale: float = 1.0
    forgive_hiccups: bool = True
    """Whether a jump is excused that comes from cycles which the clock ran without the client."""
    cadence: Cadence = field(default_factory=Cadence)
