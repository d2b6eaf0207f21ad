"""panda-python on a Panda (protocol 5): Desk, moves, impedance control, the model library, gripper and recovery."""

import numpy as np
import panda_py
from common import ARM, DESK, assert_fci_is_off, raises
from panda_py import controllers, libfranka

assert_fci_is_off()
desk = panda_py.Desk(*DESK)
desk.unlock()
desk.activate_fci()

panda = panda_py.Panda(ARM)
home = panda.q
assert panda.move_to_joint_position(home + 0.3)
assert np.allclose(panda.q, home + 0.3, atol=0.02)
panda.move_to_start()
pose = panda.get_pose()
pose[2, 3] -= 0.05
panda.move_to_pose(pose)
assert np.allclose(panda.get_position(), pose[:3, 3], atol=0.015)

controller = controllers.CartesianImpedance()
start, orientation = panda.get_position(), panda.get_orientation()
panda.start_controller(controller)
with panda.create_context(frequency=100, max_runtime=2) as context:
    while context.ok():
        controller.set_control(start + np.array([0, 0.1, 0]) * min(controller.get_time(), 1), orientation)
panda.stop_controller()
assert 0.07 < panda.get_position()[1] - start[1] < 0.11

robot, model = panda.get_robot(), panda.get_model()
state = robot.read_once()
assert np.allclose(model.pose(libfranka.Frame.kEndEffector, state), state.O_T_EE, atol=1e-9)
assert np.allclose(model.gravity(state), state.tau_J, atol=0.7)  # friction at a link holds up to 0.61 Nm

gripper = libfranka.Gripper(ARM)
assert gripper.move(0.02, 0.1) and not gripper.grasp(0.02, 0.1, 20)


def jump(state, period):
    """Steps in velocity, which this libfranka's limiter, on by default, must make legal."""
    global t
    t += period.to_sec()
    command = libfranka.JointVelocities([0.5 * (0.1 < t < 0.3) - 0.5 * (0.3 <= t < 0.5)] * 7)
    command.motion_finished = t > 0.8
    return command


t = 0
robot.control_joint_velocity(jump)

with raises("start_pose_invalid"):
    robot.control_joint_position(lambda state, _: libfranka.JointPositions(np.add(state.q_d, 0.5)), limit_rate=False)
panda.recover()
assert panda.move_to_start()

desk.lock()
desk.deactivate_fci()
desk.release_control()
assert_fci_is_off()
