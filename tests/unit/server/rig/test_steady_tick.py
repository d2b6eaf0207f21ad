"""A steady tick runs no Python."""

import sys
from dataclasses import replace

import pytest
from support.local_client import LocalClient

from franka_sim._util.rigid import transform
from franka_sim.robot.fci.enums import Controller, Generator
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
