"""Devices joined to a plant. Knows no socket and no clock."""
