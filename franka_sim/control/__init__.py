"""What the firmware does: modes, motion generators, limits and controllers."""
