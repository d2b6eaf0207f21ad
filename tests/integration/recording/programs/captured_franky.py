"""franky, for a capture: setters, a joint and a Cartesian motion, the hand, and a collision. Takes the address."""

import sys

import franky

robot = franky.Robot(sys.argv[1], realtime_config=franky.RealtimeConfig.Ignore)
robot.relative_dynamics_factor = 0.1
robot.set_collision_behavior(45, 55)
robot.set_joint_impedance([2500, 2500, 2500, 2000, 2000, 1500, 1500])
robot.move(franky.JointMotion(robot.state.q + 0.1))
robot.move(franky.CartesianMotion(franky.Affine([0.03, 0, 0]), franky.ReferenceType.Relative))
assert franky.Gripper(sys.argv[1]).move(0.05, 0.1)

robot.set_collision_behavior(45, 2)  # under the weight of a payload that it was not told of
try:
    robot.move(franky.JointMotion(robot.state.q - 0.1))
except franky.ControlException:
    assert robot.recover_from_errors()
else:
    raise AssertionError("no reflex")
