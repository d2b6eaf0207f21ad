"""Shows the rig, from outside the real-time process: viewers, cameras and lidars."""
