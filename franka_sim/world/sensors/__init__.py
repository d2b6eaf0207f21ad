"""Cameras and lidars, which look at a posed copy of the model, and the IMU."""
