"""How strictly the robots treat their clients."""

from dataclasses import dataclass, field

from franka_sim.robot.firmware.cadence import Cadence


@dataclass(frozen=True)
class Policy:
    """The rules that all robots of a rig apply to their clients, and the wall time between the rig's ticks."""

    enforce_motion_limits: bool = True
    abort_on_lost_packets: bool = True
    joint_discontinuity_scale: float = 1.0  # a factor on the joints' limits of acceleration and jerk after IK
    forgive_hiccups: bool = True  # whether to excuse a jump after cycles which the clock ran without the client
    cadence: Cadence = field(default_factory=Cadence)
