"""Composes a scene as a MuJoCo model, and steps it with MuJoCo."""
