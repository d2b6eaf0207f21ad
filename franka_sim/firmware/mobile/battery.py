"""The base's battery. Franka publishes no figures for it, so these are ours."""

from typing import Any

# Percent a second.
_STANDING, _DRIVING, _CHARGING = 100 / (8 * 3600), 100 / (4 * 3600), 100 / 3600


class Battery:
    def __init__(self) -> None:
        self.level, self.charging = 100.0, False

    def advance(self, seconds: float, driving: bool) -> None:
        """A charger is wherever the base stands, and driving off it ends the charge."""
        self.charging = self.charging and not driving
        rate = _CHARGING if self.charging else -(_DRIVING if driving else _STANDING)
        self.level = max(0.0, min(100.0, self.level + rate * seconds))

    def answer(self, route: str) -> Any:
        if route.startswith("wireless-charging:"):
            self.charging = route.endswith("try-start")
            return {}
        return {
            "system-states": {
                "battery_level_rsoc": round(self.level),
                "mob_charging_unit_errors": [],
                "wireless_charging_active": self.charging,
                "wired_charging_active": False,
                "temperatures": dict.fromkeys(("heatsink", "coil_mobile", "hf1_terminal", "batt_pos_terminal"), 25),
            },
            "is-charging": self.charging,
            "mobile-charging-system-status": "Charging" if self.charging else "Idle",
            "system-info": dict.fromkeys(
                (
                    "serial_number_mobile",
                    "serial_number_station",
                    *(f"sw_version_mobile_{part}" for part in ("major", "minor", "revision")),
                ),
                0,
            ),
        }[route]
