"""aiofranka's Robotiq controller streams targets at 50 Hz, while its arm controller runs."""

import time

import aiofranka
import numpy as np
from common import ARM, GRIPPED, ROBOTIQ

gripper, robot = aiofranka.GripperRemoteController(ROBOTIQ), aiofranka.Robot(ARM)
gripper.start()
with aiofranka.Controller(robot) as controller:
    gripper.q_desired = 60
    assert gripper.wait_until_reached(tolerance=0, timeout=30)
    gripper.close()
    goal = np.array([0, 0, 0, -1.57, 0, 1.57, -0.78])
    controller.move(list(goal))
    assert np.allclose(robot.state["qpos"], goal, atol=0.05)
    while gripper.qpos != GRIPPED:
        time.sleep(0.02)
    gripper.open()
    assert gripper.wait_until_reached(timeout=30)
gripper.stop()
