"""Names of cycle.py that the server still imports from here."""

from franka_sim.robot.firmware.cycle import LONGEST, Inbox, finishes

__all__ = ["LONGEST", "Inbox", "finishes"]
