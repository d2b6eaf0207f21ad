"""The base on its wheels, against statics that are worked out here from the description's masses and geometry."""

import math
from dataclasses import replace

import numpy as np
import pytest
from support.local_client import LocalClient
from support.process import PHYSICS
from support.rigs import idle, run, scene_file, smooth

from franka_sim._util.rigid import Inertial, roll_pitch_yaw, transform
from franka_sim.robot.fci.enums import Generator
from franka_sim.server.rig.controls import Controls
from franka_sim.server.rig.rig import SimulatedRig
from franka_sim.world.scene.loader import load_scene

G = 9.81
PARKED = """start = "go"
keyframes.go.arms.left = [-0.29, -0.62, 0.47, -2.62, 1.17, 1.67, 1.51]
keyframes.go.arms.right = [0.29, -0.62, -0.47, -2.62, -1.17, 1.67, 0.06]
"""
REACHING = """start = "go"
keyframes.go.lift = 0.75
keyframes.go.arms.left = [0.26, 0.15, 0.11, -1.73, 2.7, 2.6, -1.1]
keyframes.go.arms.right = [-0.26, 0.15, -0.11, -1.73, -2.7, 2.6, 2.67]
"""
FEET = np.array([(0.3, -0.2), (-0.3, 0.2), (0.265, 0.2), (-0.335, -0.2)])  # the driven wheels, then the casters
PIVOT = np.array([-0.3, 0, 0.0845])


@pytest.fixture
def build(tmp_path):
    def rig_with(*lines, posture=PARKED, sensors="ideal"):
        path = scene_file(tmp_path, "\n".join([posture, *lines]), "mobile-duo")
        return SimulatedRig(replace(load_scene(path), physics=PHYSICS, sensors=sensors))

    return rig_with


def mass_of(rig, link="base_link"):
    """The mass of a link with all that hangs on it, and its centre in the base link."""
    urdf, to_base = rig.description.urdf, np.linalg.inv(rig.plant.pose("base_link"))
    parts = [urdf.links[name].inertial.moved(to_base @ rig.plant.pose(name)) for name, _ in urdf.subtree(link)]
    mass = sum(part.mass for part in parts)
    return mass, sum(part.mass * part.com for part in parts) / mass


def drive(rig, seconds, vx=0.0, vy=0.0, wz=0.0):
    """Returns rows of the true x, y, z, roll, pitch and yaw, one for each 20 ms."""
    controls, rows = Controls(rig, allow_incidents=True), []
    controls.set({"base.vx": vx, "base.vy": vy, "base.wz": wz})
    for _ in range(round(50 * seconds)):
        controls.tick(20)
        rows.append(true_pose(rig))
    return np.array(rows)


def true_pose(rig):
    pose = rig.plant.chassis.pose()
    return np.array([*pose[:3, 3], *roll_pitch_yaw(pose)])


def slope(angle, friction):
    """A plane that rises along x, and is 0.15 m high under the base."""
    place = f"position = [0, 0, {0.15 - 0.05 / math.cos(angle)}], rpy = [0, {-angle}, 0], friction = {friction}"
    return f'furniture.slope = {{ shape = "box", size = [4, 3, 0.1], {place} }}'


def box(name, length, height, x):
    return f'furniture.{name} = {{ shape = "box", size = [{length}, 3, {height}], position = [{x}, 0, {height / 2}] }}'


def test_the_base_and_the_spine_have_their_reported_masses(build):
    rig = build()
    assert mass_of(rig)[0] - mass_of(rig, "franka_spine")[0] == pytest.approx(130)
    assert rig.description.urdf.links["franka_spine"].inertial.mass == pytest.approx(45)


@pytest.mark.conformance
@pytest.mark.parametrize(("posture", "payload"), [(PARKED, 0), (REACHING, 0), (REACHING, 3)], ids=["in", "out", "3 kg"])
def test_the_wheels_bear_the_loads_that_balance_the_rig_and_the_rocker(build, posture, payload):
    rig = build(posture=posture)
    rig.plant.attach_payload("left", Inertial(payload, inertia=1e-3 * payload * np.eye(3)))
    idle(rig, 1500 if payload else 0)
    (mass, centre), (rocking, its_centre) = mass_of(rig), mass_of(rig, "rocker_arm_link")
    hand = rig.plant.pose("left_fr3v2_link8")[:2, 3]
    balances = [np.ones(4), *FEET.T, FEET[:, 1] * (0, 1, 0, 1)]
    weights = [mass + payload, *(mass * centre[:2] + payload * hand), rocking * its_centre[1]]
    assert rig.plant.chassis.tyres["load"] == pytest.approx(G * np.linalg.solve(balances, weights), abs=4)


@pytest.mark.conformance
@pytest.mark.parametrize("share", [0.9, 1.1])
def test_a_push_tips_it_when_its_moment_about_the_front_wheels_exceeds_the_weight_s(build, share):
    """The push acts above the front drive wheel, so it does not turn the base. The rear caster lifts first, while the
    rear drive wheel still bears the rocker's own weight."""
    rig, height = build(), 1.4
    mass, centre = mass_of(rig)
    along = FEET[2] - FEET[0]
    outwards = np.array([along[1], -along[0]]) / np.linalg.norm(along)
    rocking, its_centre = mass_of(rig, "rocker_arm_link")
    rear = rocking * its_centre[1] / FEET[1, 1]
    tipping = G * (mass * (FEET[0] - centre[:2]) - rear * (FEET[0] - FEET[1])) @ outwards / height
    for tick in range(3000):
        if tick % 20 == 0:
            rig.plant.push("base_link", (*share * tipping * smooth(tick, 1000) * outwards, 0), point=(*FEET[0], height))
        rig.tick()
    pitch = true_pose(rig)[4]
    assert pitch > 0.1 if share > 1 else pitch < 0.005


def steepest_hold(rig, friction):
    """The steepest slope at which the two braked wheels can balance the weight and its moment about the normal."""
    mass, centre = mass_of(rig)
    rocking, its_centre = mass_of(rig, "rocker_arm_link")
    shares = np.linspace(0, 1, 401)
    for angle in np.arange(0, 0.5, 0.001):
        downhill, pressing = mass * G * math.sin(angle), G * math.cos(angle)
        front, rear = shares * downhill, (1 - shares) * downhill
        sideways = (0.2 * (front - rear) + downhill * centre[1]) / 0.6  # on the rear wheel, and its opposite in front
        balances = [np.ones(4), *FEET.T, FEET[:, 1] * (0, 1, 0, 1)]
        moments = (mass * pressing * centre[0] - downhill * centre[2], mass * pressing * centre[1])
        weights = np.broadcast_arrays(
            mass * pressing, *moments, rocking * pressing * its_centre[1] - PIVOT[2] * sideways
        )
        loads = np.linalg.solve(balances, weights)
        if not np.any(
            (np.hypot(front, sideways) < friction * loads[0]) & (np.hypot(rear, sideways) < friction * loads[1])
        ):
            return angle
    raise AssertionError


@pytest.mark.conformance
@pytest.mark.parametrize("share", [0.93, 1.07])
def test_its_brakes_hold_it_on_the_steepest_slope_that_the_grip_allows(build, share):
    rig = build(slope(share * steepest_hold(build(), 0.3), 0.3))
    idle(rig, 1500)
    before = true_pose(rig)
    idle(rig, 1000)
    moved = np.abs(true_pose(rig) - before).max()
    assert moved > 0.01 if share > 1 else moved < 1e-5


@pytest.mark.parametrize("share", [0.93, 1.07])
def test_it_climbs_the_steepest_slope_that_its_torque_allows(build, share):
    """Two wheels of 16 Nm and 0.05 m against the weight and 1.2% of rolling resistance, on a surface that grips."""
    weight = mass_of(build())[0] * G
    steepest = math.asin(2 * 16 / 0.05 / weight) - 0.012
    rows = drive(rig := build(slope(share * steepest, 2)), 2, vx=0.1)
    assert rows[-1, 4] == pytest.approx(-share * steepest, abs=0.002)
    assert rig.robots["base"].state.tau_J[[1, 3]] == pytest.approx(16 * min(share, 1), abs=0.3)
    speed = (rows[-1, 0] - rows[-26, 0]) / 0.5
    assert speed > 0.08 if share < 1 else speed < 0.001


@pytest.mark.parametrize(("friction", "slides"), [(0.1, True), (0.3, False)])
def test_the_floor_s_friction_limits_the_traction(build, friction, slides):
    rig = build(f"floor.friction = {friction}")
    rig.plant.push("base_link", (-180, 0, 0))
    idle(rig, 1000)
    assert (true_pose(rig)[0] < -0.05) == slides
    assert bool(rig.plant.chassis.tyres["used"][:2].min() > 0.999) == slides


@pytest.mark.conformance
@pytest.mark.parametrize("sensors", ["ideal", "real"])
def test_at_rest_it_neither_creeps_nor_jitters(build, sensors):
    rig = build(slope(math.radians(5), 0.7), sensors=sensors)
    idle(rig, 2000)
    poses = []
    for _ in range(400):
        idle(rig, 7)
        poses.append(true_pose(rig))
    assert poses[0][4] == pytest.approx(-math.radians(5), abs=0.001)
    assert np.ptp(poses, axis=0).max() < (1e-6 if sensors == "ideal" else 5e-6)


COVER = (
    """furniture.cover = { shape = "cylinder", size = [0.2, 3], position = [0.8, 0, -0.188], rpy = [1.5708, 0, 0] }"""
)


@pytest.mark.conformance
@pytest.mark.parametrize(
    ("furniture", "height"),
    [(box("sill", 0.06, 0.005, 0.8), 0), (COVER, 0), (box("rug", 2, 0.004, 1.6), 0.004)],
    ids=["a 5 mm sill", "a 12 mm cable cover", "a 4 mm rug"],
)
def test_it_crosses_what_lies_on_a_floor(build, furniture, height):
    rig = build(furniture)
    rest = true_pose(rig)
    rows = drive(rig, 5.6, vx=0.3)
    assert rows[-1, [0, 2]] == pytest.approx([1.5, rest[2] + height], abs=0.04)
    assert rows[-1, 2] == pytest.approx(rest[2] + height, abs=1e-4)
    assert np.abs(np.diff(rows[:, :2], axis=0)).max() / 0.02 < 0.45
    assert np.abs(rows[:, 3:5]).max() > 0.005


def test_a_kerb_stops_it_with_the_force_of_its_momentum_and_then_of_its_wheels(build):
    """The hull is a spring of 5e5 N/m, so the peak is about v sqrt(k m). After it, the wheels push at their limits."""
    rig = build(box("kerb", 0.3, 0.08, 0.75))
    assert drive(rig, 2.5, vx=0.2)[-1, 0] == pytest.approx(0.2, abs=0.003)
    assert rig.plant.contact_log.peaks()[0].force == pytest.approx(0.2 * math.sqrt(5e5 * mass_of(rig)[0]), rel=0.25)
    pushing = abs(sum(contact.force[0] for contact in rig.plant.contact_log.now()))
    assert pushing == pytest.approx(16 / 0.05 + 0.7 * rig.plant.chassis.tyres[1].load, rel=0.1)


@pytest.mark.parametrize("share", [0.6, 1.5])
def test_braking_lifts_the_rear_when_the_inertial_force_leans_past_the_front_wheels(build, share):
    robot = LocalClient(rig := build("limits.base = { speed = 1.5, acceleration = 8 }", posture=REACHING), "base")
    _, (x, _, z) = mass_of(rig)
    braking, pitches = share * G * (FEET[[0, 2], 0].mean() - x) / z, []

    def twist(t):
        pitches.append(true_pose(rig)[4])
        return [min(0.5 * t, 0.6, max(0, 0.6 - braking * (t - 1.5))), 0, 0, 0, 0, 0]

    run(robot, Generator.CartesianVelocity, twist, 2.5, finish=False)
    nod = max(pitches) - pitches[0]
    assert nod > 0.02 if share > 1 else 1e-4 < nod < 0.002


def test_the_casters_trail_behind_any_heading(build):
    rig = build()
    drive(rig, 3.5, vx=-0.2, vy=0.2)
    for name in ("caster_front_left", "caster_rear_right"):
        assert rig.plant.data.joint(f"{name}_steering_joint").qpos == pytest.approx(0.75 * math.pi, abs=0.01)


def test_the_rocker_keeps_all_four_wheels_on_uneven_ground(build):
    rig = build('furniture.tile = { shape = "box", size = [0.2, 0.2, 0.012], position = [-0.3, 0.2, 0.006] }')
    assert rig.plant.data.joint("rocker_arm_joint").qpos == pytest.approx(0.012 / 0.4, abs=0.002)
    assert rig.plant.chassis.tyres["load"].min() > 150
    assert np.abs(rig.plant.chassis.twist()).max() < 1e-3


@pytest.mark.parametrize(("turned", "distance"), [(0, 0.0875), (math.pi / 2, 0.0875 - 0.0125 - 0.0031)])
def test_the_reported_run(build, turned, distance):
    """A real base was sent 0.05 m/s for 2 s, with ramps of 0.1 m/s^2, and was reported to have moved 0.0862 m.

    The command's integral over those 2 s is 0.0875 m. A base that must first steer by 90 degrees loses its first 0.5 s,
    and then takes 0.125 s to catch up.
    """
    robot = LocalClient(rig := build(), "base")
    heading = np.array([math.cos(turned), math.sin(turned), 0, 0, 0, 0])
    run(robot, Generator.CartesianVelocity, lambda t: min(0.1 * t, 0.05) * heading, 2, finish=False)
    assert true_pose(rig)[:2] @ heading[:2] == pytest.approx(distance, abs=0.0005)


def test_odometry_drifts_by_the_seed_s_errors_and_hardly_without_them(build):
    def drift(rig, seed):
        rig.reset(seed)
        true = drive(rig, 6, vx=0.4)[-1]
        return true[:2] - rig.robots["base"].state.O_T_EE[12:14]

    real = build(sensors="real")
    first, again, other = (drift(real, seed) for seed in (1, 1, 2))
    assert first.tolist() == again.tolist()
    assert 0.002 < np.linalg.norm(first - other) < 0.05
    assert np.linalg.norm(drift(build(), 1)) < 0.003


def test_an_arm_takes_the_base_s_tilt_and_acceleration_for_an_external_force(build):
    """Its controller knows only the mounting, so tau_ext is the torque that the unexpected gravity takes."""
    level, angle = build(), math.radians(5)
    arm = level.description.arms["left"]

    def torques(gravity):
        found = []
        for number in range(1, 8):
            joint, (mass, centre) = level.plant.pose(arm.link(number)), mass_of(level, arm.link(number))
            found.append(joint[:3, 2] @ np.cross(centre - joint[:3, 3], -mass * gravity))
        return np.array(found)

    def felt(rig):
        return rig.robots["left"].state.tau_ext_hat_filtered - level.robots["left"].state.tau_ext_hat_filtered

    tilted = build(slope(angle, 0.7))
    idle(tilted, 1500)
    expected = torques(transform(rpy=(0, angle, 0))[:3, :3] @ (0, 0, -G) + (0, 0, G))
    assert felt(tilted) == pytest.approx(expected, abs=0.1) and np.abs(expected).max() > 1
    speeding = build()
    run(
        LocalClient(speeding, "base"),
        Generator.CartesianVelocity,
        lambda t: [0.3 * t, 0, 0, 0, 0, 0],
        1.5,
        finish=False,
    )
    assert felt(speeding) == pytest.approx(torques(np.array([-0.3, 0, 0])), abs=0.1)
