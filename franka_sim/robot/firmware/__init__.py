"""What the devices' controllers do: modes, motions, limits and reflexes. It knows no socket and no clock."""
