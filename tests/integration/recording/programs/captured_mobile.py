"""pylibfranka, for a capture: each arm moves, the base drives, and it ends in a reflex. Takes their addresses."""

import sys

import numpy as np
import pylibfranka as franka

base, *arms = (franka.Robot(host, franka.RealtimeConfig.kIgnore) for host in sys.argv[1:])
mode = franka.ControllerMode.JointImpedance
for arm in arms:
    arm.set_collision_behavior([40.0] * 7, [45.0] * 7, [50.0] * 6, [55.0] * 6)
assert franka.Gripper(sys.argv[2]).move(0.05, 0.1)


def follow(control, command, seconds):
    """Writes `command(swing)`, where the swing goes from 0 to 1 and back."""
    t = 0
    while t < seconds:
        t += control.readOnce()[1].to_sec()
        output = command(np.sin(np.pi * min(t / seconds, 1)) ** 2)
        output.motion_finished = t >= seconds
        control.writeOnce(output)


for arm, speed in zip(arms, (0.2, -0.2), strict=True):
    follow(arm.start_joint_velocity_control(mode), lambda s: franka.JointVelocities([speed * s] * 7), 1)  # noqa: B023
follow(
    base.start_cartesian_velocity_control(mode),
    lambda s: franka.CartesianVelocities([0.15 * s, 0.05 * s, 0, 0, 0, 0.1 * s]),
    2,
)
try:
    follow(
        base.start_cartesian_velocity_control(mode),
        lambda s: franka.CartesianVelocities([2.5 * (s > 0.1), *[0] * 5]),
        1,
    )
except franka.ControlException:
    base.automatic_error_recovery()
else:
    raise AssertionError("no reflex")
