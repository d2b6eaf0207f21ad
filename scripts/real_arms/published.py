"""What is published about real arms, beside their logs. docs/dynamics.md credits each source."""

import numpy as np

READY = (0, -np.pi / 4, 0, -3 * np.pi / 4, 0, np.pi / 2, np.pi / 4)
# libfranka's joint impedance example, and Franka's teleoperation. A real arm is quiet with both, and so is ours.
EXAMPLE_GAINS = ((600, 600, 600, 600, 250, 150, 50), (50, 50, 50, 50, 30, 25, 15))
TELEOPERATION_GAINS = ((240, 240, 240, 240, 100, 60, 20), (20, 20, 20, 10, 10, 10, 5))
PANDA_GAINS = {
    "joint_torque_pd_a": EXAMPLE_GAINS,
    "joint_torque_pd_b": ((600, 600, 600, 600, 50, 150, 50), (50, 50, 50, 50, 20, 25, 15)),
    "circle_torque_pd_a": EXAMPLE_GAINS,
}

# A bare v2.1 follows a slow sine with one joint at a time, under torque PD with a target that steps at 30 Hz.
# We infer that its home is the usual ready pose.
SINE_GAINS, SINE_HZ, SINE_UPDATES = (100, 20), 0.1, 30
SINE_AMPLITUDE = np.radians([2, 2, 2, 2, 1.5, 1.5, 1])
SINE_ERROR = np.array([8.72, 13.06, 12.02, 11.79, 8.55, 7.13, 5.93]) / 1000  # rad RMS
SINE_RATIO = np.array([0.885, 0.816, 0.763, 0.821, 0.784, 0.844, 0.697])
SINE_LAG = np.radians([19.7, 24.0, 27.8, 24.2, 26.3, 21.7, 25.3])
