"""The firmware of the mobile rig's base, lift and battery."""
