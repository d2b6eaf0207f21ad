"""Desk: two generations of HTTP API over one state."""
