"""Has a release write its stored formats into the working folder, and notes what a reader must find in them."""

import contextlib
import math
import os
import shlex
import shutil
import sys
from pathlib import Path

import pylibfranka
import pytest
from mcap.reader import make_reader

from released.running import run, serving

_PROGRAM = "-- sh program.sh {seed}"
_EVALUATIONS = {
    "eval-results": f"--scene scene.toml --seeds 0:3 --timeout 10s {_PROGRAM}",
    "with-server-args": (
        f"--scene single --seeds 0 --out with-server-args --real-time --server-args='--rate 2 --vacuum' {_PROGRAM}"
    ),
    "with-a-file-in-server-args": (
        f"--scene pick-place --seeds 0 --out with-a-file-in-server-args --server-args='--urdf arm.urdf' {_PROGRAM}"
    ),
}


def write_all():
    _dynamics()
    snapshot_recording()
    return {
        "run.mcap": _recording(),
        "drive.mcap": drive_recording(),
        "lab/cubes": _dataset("lab/cubes", "pick-place", "arm", {"cameras": ["front"], "width": 32, "height": 32}, 2),
        "mobile": _dataset("mobile", "fetch", "left", {"cameras": [], "fps": 10}, 1),
        **{name: _evaluation(name, words) for name, words in _EVALUATIONS.items()},
    }


def _connect(host):
    robot = pylibfranka.Robot(host, pylibfranka.RealtimeConfig.kIgnore)
    os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))  # as root, libfranka has taken real-time priority
    return robot


def _turn_joint_1(host, speeds):
    robot = _connect(host)
    control = robot.start_joint_velocity_control(pylibfranka.ControllerMode.JointImpedance)
    for count, speed in enumerate(speeds, 1):
        control.readOnce()
        command = pylibfranka.JointVelocities([speed, 0, 0, 0, 0, 0, 0])
        command.motion_finished = count == len(speeds)
        control.writeOnce(command)


def _recording():
    """A real client speeds joint 1 up, and ends in a reflex."""
    flags = ("--scene", "pick-place", "--lockstep", "--initial-q", "0.4,-0.5,0,-2,0,1.5,0")
    with serving(*flags, "--record", "run.mcap") as server:
        with contextlib.suppress(pylibfranka.ControlException):
            _turn_joint_1(server.host, [*(0.004 * tick for tick in range(80)), *[2.0] * 100])
        server.api.step(20)
        arm = server.api.state()["robots"]["arm"]
    with open("run.mcap", "rb") as file:
        counts = make_reader(file).get_summary().statistics
    milliseconds = (counts.message_end_time - counts.message_start_time) // 10**6
    return {"ms": milliseconds, "q": arm["q"], "reflex": arm["errors"][0]}


def drive_recording():
    """A real client speeds the base up from the place that its scene gives it, and ends in a reflex."""
    with serving("--scene", "drive.toml", "--lockstep", "--record", "drive.mcap") as server:
        start = server.api.state()["robots"]["base"]["base"]
        robot = _connect(server.hosts["base"])
        control = robot.start_cartesian_velocity_control(pylibfranka.ControllerMode.JointImpedance)
        with contextlib.suppress(pylibfranka.ControlException):
            for speed in [*(0.0009 * tick for tick in range(110)), *[2.0] * 100]:
                control.readOnce()
                control.writeOnce(pylibfranka.CartesianVelocities([speed, 0, 0, 0, 0, 0.5 * speed]))
        server.api.step(40)
        state, scene = server.api.state(), server.api.scene()
    base = state["robots"]["base"]
    return {
        "start": start,
        "end": base["base"],
        "left": state["robots"]["left"]["base"],
        "cube": scene["objects"]["cube"]["position"],
        "reflex": base["errors"][0],
    }


def snapshot_recording():
    """In turn: a reflex, a snapshot, a reset that ends the reflex, and the snapshot's return."""
    with serving("--lockstep", "--record", "snapshot.mcap") as server:
        api = server.api
        for act in (lambda: api.reflex("arm", "joint_reflex"), api.save_snapshot, api.reset, api.restore_snapshot):
            act()
            api.step(10)


def _dynamics():
    """`calibrate` fits the sensors' offsets of an emulated Panda."""
    with serving("--robot", "panda", "--sensors", "real", "--lockstep", "--record", "fit.mcap") as server:
        _turn_joint_1(server.host, [0.2 * math.sin(math.tau * tick / 1000) ** 3 for tick in range(3001)])
    run("franka-sim calibrate", "fit.mcap", "--only", "torque_offset", "-o", "dynamics.toml")
    for path in ("fit.mcap", "dynamics.png"):
        os.remove(path)


def _dataset(name, scene, role, start, episodes):
    """In the first episode a real client turns joint 1 by 0.1 rad."""
    flags = ["--scene", scene, "--lockstep"]
    with serving(*flags) as server:
        api, ends = server.api, []
        for episode in range(episodes):
            api.reset(3 + episode)
            api.record_start(name, "Wait." if episode else None, **start)
            if not episode:
                speeds = [0.2 * math.sin(math.pi * tick / 1000) ** 2 for tick in range(1001)]
                _turn_joint_1(server.hosts[role], speeds)
            api.step(200)
            assert api.record_stop()["saved"]
            ends.append(api.state()["robots"][role]["q"])
        api.reset()
        assert ends[0] != pytest.approx(api.state()["robots"][role]["q"], abs=0.05)
    return {"flags": flags, "start": start, "role": role, "q": ends[0]}


def _evaluation(name, words):
    run(
        "franka-sim eval",
        "--jobs",
        1,
        "--min-rate",
        0,
        *shlex.split(words),
        env=os.environ | {"PYTHON": sys.executable},
    )
    variables = Path(name, "logs/seed-0.log").read_text().split()
    shutil.rmtree(f"{name}/logs")
    for path in (f"{name}/.lock", f"{name}/junit.xml", "ran.txt"):
        os.remove(path)
    return {"words": words, "variables": variables}
