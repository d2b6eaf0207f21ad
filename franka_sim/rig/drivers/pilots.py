"""The former home of SPEEDS, which is in `ramps` now."""

from franka_sim.rig.drivers.ramps import SPEEDS

__all__ = ["SPEEDS"]
