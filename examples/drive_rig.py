"""Drives the whole Mobile FR3 Duo at once: both arms, the base and the lift.

Usage: python drive_rig.py [--spine 127.0.0.13:8443]
"""

import argparse
import math
from concurrent.futures import ProcessPoolExecutor

import requests
import urllib3
from pylibfranka import CartesianVelocities, ControllerMode, JointVelocities, RealtimeConfig, Robot

SECONDS = 3.0


def drive(role: str, address: str) -> str:
    robot = Robot(address, RealtimeConfig.kIgnore)
    start = robot.start_cartesian_velocity_control if role == "base" else robot.start_joint_velocity_control
    control = start(ControllerMode.JointImpedance)
    elapsed = 0.0
    while elapsed < SECONDS:
        _, period = control.readOnce()
        elapsed = min(elapsed + period.to_sec(), SECONDS)
        bump = math.sin(math.pi * elapsed / SECONDS) ** 2
        if role == "base":  # forward and to the left, in its own frame, while turning
            command = CartesianVelocities([0.2 * bump, 0.1 * bump, 0, 0, 0, 0.2 * bump])
        else:  # there and back
            command = JointVelocities([0, 0, 0, 0.6 * bump * math.cos(math.pi * elapsed / SECONDS), 0, 0, 0])
        command.motion_finished = elapsed == SECONDS
        control.writeOnce(command)
    x, y, z = robot.read_once().O_T_EE[12:15]
    return f"{role} is at {x:.3f} {y:.3f} {z:.3f} m"


def lift(address: str) -> str:
    urllib3.disable_warnings()
    session = requests.Session()
    session.verify = session.trust_env = False  # the certificate is self-signed, as the real one is
    api = f"https://{address}/spine/api"
    target = 0 if session.get(f"{api}/position-mm").json()["position"] else 200
    session.post(f"{api}/spine:switch-on").raise_for_status()
    move = {"position": target, "velocity": 100, "acceleration": 200, "deceleration": 200}
    answer = session.post(f"{api}/motion-mm:start", json=move).json()  # blocks until the move ends
    return f"lift: {answer} at {session.get(f'{api}/position-mm').json()['position']} mm"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name, last in (("base", 10), ("left", 11), ("right", 12), ("spine", 13)):
        parser.add_argument(f"--{name}", default=f"127.0.0.{last}")
    addresses = vars(parser.parse_args())
    # A process each, because pylibfranka holds Python's lock while it waits for a state.
    with ProcessPoolExecutor(4) as pool:
        jobs = [pool.submit(lift, addresses.pop("spine")), *(pool.submit(drive, *each) for each in addresses.items())]
        print("\n".join(job.result() for job in jobs))
