"""pylibfranka: a hand closes and opens, and the base drives ahead and then aside. Takes both addresses."""

import sys

import pylibfranka as franka

hand = franka.Gripper(sys.argv[2])
for width, speed in ((0.03, 0.08), (0.06, 0.05), (0.04, 0.1)):
    assert hand.move(width, speed)
base = franka.Robot(sys.argv[1], franka.RealtimeConfig.kIgnore)
for axis in (0, 1):
    control, t = base.start_cartesian_velocity_control(franka.ControllerMode.JointImpedance), 0
    while t < 1.6:
        t += control.readOnce()[1].to_sec()
        command = franka.CartesianVelocities([0.4 * max(0, 0.7 - abs(t - 0.7)) * (i == axis) for i in range(6)])
        command.motion_finished = t >= 1.6
        control.writeOnce(command)
