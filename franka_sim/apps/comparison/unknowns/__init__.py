"""Measures what a run does not state, and a replay needs."""
