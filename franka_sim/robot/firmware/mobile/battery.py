"""The base's battery. Franka publishes no figures for it, so these are ours."""

from franka_sim._util.compiled.structs import Struct, struct
from franka_sim._util.jit import helper

# Percent a second.
_STANDING, _DRIVING, _CHARGING = 100 / (8 * 3600), 100 / (4 * 3600), 100 / 3600


@struct
class Battery(Struct):
    """A battery that drains and charges at constant rates."""

    level: float  # percent
    charging: bool


@helper
def use_battery(battery: Battery, seconds: float, driving: bool) -> None:
    """Lets time pass. A charger is wherever the base stands, and driving off it ends the charge."""
    battery.charging = battery.charging and not driving
    rate = _CHARGING if battery.charging else -(_DRIVING if driving else _STANDING)
    battery.level = max(0.0, min(100.0, battery.level + rate * seconds))
