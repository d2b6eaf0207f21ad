"""pylibfranka programs that need a process of their own. Tests call each function through `python_call`."""

import pylibfranka
from pylibfranka import CartesianVelocities, ControllerMode, RealtimeConfig, Robot


def read_once_with_the_realtime_check(host):
    Robot(host).read_once()


def drive_the_base_until_killed(host):
    robot = Robot(host, RealtimeConfig.kIgnore)
    control = robot.start_cartesian_velocity_control(ControllerMode.JointImpedance)
    for cycle in range(10**6):
        control.readOnce()
        control.writeOnce(CartesianVelocities([min(cycle / 2000, 0.2), 0, 0, 0, 0, 0]))
        if cycle == 500:
            print("rolling", flush=True)


def load_each_model_and_drive_the_last_robot(hosts):
    """Prints pylibfranka's version, and how far the robot went along x, in metres."""
    for host in hosts:
        robot = Robot(host, RealtimeConfig.kIgnore)
        robot.load_model()
    start = robot.read_once().O_T_EE[12]
    control = robot.start_cartesian_velocity_control(ControllerMode.JointImpedance)
    for cycle in range(1001):
        control.readOnce()
        command = CartesianVelocities([min(cycle, 1000 - cycle) * 0.0004, 0, 0, 0, 0, 0])
        command.motion_finished = cycle == 1000
        control.writeOnce(command)
    print(pylibfranka.__version__, round(robot.read_once().O_T_EE[12] - start, 2))
