"""Runs a user's program once for each seed of a scene, and scores it."""
