"""Following set-points needs no Python in a steady tick, and a long call leaves the interpreter to other threads."""

import gc
import signal
import sys
import threading
import time

import numpy as np
import pytest

from franka_sim import Rig
from franka_sim.robot.description.robots import START_POSE
from franka_sim.server.rig.drivers.owners import TELEOP
from franka_sim.server.rig.mirror import Mirror
from franka_sim.server.rig.rig import SimulatedRig
from franka_sim.world.scene.loader import load_scene

ONE_CALL = ["Rig.tick", "Controls.tick", "Program.__call__"]


def python_in(function, *arguments, **keywords):
    called = []
    gc.disable()  # a collection may call finalizers
    sys.setprofile(lambda frame, event, _: event == "call" and called.append(frame.f_code.co_qualname))
    try:
        function(*arguments, **keywords)
    finally:
        sys.setprofile(None)
        gc.enable()
    return called


def positions(rig):
    return {name: joint["position"] for name, joint in rig.state()["joints"].items()}


@pytest.mark.parametrize(("kind", "value"), [("position", 2.0), ("velocity", 0.2), ("torque", 0.6)])
def test_fifty_ticks_are_one_call_while_an_arm_the_base_a_hand_and_the_lift_move_under_a_task(kind, value):
    rig = Rig("fetch")
    moving = ["left_fr3v2_joint7", "right_fr3v2_finger_joint1", "franka_spine_vertical_joint"]
    rig.tick({moving[1]: 0.005, moving[2]: 0.6, "base.vx": -0.05}, 500)
    rig.tick({f"{moving[0]}.{kind}": value}, 200)
    rig.push("right", (3, 0, 0), duration=1)
    before, x = positions(rig), rig.read("base")["O_T_EE"][12]
    assert python_in(rig.tick, ticks=50) == ONE_CALL
    assert all(abs(positions(rig)[name] - before[name]) > 5e-4 for name in moving)
    assert rig.read("base")["O_T_EE"][12] < x - 0.002 and not rig.task_status()["success"]


def test_fifty_ticks_are_one_call_while_a_robotiq_closes():
    rig = Rig("droid")
    rig.tick({"arm.gripper": 0.0}, 100)
    before = positions(rig)
    assert python_in(rig.tick, ticks=50) == ONE_CALL
    assert max(abs(q - before[name]) for name, q in positions(rig).items()) > 0.01


@pytest.mark.parametrize("kinematic", [True, False])
def test_owners_the_mirror_and_a_pull_run_as_kernels(kinematic):
    rig = SimulatedRig(load_scene("fetch"))
    rig.add_driver(mirror := Mirror(rig, kinematic))
    rig.owners.claim(TELEOP, ["left"])
    rig.owners.claim("ROS", ["base"])
    rig.owners.aim("left", np.add(START_POSE, 0.3))
    rig.owners.aim("base", [-0.1, 0, 0])
    rig.owners.lease(1000)
    mirror.follow({"right_fr3v2_joint7": 1.0, "right_fr3v2_finger_joint1": 0.01}, 1000)
    rig.pushes.pull("right_fr3v2_link7", (0, 0, 0), (1, 0, 1))
    calls = [python_in(rig.tick) for _ in range(520)]  # both targets go stale on the way
    steady = ["SimulatedRig.tick", "Program.__call__"]
    assert [tick for tick, called in enumerate(calls) if tick > 5 and called != steady] == [399]  # the pull lets go
    assert rig.robots["left"].motion and rig.robots["base"].state.O_dP_EE_c[0] == pytest.approx(-0.09, abs=0.002)


def test_another_thread_runs_during_a_long_call():
    rig, seen, done = Rig(), set(), threading.Event()
    rig.tick({"fr3_joint1": 0.3}, 100)

    def watch():
        while not done.is_set():
            seen.add(rig._rig.time % 200)
            time.sleep(0.0001)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # so the other thread runs only when this one lets go of the GIL by itself
    (watcher := threading.Thread(target=watch)).start()
    try:
        for _ in range(1000):
            rig.tick(ticks=200)
            if seen - {0}:
                break
    finally:
        done.set()
        sys.setswitchinterval(interval)
        watcher.join()
    assert seen - {0}


def test_ctrl_c_ends_a_long_call_and_the_rig_goes_on():
    rig = Rig()
    rig.tick({"fr3_joint1": 0.3}, 10)

    def interrupt():
        while rig._rig.time < 200:
            time.sleep(0.001)
        signal.raise_signal(signal.SIGINT)

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Thread(target=interrupt).start()
            rig.tick(ticks=10**6)
    finally:
        signal.signal(signal.SIGINT, handler)
    stopped = rig._rig.time
    rig.tick(ticks=3)
    assert rig._rig.time == stopped + 3 < 10**6 and rig.read("arm")["q"][0] == pytest.approx(0.3, abs=1e-3)
