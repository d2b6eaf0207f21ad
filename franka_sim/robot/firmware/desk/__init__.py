"""What Desk's switches and settings do to a robot."""
