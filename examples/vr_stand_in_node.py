"""A stand-in for franka-node, the server through which franka-vr-teleop moves an arm. See docs/vr-teleop.md.

It has only what that client uses, and none of the real node's guards, so it refuses any robot but an emulated one.
It runs in the client's environment, with franka-rs 0.4.0.
"""

import argparse
import ipaddress
import json
import math
import queue
import re
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import franka
import numpy as np
import zenoh
from franka_node import _wire as wire  # the client's own layouts
from scipy.spatial.transform import Rotation

ENDPOINT = "tcp/127.0.0.1:7447"
STATE_HZ = 100
THRESHOLD = 40.0  # N and Nm, for collisions
CLOSED = 0.005  # m, under which a width means a grasp
FINGER_SPEED = 0.1  # m/s
GRASP_FORCE = 40.0  # N
# The client will not start without these. They are the real node's defaults, and only the client keeps to them here.
LIMITS = {
    "schema_version": 1,
    "owner": "node",
    "boot_id": "stand-in",
    "params": {"budget": [0.3, 0.5, 20.0], "rotation_budget": [0.5, 1.0, 20.0]},
    "derived": {
        "max_lead": 0.05,
        "max_lead_rotation": 0.26,
        "max_step": 0.05,
        "max_step_rotation": 0.26,
        "rate_hz": 250,
        "state_hz": STATE_HZ,
        "stop_after_ms": 2000,
        "leash": {"translation": 0.025, "rotation": 0.15},
        "dq_limit": [2.62, 2.62, 2.62, 2.62, 5.26, 4.18, 5.26],
    },
}


def turned(rotation: Rotation, pose: np.ndarray) -> np.ndarray:
    """The pose (x, y, z, then a quaternion with w last) in a frame in which its own frame has that rotation."""
    return np.concatenate([rotation.apply(np.array(pose[:3])), (rotation * Rotation.from_quat(pose[3:])).as_quat()])


def packed(layout: np.dtype[np.void], **fields: object) -> bytes:
    record = np.zeros((), layout)
    for name, value in {"version": wire.VERSION, "t_node_ns": time.monotonic_ns(), **fields}.items():
        record[name] = value
    return record.tobytes()


class Arm:
    """One arm under Cartesian impedance. The client sees poses with the operator's axes: forward, left and up.

    `mount` is the rotation of the arm's base in those axes.
    """

    def __init__(self, session: zenoh.Session, name: str, host: str, mount: Rotation) -> None:
        self._session = session
        self._name = name
        self._mount = mount
        self._robot = franka.Robot(host, realtime="ignore")
        self._motion: franka.CartesianTargets | None = None
        self._phase = "idle"
        self._holder = 0
        self._accepted = 0
        self._commands: queue.SimpleQueue[zenoh.Query] = queue.SimpleQueue()
        self._targets = session.declare_subscriber(f"franka/{name}/target", zenoh.handlers.RingChannel(1))
        limits = json.dumps(LIMITS | {"arm": name})
        session.declare_queryable(f"franka/{name}/params/*", lambda query: query.reply(query.key_expr, limits))
        session.declare_queryable(f"franka/{name}/cmd/*", self._commands.put)

    def run(self) -> None:
        while True:
            try:
                self._follow()
            except franka.FrankaError as error:
                print(f"{self._name}: {error}", flush=True)
                self._phase = "faulted"
            self._publish()
            try:
                query = self._commands.get(timeout=1 / STATE_HZ)
            except queue.Empty:
                continue
            with query:
                try:
                    self._obey(str(query.key_expr).rpartition("/")[2], json.loads(query.payload.to_string()))
                    answer: dict[str, object] = {"ok": True}
                except (franka.FrankaError, ValueError) as error:
                    answer = {"ok": False, "error": str(error)}
                self._publish()
                query.reply(query.key_expr, json.dumps(answer))

    def _obey(self, verb: str, request: dict[str, Any]) -> None:
        if verb not in ("acquire", "enable", "stop", "release", "recover") or request.get("mode") == "joints":
            raise ValueError("the stand-in has only acquire, a Cartesian enable, stop, release and recover")
        self._stop()
        self._holder = 0 if verb in ("release", "recover") else request["client_id"]
        self._phase = "acquired" if self._holder else "idle"
        if verb == "recover":
            self._robot.automatic_error_recovery()
        elif verb == "enable":
            self._robot.set_collision_behavior_simple(*([THRESHOLD] * size for size in (7, 7, 6, 6)))
            self._motion = self._robot.cartesian_targets()
            self._phase = "active"

    def _stop(self) -> None:
        """Ends the motion, and raises the reflex that has ended it, if any."""
        motion, self._motion = self._motion, None
        if motion:
            motion.stop()

    def _follow(self) -> None:
        sample = self._targets.try_recv()
        if self._motion and not self._motion.running:
            self._stop()
        if self._motion and sample:
            target = np.frombuffer(sample.payload.to_bytes(), wire.TARGET)[0]
            if target["client_id"] == self._holder:
                self._motion.move_to(turned(self._mount.inv(), target["data"].copy()))
                self._accepted += 1

    def _publish(self) -> None:
        state = self._motion.state() if self._motion else self._robot.read_once()
        pose = np.eye(4)
        pose[:3] = self._mount.as_matrix() @ state.O_T_EE[:3]
        message = packed(
            wire.STATE,
            phase=wire.PHASES.index(self._phase),
            robot_mode=wire.ROBOT_MODES.index(state.robot_mode),
            has_errors=bool(state.current_errors),
            client_id=self._holder,
            accepted=self._accepted,
            success_rate=state.control_command_success_rate,
            q=state.q,
            dq=state.dq,
            o_t_ee=pose.flatten("F"),
            target=turned(self._mount, self._motion.target()) if self._motion else 0,
        )
        self._session.put(f"franka/{self._name}/state", message)


class Hand:
    """A Franka Hand that goes to the newest width, one command at a time.

    A move that an object blocks does not answer for 100 s, and then lets go. So a closed trigger is a grasp, which
    holds for good, and a blocked move is stopped as soon as the operator lets go or closes the trigger.
    """

    def __init__(self, session: zenoh.Session, name: str, host: str) -> None:
        self._session = session
        self._key = f"franka/{name}/gripper"
        self._gripper = franka.Gripper(host)
        self._widths = session.declare_subscriber(f"{self._key}/target", zenoh.handlers.RingChannel(1))

    def run(self) -> None:
        worker = ThreadPoolExecutor(1)
        command: Future[None] | None = None
        sent = wanted = math.inf
        while True:
            state = self._gripper.read_once()
            flags = wire.GRIPPER_CALIBRATED * (state.max_width > 0) | wire.GRIPPER_GRASPED * state.is_grasped
            message = packed(wire.GRIPPER_STATE, flags=flags, width=state.width, max_width=state.max_width)
            self._session.put(f"{self._key}/state", message)
            if sample := self._widths.try_recv():
                wanted = float(np.frombuffer(sample.payload.to_bytes(), wire.GRIPPER)[0]["width"])
                wanted *= wanted >= CLOSED
            if wanted != sent:
                if command is None or command.done():
                    command = worker.submit(self._go_to, wanted, state.max_width)
                    sent = wanted
                elif wanted > state.width or not wanted:
                    self._gripper.stop()
            time.sleep(0.05)

    def _go_to(self, width: float, widest: float) -> None:
        try:
            if width:
                self._gripper.move(width, FINGER_SPEED)
            else:
                self._gripper.grasp(0.0, FINGER_SPEED, GRASP_FORCE, widest, widest)
        except franka.FrankaError as error:  # as when our own stop aborts it
            print(f"{self._key}: {error}", flush=True)


def serve(jobs: list[Callable[[], None]]) -> None:
    """Runs each job on a thread, until one fails."""
    failures: queue.SimpleQueue[BaseException | None] = queue.SimpleQueue()
    threading.excepthook = lambda failure: failures.put(failure.exc_value)
    for job in jobs:
        threading.Thread(target=job, daemon=True).start()
    sys.exit(f"error: {failures.get()}")


def chosen_arms() -> dict[str, tuple[str, Rotation]]:
    """Each arm's address and mounting, by its name, from the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--arm",
        nargs=5,
        action="append",
        required=True,
        metavar=("NAME", "HOST", "ROLL", "PITCH", "YAW"),
        help="an arm with a Franka Hand: the client's name for it, its loopback address, and its mounting in rad",
    )
    arms = {}
    for name, host, *angles in parser.parse_args().arm:
        try:
            if not re.fullmatch(r"[\w-]+", name, re.ASCII) or name in arms:
                raise ValueError("each arm needs a name of its own, of letters, digits, _ and -")
            if not ipaddress.ip_address(host).is_loopback:
                raise ValueError("this stand-in is not safe on a real robot, so the address must be a loopback one")
            if not all(abs(float(angle)) <= math.tau for angle in angles):
                raise ValueError("the angles are in rad, from -2 pi to 2 pi")
        except ValueError as error:
            parser.error(f"--arm {name}: {error}")
        arms[name] = host, Rotation.from_euler("xyz", [float(angle) for angle in angles])
    return arms


def main() -> None:
    arms = chosen_arms()
    scouting = {"multicast": {"enabled": False}, "gossip": {"enabled": False}}
    config = zenoh.Config.from_json5(json.dumps({"listen": {"endpoints": [ENDPOINT]}, "scouting": scouting}))
    try:
        with zenoh.open(config) as session:
            jobs = [Arm(session, name, host, mount).run for name, (host, mount) in arms.items()]
            jobs += [Hand(session, name, host).run for name, (host, _) in arms.items()]
            print(f"ready: a stand-in for franka-node on {ENDPOINT}", flush=True)
            serve(jobs)
    except franka.FrankaError as error:
        sys.exit(f"error: {error}\nIs the emulator ready, and has it hands (--hands)?")
    except zenoh.ZError as error:
        sys.exit(f"error: cannot listen on {ENDPOINT}; is another node running? {error}")
    except KeyboardInterrupt:
        pass


if __name__ == "__main__":
    main()
