"""Solves `--scene mobile-duo-robotiq` the way a teleoperation stack runs the rig, with a script as its operator.

Desk brings the three robots up from cold. Each arm has a process that follows a joint target under 1 kHz torque
control, with the gains of Franka's teleoperation. The Robotiqs are on their serial ports.

    franka-sim eval --scene mobile-duo-robotiq --server-args='--desk --desk-port 8443 --cold-start' \\
        -- python examples/teleop_stack.py
"""

import contextlib
import math
import multiprocessing
import os
import select
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection

import numpy as np
from pylibfranka import RealtimeConfig, Robot, Torques
from robotiq import Robotiq
from skills import Array, Base, address, ease, hand_down, http, lift, look, rotation_vector

KP, KD = np.array([240, 240, 240, 240, 100, 60, 20]), np.array([20, 20, 20, 10, 10, 10, 5])
MOST_STEP = 0.9  # Nm in a cycle
SETTLING, CORRECTION = 0.8, 4.0  # s after each move, and the share per second of the error that is then taken out
AHEAD, GRIP = 0.92, 0.03  # m from the base to the hands, and above a can's middle
CANS = {"left": ("blue_can", "blue_mat"), "right": ("red_can", "red_mat")}
SIDEWAYS = {"left": -math.pi / 2, "right": math.pi / 2}


@contextlib.contextmanager
def brought_up(role: str) -> Iterator[None]:
    """Takes control in Desk, unlocks the brakes, activates FCI and powers the spine. It locks the brakes at the end."""
    api, headers = f"https://{address(f'{role}_desk')}/api", dict[str, str]()

    def post(path: str, **body: object) -> dict[str, str]:
        answer = http.post(f"{api}/{path}", json=body, headers=headers, auth=("admin", "admin"))
        answer.raise_for_status()
        return dict(answer.json())

    headers["X-Control-Token"] = post("system/control-token:take", owner="teleop_stack", timeout=5)["token"]
    try:
        post("arm/joints:unlock")
        post("fci:activate")
        if role == "base":
            post("spine/power:on")  # this route is the emulator's; on a real rig, press "power on" in the base's Desk
        yield
    finally:
        post("arm/joints:lock")
        post("system/control-token:release")


def follow(role: str, operator: Connection) -> None:
    """The arm's process. It takes a position and a rotation of the hand, and answers once there. None ends it."""
    robot = Robot(address(role), RealtimeConfig.kIgnore)
    robot.set_collision_behavior([40.0] * 7, [40.0] * 7, [50.0] * 6, [50.0] * 6)
    model, control = robot.load_model(), robot.start_torque_control()
    state, _ = control.readOnce()
    target, goal, way, seconds, elapsed = np.array(state.q), None, np.zeros(6), 0.0, 0.0
    operator.send("ready")

    def error() -> Array:
        assert goal
        pose = np.reshape(state.O_T_EE, (4, 4)).T
        return np.concatenate([goal[0] - pose[:3, 3], rotation_vector(goal[1] @ pose[:3, :3].T)])

    while True:
        torque = KP * (target - state.q) - KD * np.array(state.dq) + model.coriolis(state)
        command = Torques((state.tau_J_d + np.clip(torque - state.tau_J_d, -MOST_STEP, MOST_STEP)).tolist())
        if not goal and select.select([operator], [], [], 0)[0]:
            if goal := operator.recv():
                way, elapsed = error(), 0.0
                seconds = 0.6 + 3 * float(np.linalg.norm(way[:3])) + float(np.linalg.norm(way[3:]))
            command.motion_finished = not goal
        control.writeOnce(command)
        if command.motion_finished:
            return
        state, period = control.readOnce()
        if goal:  # in place of a leading arm, the target is moved along a straight line
            before, elapsed = elapsed, elapsed + period.to_sec()
            if elapsed < seconds:
                step = way * (ease(elapsed / seconds) - ease(before / seconds))
            else:
                step = CORRECTION * period.to_sec() * error()
            jacobian = np.reshape(model.zero_jacobian(state), (7, 6)).T
            target += jacobian.T @ np.linalg.solve(jacobian @ jacobian.T, step)
            if elapsed > seconds + SETTLING:
                goal = None
                operator.send("there")


class Arms:
    """Both arms' processes. pylibfranka holds Python's lock while it waits, so threads would not do."""

    def __init__(self) -> None:
        self._pipes, self._processes, spawning = dict[str, Connection](), [], multiprocessing.get_context("spawn")
        # numpy's worker threads would inherit libfranka's real-time priority, and with MKL they spin on every core.
        os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1")
        for role in CANS:
            self._pipes[role], theirs = spawning.Pipe()
            self._processes.append(process := spawning.Process(target=follow, args=(role, theirs), daemon=True))
            process.start()
            theirs.close()
        self._wait()

    def move(self, points: Mapping[str, Array], above: float, heading: float) -> None:
        """Takes each hand to that height over its point of the world."""
        for role, point in points.items():
            self._pipes[role].send(hand_down(role, np.add(point, (0, 0, above)), heading + SIDEWAYS[role]))
        self._wait()

    def close(self) -> None:
        for pipe, process in zip(self._pipes.values(), self._processes, strict=True):
            with contextlib.suppress(BrokenPipeError):
                pipe.send(None)
            process.join()

    def _wait(self) -> None:
        for role, pipe in self._pipes.items():
            try:
                pipe.recv()
            except EOFError:
                raise SystemExit(f"{role}: its control loop has ended") from None


def fetch_both(arms: Arms, threads: ThreadPoolExecutor) -> None:
    scene, base, grippers = look("scene"), Base(), list(threads.map(Robotiq, CANS))
    cans = {role: np.array(scene["objects"][can]["position"]) for role, (can, _) in CANS.items()}
    mats = {role: np.array(scene["furniture"][mat]["position"]) for role, (_, mat) in CANS.items()}
    radius, height = scene["objects"]["blue_can"]["size"]
    standing = (scene["furniture"]["blue_mat"]["size"][1] + height) / 2 + GRIP

    lift(0.3)
    x, y, _ = (cans["left"] + cans["right"]) / 2
    base.drive(x - AHEAD, y, 0.0)
    arms.move(cans, GRIP + 0.1, 0.0)
    arms.move(cans, GRIP, 0.0)
    if not all(threads.map(lambda gripper: gripper.grasp(2 * radius), grippers)):
        raise SystemExit("a grasp has failed")
    arms.move(cans, GRIP + 0.12, 0.0)

    x, y, _ = (mats["left"] + mats["right"]) / 2
    base.drive(x, y - AHEAD, math.pi / 2)
    lift(0.2)
    arms.move(mats, standing + 0.06, math.pi / 2)
    arms.move(mats, standing + 0.012, math.pi / 2)  # soft wrists miss by millimetres, and would press the cans down
    list(threads.map(Robotiq.open, grippers))
    arms.move(mats, standing + 0.1, math.pi / 2)


if __name__ == "__main__":
    with contextlib.ExitStack() as stack:
        for name in ("base", *CANS):
            stack.enter_context(brought_up(name))
        fetch_both(stack.enter_context(contextlib.closing(Arms())), stack.enter_context(ThreadPoolExecutor()))
