"""The server launcher behind `franka_sim.testing`, and the pytest plugin."""
