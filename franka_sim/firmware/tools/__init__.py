"""The grippers' firmware."""
