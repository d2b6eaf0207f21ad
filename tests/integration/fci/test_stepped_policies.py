"""Policies that step robot time, resets of the objects alone, and time limits."""

import importlib.util
import os
import subprocess
import sys

import pytest
from support.process import ROOT, Server, wait_until

from franka_sim.client import SimError

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("pace", [["--lockstep"], []], ids=["lockstep", "real-time"])
@pytest.mark.skipif(not importlib.util.find_spec("franky"), reason="needs franky")
def test_inference_time_changes_nothing_for_a_threaded_controller_and_its_gripper(pace):
    with Server(*pace) as server:
        variables = os.environ | {"FRANKA_SIM_ARM": server.hosts["arm"], "FRANKA_SIM_API": server.api.url}
        results = set()
        for thinking in ("0", "0.02", "0.15"):
            server.api.pause()
            server.api.reset()
            command = [sys.executable, ROOT / "examples/stepped_policy.py", thinking]
            results.add(
                subprocess.run(command, env=variables, capture_output=True, text=True, check=True, timeout=60).stdout
            )
        (result,) = results
        assert result.startswith("1.1 [0.") and float(result.split()[-1]) < 0.06 and "reflex" not in server.log


def test_set_points_land_on_the_advances_first_tick_and_bad_ones_change_nothing():
    with Server("--scene", "fetch", "--lockstep") as server:
        api, ends = server.api, []
        for _ in range(2):
            api.reset()
            assert api.advance(900, grippers={"left": 0.02}, lift=0.3)["time"] == 1.0
            ends.append(api.state())
        assert (
            ends[0] == ends[1]
            and ends[0]["robots"]["left"]["hand_width"] < 0.07 < ends[0]["robots"]["right"]["hand_width"]
        )
        for bad, message in (({"lift": 9}, "lift: it must be from"), ({"grippers": {"base": 0}}, "'base' is unknown")):
            with pytest.raises(SimError, match=message):
                api.advance(10, **bad)
        assert api.state() == ends[1] and api.health()["paused"]


@pytest.mark.parametrize("pace", [["--lockstep"], []], ids=["lockstep", "real-time"])
def test_no_tick_passes_a_time_limit(pace):
    with Server(*pace) as server:
        api = server.api
        end = api.time_limit(1500)["time"] + 1.5
        if not pace:
            wait_until(lambda: api.health()["paused"])
        with pytest.raises(SimError, match="time limit"):
            api.advance(2000)
        assert (api.health()["time"], api.health()["time_left"]) == (pytest.approx(end), 0)
        api.time_limit(None)
        assert api.advance(5)["time"] == pytest.approx(end + 0.005)


def test_a_reset_of_the_objects_leaves_a_motion_and_teleoperation_running(franka, connect):
    with Server("--scene", "handover", "--lockstep") as server:
        api, wanted = server.api, server.api.reset(5)
        api.reset(1)
        control = connect(server.hosts["left"]).start_joint_velocity_control(franka.ControllerMode.JointImpedance)
        for tick in range(300):
            control.readOnce()
            if tick == 100:
                scene = api.reset(5, objects_only=True)
            command = franka.JointVelocities([0.001 * min(tick, 299 - tick), 0, 0, 0, 0, 0, 0])
            command.motion_finished = tick == 299
            control.writeOnce(command)
        assert scene["furniture"] == wanted["furniture"] and api.state()["time"] >= 0.399
        for key in ("position", "colour"):
            assert scene["objects"]["bar"][key] == pytest.approx(wanted["objects"]["bar"][key], abs=1e-3)
        api.teleop_start({"source": "arm", "arm_name": "left"})
        api.reset(6, objects_only=True)
        assert api.teleop_status()["running"] and "reflex" not in server.log and "preempted" not in server.log
