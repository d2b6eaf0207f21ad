"""Each variation acts as can be worked out by hand, and leaves no trace after the next reset."""

import math
from dataclasses import replace

import numpy as np
import pytest
from construct import Container
from support.local_client import LocalClient
from support.process import PHYSICS
from support.rigs import client, errors, idle, run, scene_file, unit

from franka_sim import Rig
from franka_sim._util.errors import SetupError
from franka_sim._util.schema import Invalid
from franka_sim.api import requests
from franka_sim.api.variations import draw, ranges_of
from franka_sim.robot.fci.enums import Error, Generator
from franka_sim.robot.fci.gripper import GripperCommand
from franka_sim.server.rig import faults, report
from franka_sim.server.rig.rig import SimulatedRig
from franka_sim.world.scene.config import DUO
from franka_sim.world.scene.dynamics import shipped_dynamics
from franka_sim.world.scene.loader import load_scene
from franka_sim.world.sensors.scenery import Scenery

OF_ROBOTS = "payload=0.2:0.5 joint_friction=1:2 joint_inertia=1:2 sensor_offset=0:1 hand_delay=0:0.1"
OF_NETWORKS = "packet_loss=0.05 packet_burst=3 jitter=200"
OF_PROPS = "mass=0.1:1 friction=0.1:1 floor.friction=0.1:1"
EVERYTHING = f"{OF_ROBOTS} {OF_NETWORKS} {OF_PROPS * (PHYSICS == 'mujoco')}"
CUBE = 'objects.cube = { shape = "box", size = [0.1, 0.1, 0.02], mass = 1, position = [2, 0, 0.01] }\n'
FR3 = shipped_dynamics("fr3")


def varied(arm, vary, seed=0):
    arm.rig.reset(seed, vary=ranges_of(vary))
    return arm


def build(scene):
    return SimulatedRig(replace(load_scene(scene), physics=PHYSICS))


@pytest.mark.conformance
def test_a_payload_weighs_on_the_arm_that_is_named_and_does_not_swing_after_the_reset():
    rig = varied(client(DUO), "payload=1 left.payload=3").rig
    for _ in range(10):
        forces = {role: np.linalg.norm(robot.state.O_F_ext_hat_K[:3]) for role, robot in rig.robots.items()}
        assert forces == pytest.approx({"left": 3 * 9.81, "right": 9.81}, rel=0.02)
        idle(rig, 30)


def turn_the_flange(arm, vary, torque):
    """The speeds of joint 7, which gravity does not load in the start pose."""
    states = run(
        varied(arm, vary), Generator.NoGenerator, lambda t: min(t / 0.01, 1) * torque * unit(6), 0.2, None, False
    )
    return states["dq"][:, 6]


@pytest.mark.conformance
@pytest.mark.parametrize(("friction", "inertia"), [(1, 1), (0, 1), (2, 1), (1, 2), (0, 0.5)])
def test_a_joint_accelerates_by_its_torque_less_its_friction_over_its_inertia(friction, inertia):
    torque, link = 1.2, 0.003  # Nm; kg m^2 of link 7 and the hand
    speeds = turn_the_flange(client(), {"joint_friction": friction, "joint_inertia": inertia}, torque)
    drag = FR3.motor_friction[6] + FR3.link_friction[6] + FR3.motor_damping[6] * speeds[60:100].mean()
    wanted = (torque - friction * drag) / (inertia * FR3.motor_inertia[6] + link)
    assert np.polyfit(np.arange(40) / 1000, speeds[60:100], 1)[0] == pytest.approx(wanted, rel=0.05)


def test_the_sensors_offsets_are_those_of_the_seed_times_the_factor():
    arm = client(sensors="real")

    def felt(factor):
        idle(varied(arm, {"sensor_offset": factor}, seed=2).rig, 200)
        return arm.state.tau_ext_hat_filtered.copy()

    none, usual, triple = map(felt, (0, 1, 3))
    assert np.abs(none).max() < 0.05 and np.abs(usual).max() > 0.3
    assert triple == pytest.approx(3 * usual, abs=0.3)


def losses(arm, seconds):
    """The cycles that a motion at rest loses."""
    assert arm.start(Generator.JointVelocity).name == "MotionStarted"
    lost = []
    for cycle in range(round(1000 * seconds)):
        arm.step(dq_c=np.zeros(7))
        lost += [cycle] * bool(arm.robot.timing.lost_in_a_row)
    return lost


@pytest.mark.parametrize(("vary", "share"), [("packet_loss=0.1", 0.1), ("jitter=250", math.exp(-700 / 250))])
def test_a_network_loses_its_share_and_the_same_commands_whenever_the_motion_starts(vary, share):
    arm = client()
    lost = losses(varied(arm, vary), 4)
    assert len(lost) / 4000 == pytest.approx(share, abs=3 * math.sqrt(share / 4000)) and not errors(arm)
    idle(varied(arm, vary).rig, 37)
    assert losses(arm, 1) == [each for each in lost if each < 1000] != losses(varied(arm, vary, seed=1), 1)
    assert not losses(varied(arm, {}), 0.2)


def test_a_burst_comes_once_a_second_and_aborts_from_twenty_commands():
    arm = client()
    first, second = np.reshape(losses(varied(arm, "packet_burst=19"), 2.001), (2, 19))
    assert np.ptp(first) == np.ptp(second) == 18 and first[-1] <= 1000 < second[0] and not errors(arm)
    losses(varied(arm, "packet_burst=20"), 1)
    assert errors(arm) == {Error.communication_constraints_violation}
    assert "the network that the reset has varied, with bursts of 20" in arm.robot.last_reflex["message"]


def test_injected_faults_come_on_top_of_a_varied_network():
    arm = client()
    own = losses(varied(arm, "packet_loss=0.1"), 0.3)
    faults.packets(varied(arm, "packet_loss=0.1").rig, arm.robot, requests.BadNetwork(drop=0.1))
    assert set(own) < set(losses(arm, 0.3))


@pytest.mark.parametrize(("vary", "delay"), [("hand_delay=0.2", 200), ("hand_delay=0.9", 900), ({}, 580)])
def test_the_fingers_start_after_the_delay(vary, delay):
    rig = varied(varied(client(), "hand_delay=3"), vary).rig
    hand = rig.tools["arm"]
    width, began = hand.width, rig.time
    hand.request(GripperCommand.Move, Container(width=0.02, speed=0.1), lambda _: None)
    while hand.width > width - 0.0001:
        rig.tick()
    assert 0 <= rig.time - began - delay < 15


@pytest.mark.parametrize("vary", ["floor.friction=0.2", "cube.friction=0.7 mass=3", "friction=0.3 floor.friction=1"])
def test_a_sliding_object_has_its_weight_and_brakes_by_the_lower_friction_that_is_set(tmp_path, vary):
    rig = SimulatedRig(load_scene(scene_file(tmp_path, CUBE)))
    rig.reset(vary=ranges_of(vary))
    values = rig.layout.varied
    weight = sum(each.force[2] for each in rig.plant.contact_log.now() if "cube" in each.owners)
    assert abs(weight) == pytest.approx(9.81 * values.get("mass", 1), rel=0.01)
    rig.plant.data.qvel[-6] = 2.0
    idle(rig, 200)
    friction = min(value for key, value in values.items() if key.endswith("friction"))
    assert 2.0 - rig.plant.stage.motion("cube")[1][0] == pytest.approx(friction * 9.81 * 0.2, rel=0.05)


def program(rig, ticks=150):
    """Moves an arm and its hand. Returns every bit that a client or the API could see."""
    arm = LocalClient(rig, role := list(rig.robots)[-1])
    rig.tools[role].request(GripperCommand.Move, Container(width=0.02, speed=0.1), lambda _: None)
    states = run(arm, Generator.NoGenerator, lambda t: 10 * t * np.ones(7), ticks / 1000, finish=False)
    return [states[name].tobytes() for name in states.dtype.names], rig.plant.positions.tobytes(), report.scene(rig)


@pytest.mark.conformance
@pytest.mark.parametrize("scene", ["pick-place", "fetch"])
def test_a_seed_repeats_and_the_next_reset_restores_the_nominal_rig_bit_for_bit(scene):
    rig = build(scene)
    nominal = program(rig)
    runs = []
    for seed in (0, 1, 0):
        rig.reset(seed, vary=ranges_of(EVERYTHING))
        runs.append(program(rig))
    assert runs[0] == runs[2] and runs[0][0] not in (runs[1][0], nominal[0])
    assert runs[0][2]["varied"] == draw(ranges_of(EVERYTHING), 0)
    rig.reset(0)
    assert program(rig) == nominal
    rig.reset(0, vary=ranges_of("payload=0 joint_friction=1 joint_inertia=1 sensor_offset=1 packet_loss=0"))
    assert program(rig)[:2] == nominal[:2]


@pytest.mark.conformance
def test_a_snapshot_brings_back_its_variations_or_that_it_had_none():
    rig = build("pick-place")
    restore_nominal, nominal = rig.snapshot(), program(rig)
    rig.reset(vary=ranges_of(EVERYTHING))
    restore, first = rig.snapshot(), program(rig)
    restore_nominal()
    assert program(rig) == nominal and "varied" not in last_reset(rig)
    restore()
    assert program(rig) == first and last_reset(rig)["varied"] == first[2]["varied"]


def last_reset(rig):
    return [event for event in rig.journal.since(0)["events"] if event["kind"] == "reset"][-1]


def test_a_reset_of_the_objects_varies_only_them():
    rig = SimulatedRig(load_scene("pick-place"))
    rig.reset(vary=ranges_of("payload=1 cube.mass=2 table.friction=1"))
    rig.reset_objects(vary=ranges_of("mass=3"))
    assert rig.layout.varied == {"mass": 3, "payload": 1}
    assert (rig.plant.stage.mass("cube"), rig.plant.payload_mass("arm")) == pytest.approx((3, 1))
    with pytest.raises(Invalid, match=r"vary\.payload: objects_only leaves the robots as they are"):
        rig.reset_objects(vary=ranges_of("payload=2"))


@pytest.mark.parametrize(
    ("vary", "problem"),
    [
        ("mass=1", "this scene has no loose object; valid here: payload, joint_friction, .*, floor.friction"),
        ("friction=1", "this scene has no prop"),
        ("sensor_offset=2", "it needs real sensors"),
        ("hand_delay=1", "no arm has a Franka Hand"),
        ("left.payload=1", "'left.payload' is unknown; valid: arm.payload"),
        ("floor.mass=1", "this scene has no loose object"),
    ],
)
def test_a_name_that_would_not_act_is_refused_and_changes_nothing(vary, problem):
    arm = client(tool="none")
    arm.start(Generator.JointVelocity)
    with pytest.raises(Invalid, match=problem):
        varied(arm, f"payload=1 {vary}")
    assert arm.moving and not arm.rig.layout.varied


def test_an_engine_that_cannot_vary_props_refuses_them(monkeypatch):
    monkeypatch.setattr("franka_sim.world.physics.plant.Plant.varies_props", False)
    with pytest.raises(Invalid, match=r"vary\.cube\.mass: Genesis cannot vary a mass"):
        Rig("pick-place").reset(vary="cube.mass=1")


def test_a_rig_without_clients_refuses_a_network_but_takes_the_rest_of_real_and_of_its_scene(tmp_path):
    rig = Rig(scene_file(tmp_path, "randomize = { payload = 1, jitter = 100 }"))
    assert rig.scene()["varied"] == {"payload": 1}
    assert rig.reset(vary="real")["varied"].keys() == {"payload", "joint_friction"}
    with pytest.raises(ValueError, match=r"vary\.packet_burst: .* it needs a server"):
        rig.reset(vary={"packet_burst": (0, 3)})


def test_a_scene_draws_its_keys_as_a_request_does_and_a_request_goes_first(tmp_path):
    ranges = """
    cameras.left = { position = [1, 0, 1], look_at = [0, 0, 0] }
    [randomize]
    real = true
    payload = [0, 1]
    left = { payload = 2, x = [0.1, 0.2] }
    right.sensor_offset = [0, 1]
    floor.friction = [0.1, 1]
    cube = { mass = [1, 2], x = [0, 0.1] }
    """
    rig = SimulatedRig(config := load_scene(scene_file(tmp_path, CUBE + ranges, "duo")))
    same = "real payload=0:1 left.payload=2 right.sensor_offset=0:1 floor.friction=0.1:1 cube.mass=1:2"
    drawn = draw(ranges_of(same), 0)
    assert rig.layout.varied == drawn
    assert [rig.plant.payload_mass(role) for role in ("left", "right")] == [2, drawn["payload"]]
    scenery = Scenery(config)
    scenery.show(rig.plant.positions, rig.appearance())
    assert 0.1 < np.linalg.norm(scenery.stage.camera("left")[0][:3, 3] - (1, 0, 1)) < 0.2
    rig.reset(vary=ranges_of("payload=3 friction=1"))
    assert rig.plant.payload_mass("left") == 3 and rig.layout.varied["floor.friction"] == drawn["floor.friction"]
    rig.reset(randomize=False, vary=ranges_of("jitter=5"))
    assert rig.layout.varied == {"jitter": 5}


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("payload = [0, 30]", r"randomize\.payload: it must be from 0 to 20 kg"),
        ("cube = [0, 1]", r"randomize\.cube: it must be a table, as cube\.x = \[0, 0\.1\], or one of payload, "),
        ("arm.paylod = [0, 1]", r"randomize\.arm\.paylod: there is no such key; did you mean payload"),
        ("arm.mass = 1", r"randomize\.arm\.mass: an arm takes payload, "),
        ("arm = {}", r"randomize\.arm: it is empty"),
        ("cube.payload = 1", r"randomize\.cube\.payload: an object takes x, "),
        ("left.payload = 1", "randomize: 'left' is unknown"),
        ('"*".x = [0, 1]', r"randomize: '\*' is unknown"),
        ("hand_delay = 1", r"scene\.toml: randomize\.hand_delay: no arm has a Franka Hand"),
    ],
)
def test_a_scene_with_a_bad_variation_is_refused(tmp_path, line, problem):
    with pytest.raises(SetupError, match=problem):
        Rig(scene_file(tmp_path, f'tool = "none"\n{CUBE}[randomize]\n{line}'))
