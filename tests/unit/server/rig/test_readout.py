"""The forms that are arranged from the readout agree with each other."""

import pickle

import pytest

from franka_sim.server.rig import episode_sampler, report
from franka_sim.server.rig.controls import Controls
from franka_sim.server.rig.readings import Readings
from franka_sim.server.rig.rig import SimulatedRig
from franka_sim.world.scene.loader import load_scene

JOINT, FINGER, LIFT = "right_fr3v2_joint2", "left_fr3v2_finger_joint1", "franka_spine_vertical_joint"


def test_all_forms_give_each_name_the_same_value():
    rig = SimulatedRig(load_scene("fetch"))
    controls = Controls(rig)
    controls.set({f"{JOINT}.velocity": 0.1, FINGER: 0.01, LIFT: 0.3, "base.wz": 0.02})
    for _ in range(150):
        controls.tick()
    api, row, seen = report.state(rig), Readings(rig).take(), report.observation(rig, None)
    columns = [episode_sampler.columns(rig)[name] for name in ("state", "effort", "action")]
    named = zip(columns, episode_sampler.vectors(rig), strict=True)
    state, effort, action = (dict(zip(names, values, strict=True)) for names, values in named)
    for name, joint in api["joints"].items():
        assert tuple(joint.values()) == seen.joints[name] == tuple(row[f"{name}.{part}"] for part in joint)
    right = api["robots"]["right"]
    assert (state[JOINT], effort[JOINT], action[JOINT]) == (
        right["q"][1],
        right["tau_J"][1],
        seen.robots["right"].q_d[1],
    )
    assert (state["left.gripper"], action["left.gripper"]) == (api["robots"]["left"]["hand_width"], 0.02)
    assert (state[LIFT], action[LIFT], seen.tools["left"]) == (api["spine"]["position"], 0.3, 0.02)
    assert (action["base.wz"], row["base.yaw"]) == pytest.approx((0.02, api["robots"]["base"]["base"]["rpy"][2]))
    assert [row[f"right.{axis}"] for axis in "xyz"] == right["end_effector"]["position"]
    assert [row[f"can.{axis}"] for axis in "xyz"] == api["objects"]["can"]["position"]
    # The HTTP service receives it, and must not load the rig.
    assert b"franka_sim.server.rig" not in pickle.dumps(seen)
