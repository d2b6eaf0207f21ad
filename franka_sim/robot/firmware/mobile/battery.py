"""The base's battery. Franka publishes no figures for it, so these are ours."""

# Percent a second.
_STANDING, _DRIVING, _CHARGING = 100 / (8 * 3600), 100 / (4 * 3600), 100 / 3600


class Battery:
    """`level` is the charge in percent."""

    def __init__(self) -> None:
        self.level, self.charging = 100.0, False

    def advance(self, seconds: float, driving: bool) -> None:
        """A charger is wherever the base stands, and driving off it ends the charge."""
        self.charging = self.charging and not driving
        rate = _CHARGING if self.charging else -(_DRIVING if driving else _STANDING)
        self.level = max(0.0, min(100.0, self.level + rate * seconds))
