"""The DROID station and its tasks, with the scene keys that they need: `extends`, `robotiq` and `thresholds`."""

import itertools
from dataclasses import replace

import mujoco
import numpy as np
import pytest

from franka_sim import Rig
from franka_sim._util.errors import SetupError
from franka_sim._util.rigid import transform
from franka_sim.apps.learning.env import FrankaEnv
from franka_sim.world.scene.describe import describe
from franka_sim.world.scene.export import export_rig, import_rig
from franka_sim.world.scene.loader import load_scene
from franka_sim.world.sensors.mounts import built_in_cameras

TASKS = ["droid", "droid-can", "droid-marker", "droid-stack"]


@pytest.fixture(scope="module")
def station():
    return Rig("droid-station")


@pytest.fixture
def load(tmp_path):
    def load(text):
        (path := tmp_path / "scene.toml").write_text(f"version = 1\n{text}")
        return load_scene(path)

    return load


def pose(state, name):
    return np.reshape(state[name], (4, 4)).T


def test_the_gripper_is_square_with_joint_7_at_zero(station):
    station.reset()
    state = station.read("arm")
    assert state["q"][6] == pytest.approx(0, abs=1e-3)
    assert pose(state, "O_T_EE")[:3, :3] == pytest.approx(np.diag([1, -1, -1]), abs=5e-3)
    data = station._rig.plant.data
    left, right = (data.body(f"fr3_robotiq_85_{side}_finger_tip_link").xpos for side in ("left", "right"))
    assert np.abs(left - right) == pytest.approx([0, 0.135, 0], abs=2e-3)


def test_the_built_in_wrist_camera_turns_with_the_gripper(load):
    def camera_in_hand(turn):
        config = load(f'rig = "single"\ntool = "robotiq-2f85"\nrobotiq.turn = {turn}')
        description = describe(config)
        camera = built_in_cameras(description, config.preset)["wrist"]
        return np.linalg.inv(description.arms["arm"].F_T_NE) @ camera.pose

    assert camera_in_hand(2.5) == pytest.approx(camera_in_hand(0), abs=1e-6)


def test_the_gripper_is_activated_after_a_reset_but_not_after_losing_power(station):
    gripper = station._rig.tools["arm"]
    ready = bytes((0xF9, 0, 0))  # at rest, gSTA 3, gGTO and gACT; no fault
    assert gripper.status()[:3] == ready
    station.tool_power("arm", False)
    station.tool_power("arm", True)
    assert gripper.status()[0] == 0
    station.tool_power("arm", False)
    station.reset()
    assert gripper.status()[:3] == ready
    gripper.write(0, bytes((0x09, 0, 0, 255, 255, 0)))
    station.tick(ticks=800)
    assert gripper.width < 0.002


def test_the_thresholds_hold_from_each_reset_until_a_program_sets_its_own():
    with FrankaEnv(scene="droid-station", force_threshold=60) as env:
        arm = env._rig.robots["arm"]
        assert (arm.data.thresholds == 40).all()
        env.reset(seed=0)
        assert (arm.data.thresholds == [40] * 7 + [60] * 6).all()
        env._rig.reset()
        assert (arm.data.thresholds == 40).all()


@pytest.mark.parametrize("name", TASKS)
def test_the_wrist_camera_sees_each_prop_at_the_ends_of_its_ranges(name):
    rig = Rig(name)
    scene, plant, state = rig._rig.config.scene, rig._rig.plant, rig.read("arm")
    camera = scene.cameras["wrist"]
    flange = pose(state, "O_T_EE") @ np.linalg.inv(pose(state, "F_T_EE"))
    eye = flange @ transform(camera.position, camera.rpy)
    props = scene.furniture | scene.objects
    hit = np.zeros(1, np.int32)
    for prop in props.keys() - {"table"}:
        for x, y in itertools.product(scene.randomize[prop].x, scene.randomize[prop].y):
            ray = np.add(props[prop].position, (x, y, 0)) - eye[:3, 3]
            right, down, ahead = ray @ eye[:3, :3]
            assert abs(right) / ahead < 0.9 * camera.cx / camera.fx and abs(down) / ahead < 0.9 * camera.cy / camera.fy
            mujoco.mj_ray(plant.model, plant.data, eye[:3, 3].copy(), ray, None, 1, -1, hit)
            assert not plant.model.body(plant.model.geom_bodyid[hit[0]]).name.startswith("fr3"), (prop, x, y)


def test_a_scene_extends_a_built_in_one_key_by_key_but_replaces_its_task(load):
    config = load('extends = "droid-can"\nobjects.can.mass = 0.4\ntask.place.can = "table"')
    base = load_scene("droid-can").scene
    assert config.scene.objects == base.objects | {"can": replace(base.objects["can"], mass=0.4)}
    assert (config.scene.cameras, config.scene.task) == (base.cameras, {"place": {"can": "table"}})
    assert import_rig(export_rig(config)).scene == config.scene


def test_another_tool_can_take_the_stations_place(load):
    assert describe(load('extends = "droid"\ntool = "hand"')).arms["arm"].tool_turn == 0


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ('extends = "mine.toml"', "extends.*droid-station"),
        ("extends = 3", "extends.*droid-station"),
        ('extends = "droid"\nobjects = 3', "objects"),
        ('rig = "single"\nrobotiq.activated = true', "robotiq: no arm has a 2F-85"),
        ('extends = "droid"\nrobotiq.turn = 45', "robotiq.turn"),
        ('extends = "droid"\nthresholds.force = 0', "thresholds.force"),
    ],
)
def test_a_bad_key_is_named(load, text, problem):
    with pytest.raises(SetupError, match=problem):
        load(text)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "thing", "goal", "grip", "drop"),
    [("droid-can", "can", "bowl", 0.02, 0.07), ("droid-stack", "red", "green", 0.008, 0.058)],
)
def test_droids_soft_controller_and_weak_grip_solve_a_task(name, thing, goal, grip, drop):
    with FrankaEnv(scene=name, control="droid", object_poses=True) as env:
        seen, _ = env.reset(seed=1)
        start, end = seen[f"pose.{thing}"][:3], seen[f"pose.{goal}"][:3]
        w, _, _, z = seen[f"pose.{thing}"][3:]
        yaw = 2 * np.arctan2(z, w)
        down = np.array([0, np.cos(yaw / 2), np.sin(yaw / 2), 0])
        moves = [(start, 0.12, 0), (start, grip, 0), (start, grip, 1), (start, 0.14, 1)]
        moves += [(end, 0.17, 1), (end, drop, 1), (end, drop, 0), (end, 0.17, 0)]
        bias = np.zeros(3)  # it makes up for the joints' friction and the sensors' offsets
        for (point, height, closed), _ in itertools.product(moves, range(40)):
            turn = np.zeros(3)
            now = seen["arm.ee_pose"].astype(float)
            mujoco.mju_subQuat(turn, down, now[3:])
            mujoco.mju_rotVecQuat(turn, turn.copy(), now[3:])
            shift = np.add(point, (0, 0, height)) - now[:3]
            bias += 0.1 * shift * (np.linalg.norm(shift) < 0.02)
            shift *= min(1, (0.08 if height > 0.1 else 0.03) / np.linalg.norm(shift))
            frames = env._rig.robots["arm"].data.measured.frames[:7]
            jacobian = np.transpose([[*np.cross(each[8:11], now[:3] - each[12:15]), *each[8:11]] for each in frames])
            lead = np.linalg.pinv(jacobian) @ np.r_[shift + bias, turn]
            seen, _, done, _, info = env.step([*np.clip(lead / 0.2, -1, 1), closed])
            if done:
                break
        assert info["is_success"], info
