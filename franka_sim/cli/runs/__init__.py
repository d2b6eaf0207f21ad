"""The commands that show or convert one recorded run."""
