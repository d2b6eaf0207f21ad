"""The Gymnasium environments that `franka_sim.gym` registers."""
