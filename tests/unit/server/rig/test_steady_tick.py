"""A steady tick runs no Python."""

import sys
from dataclasses import replace

import numpy as np
import pytest
from support.local_client import LocalClient

from franka_sim._util.compiled.program import Program
from franka_sim._util.rigid import transform
from franka_sim.robot.fci.enums import Controller, Generator
from franka_sim.server.ipc.ring import slot_dtype
from franka_sim.server.ipc.spool import Spool
from franka_sim.server.realtime.feed import Feed
from franka_sim.server.rig.rig import SimulatedRig
from franka_sim.world.scene.loader import load_scene

HOLDING = {
    Generator.NoGenerator: lambda state: {},
    Generator.JointPosition: lambda state: {"q_c": state["q_d"]},
    Generator.JointVelocity: lambda state: {},
    Generator.CartesianPosition: lambda state: {"O_T_EE_c": state["O_T_EE_c"]},
    Generator.CartesianVelocity: lambda state: {},
}


def python_in_a_tick(rig):
    called = []
    sys.setprofile(lambda frame, event, _: event == "call" and called.append(frame.f_code.co_qualname))
    rig.tick()
    sys.setprofile(None)
    return called


@pytest.mark.parametrize("sensors", ["ideal", "real"])
@pytest.mark.parametrize("generator", HOLDING)
def test_with_the_base_a_hand_the_lift_contacts_and_an_obstacle(generator, sensors):
    config = load_scene("fetch")
    rig = SimulatedRig(replace(config, scene=replace(config.scene, task=None), sensors=sensors))
    arm, base = LocalClient(rig, "left"), LocalClient(rig, "base")
    arm.start(generator, Controller.ExternalController if generator is Generator.NoGenerator else 0)
    base.start(Generator.CartesianVelocity)
    rig.plant.move("counter", [(transform((3, 0, 0.3)), None)], 0.1, True, 200)
    for cycle in range(20):
        arm.write(**HOLDING[generator](arm.state))
        base.write()
        called = python_in_a_tick(rig)
        assert cycle < 3 or called == ["SimulatedRig.tick", "Program.__call__"]
    assert arm.moving and base.moving and len(rig.plant.contact_log.buffer.values)
    assert "Robot._advance" in python_in_a_tick(rig)  # a lost packet is an event


def test_with_a_varied_network_and_the_spool_of_an_evaluation(tmp_path):
    rig = SimulatedRig(load_scene("pick-place"))
    paths = [tmp_path / "samples", tmp_path / "lines"]
    for path in paths:
        path.touch()
    feed = Feed(rig, None, Spool(paths))
    rig.tick = Program(rig.steps, feed.steps)
    rig.reset(vary={"jitter": (1, 1)})
    arm = LocalClient(rig, "arm")
    arm.robot.connect(arm.robot.protocol)
    arm.start(Generator.JointVelocity)
    for cycle in range(20):
        arm.write(dq_c=[1e-4 * cycle] * 7)
        called = python_in_a_tick(rig)
        assert cycle < 3 or called == ["Program.__call__"]
    last = np.fromfile(paths[0], slot_dtype(**feed.describe()["shape"]))[-1]
    assert (last["elapsed"], last["ticked"]) == (rig.elapsed, 1) and (last["positions"] == rig.plant.positions).all()
    part = last["arm"]
    assert part["state"]["message_id"] == rig.time and part["command"]["dq_c"][6] == 1e-4 * 19
    assert (part["commands"], part["connected"], part["lost_in_a_row"], part["mirrored"]) == (20, 1, 0, 0)
    rig.tick()
    assert np.fromfile(paths[0], last.dtype)[-1]["arm"]["lost_in_a_row"] == 1
