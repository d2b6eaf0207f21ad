"""The IMU against finite differences of true poses and against gravity, and its errors."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from support.process import PHYSICS
from support.rigs import idle, scene_file

from franka_sim._util.rigid import rotation_of
from franka_sim.server.rig.controls import Controls
from franka_sim.server.rig.rig import SimulatedRig
from franka_sim.world.scene.loader import load_scene
from franka_sim.world.sensors.lidar import BEAMS, measure
from franka_sim.world.sensors.mounts import IMU, LIDARS
from franka_sim.world.sensors.scenery import Scenery

DT, SLOPE = 0.001, math.radians(5)
SCENE = f"""
furniture.sill = {{ shape = "box", size = [0.04, 0.2, 0.003], position = [0.38, 0.2, 0.0015] }}
furniture.ramp = {{ shape = "box", size = [2, 2, 0.02], position = [0, 5, 0.07], rpy = [0, {-SLOPE}, 0] }}
keyframes.uphill.base = [-0.3, 5, 0]
"""


def build(folder, sensors):
    return SimulatedRig(replace(load_scene(scene_file(folder, SCENE, "mobile-duo")), sensors=sensors, physics=PHYSICS))


@pytest.fixture(scope="module")
def ideal(tmp_path_factory):
    return build(tmp_path_factory.mktemp("ideal"), "ideal")


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    return build(tmp_path_factory.mktemp("real"), "real")


def felt(reading):
    return np.array(reading["angular_velocity"] + reading["linear_acceleration"])


@pytest.mark.conformance
def test_it_feels_the_derivatives_of_its_own_pose_over_a_sill(ideal):
    ideal.reset()
    controls = Controls(ideal)
    controls.set({"base.vx": 0.3, "base.wz": 0.1})
    poses, readings = [], []
    for _ in range(1500):
        ideal.tick()
        poses.append(ideal.plant.pose("base_link") @ IMU)
        readings.append(ideal.senses.imu())
    poses = np.array(poses)
    axes = poses[:, :3, :3]
    turns = [before.T @ after for before, after in itertools.pairwise(axes)]
    rates = np.array([(turn - turn.T)[(2, 0, 1), (1, 2, 0)] / 2 / DT for turn in turns])[1:]
    proper = np.einsum("ni,nij->nj", np.diff(poses[:, :3, 3], 2, axis=0) / DT**2 + (0, 0, 9.81), axes[2:])
    each_tick = np.hstack([rates, proper])
    expected = np.lib.stride_tricks.sliding_window_view(each_tick, 10, axis=0).mean(axis=2)
    read = np.array([*map(felt, readings[11:])])
    assert (np.ptp(read, axis=0) > (0.01, 0.01, 0.01, 0.2, 0.2, 0.2)).all()  # all six axes have something to show
    assert read[:, :3] == pytest.approx(expected[:, :3], abs=1e-6)
    assert read[:, 3:] == pytest.approx(expected[:, 3:], abs=2e-3)
    assert np.array([rotation_of(each["quaternion"]) for each in readings]) == pytest.approx(axes)


def test_on_a_ramp_it_feels_gravity_at_the_slope_and_the_rear_lidar_sees_the_floor(ideal):
    ideal.reset(keyframe="uphill")
    idle(ideal, 600)
    upside_down = [0, 0, 0, 9.81 * math.sin(SLOPE), 0, -9.81 * math.cos(SLOPE)]
    assert felt(ideal.senses.imu()) == pytest.approx(upside_down, abs=0.03)
    scenery, capture = Scenery(ideal.config), ideal.senses.for_lidars()
    scenery.show(capture.positions, capture.appearance)
    front, rear = (measure(scenery, name, capture.time, capture.seed) for name in LIDARS)
    height = (ideal.plant.pose("base_link") @ LIDARS["rear"])[2, 3]
    along_the_base = np.argmin(np.abs(BEAMS - math.pi / 4))
    assert rear[along_the_base] == pytest.approx(height / math.sin(SLOPE), rel=0.03)
    assert front[along_the_base] == math.inf


def errors(rig, seed, ticks):
    """What that seed adds to the reading at those ticks, for a base that stands as this one does."""
    imu = rig.senses._imu
    return np.array([felt(imu.read(tick, seed)) - felt(imu.read(tick, None)) for tick in ticks])


def test_its_noise_is_white_from_window_to_window_and_reading_faster_gains_nothing(real):
    each_tick = errors(real, 1, range(4000))
    apart = each_tick[::10]
    assert apart.std(axis=0) == pytest.approx([0.001] * 3 + [0.01] * 3, rel=0.15)
    assert np.abs(np.corrcoef(np.hstack([apart[1:], apart[:-1]]).T) - np.eye(12)).max() < 0.2
    over_100_ms = each_tick.reshape(-1, 100, 6).mean(axis=1).std(axis=0) / apart.std(axis=0)
    assert over_100_ms.mean() == pytest.approx(10**-0.5, rel=0.2)


def test_its_bias_differs_by_seed_and_wanders(real):
    biases = np.array([errors(real, seed, range(0, 1000, 10)).mean(axis=0) for seed in range(20)]).reshape(-1, 2, 3)
    assert biases.std(axis=(0, 2)) == pytest.approx([0.00023, 0.02], rel=0.25)  # with what is left of the noise
    means = np.array([errors(real, 1, range(at, at + 4000, 10)).mean(axis=0) for at in range(0, 400_000, 50_000)])
    assert means[:, 3:].std(axis=0).mean() == pytest.approx(0.001, rel=0.4)


def test_its_orientation_follows_from_its_own_biased_readings(real):
    drifts = []
    for seed in range(3):
        bias = errors(real, seed, range(0, 60_000, 50)).mean(axis=0)
        true, believed = (rotation_of(real.senses._imu.read(60_000, each)["quaternion"]) for each in (None, seed))
        gravity = true[2] * 9.81 + bias[3:]
        assert believed[2] == pytest.approx(gravity / np.linalg.norm(gravity), abs=3e-4)
        error = believed @ true.T
        drifts.append((math.atan2(error[1, 0], error[0, 0]), 60 * bias[:3] @ true[2]))
    heading, integrated = np.transpose(drifts)
    assert np.abs(heading).max() > 0.01 and heading == pytest.approx(integrated, abs=0.004)


def test_a_seed_and_a_time_give_one_reading_after_any_reads_resets_and_snapshots(real):
    real.reset(5)
    real.plant.push("base_link", [100, 0, 0])
    idle(real, 7)
    first, restore = real.senses.imu(), real.snapshot()
    real.reset(6)
    idle(real, 7)
    assert real.senses.imu() != first
    restore()
    assert real.senses.imu() == first
    real.reset(5)
    real.plant.push("base_link", [100, 0, 0])
    for _ in range(7):
        real.senses.imu()
        real.tick()
    real.reset_objects(9)  # the robot's own errors stay
    assert real.senses.imu() == first


def test_it_reads_the_same_while_the_rig_dozes(ideal):
    ideal.reset()
    idle(ideal, 600)
    awake = felt(ideal.senses.imu())
    for _ in range(40):
        ideal.doze()
    assert felt(ideal.senses.imu()) == pytest.approx(awake, abs=1e-3)
    assert ideal.senses.for_lidars().positions == ideal.plant.positions.tolist()
