"""Cameras, lidars and the IMU, computed from a posed copy of the model."""
