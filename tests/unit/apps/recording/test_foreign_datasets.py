"""The replay of other programs' LeRobot datasets, in the layouts that public ones have."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.process import DATA

from franka_sim._util.schema import Invalid
from franka_sim.apps.recording.datasets.actions import read_actions
from franka_sim.world.scene.describe import describe
from franka_sim.world.scene.loader import load_scene

Q = np.array([0, -0.785, 0, -2.356, 0, 1.571, 0.785]) + np.linspace(0, 0.3, 4)[:, None]
OPENING = np.array([[1], [1], [0.5], [0]])
ACTIONS = np.hstack([Q, 0.08 * OPENING])
DROID = sorted((DATA / "real_droid").glob("*.npz"))
NO_DATA = pytest.param(DATA, marks=pytest.mark.skip(reason=f"{DATA} has no real_droid"))


@pytest.fixture(scope="module")
def arms():
    scenes = {"single": "single", "duo": "handover", "droid": "droid"}
    return {name: describe(load_scene(scene)).arms for name, scene in scenes.items()}


def write(root, features, version=3, fps=15.0):
    """`features` has each one's names and values. They are episode 1, after one of zeros."""
    info = {"codebase_version": f"v{version}.0", "total_episodes": 2, "fps": fps, "features": {}}
    tables = []
    for episode in range(2):
        columns = {}
        for key, (names, values) in features.items():
            info["features"][key] = {"dtype": "float32", "shape": [values.shape[1]], "names": names}
            columns[key] = (episode * (values if values.shape[1] > 1 else values[:, 0])).tolist()
        tables.append(pa.table(columns | {"episode_index": [episode] * len(values), "frame_index": range(len(values))}))
    for folder in ("meta", "data/chunk-000"):
        (root / folder).mkdir(parents=True)
    (root / "meta/info.json").write_text(json.dumps(info))
    for episode, table in enumerate(tables if version == 2 else [pa.concat_tables(tables)]):
        pq.write_table(
            table, root / "data/chunk-000" / (f"episode_{episode:06d}.parquet" if version == 2 else "file-000.parquet")
        )


def replayed(root, arms, role="arm"):
    arm = arms[role]
    names = [*(joint.name for joint in arm.joints[:7]), arm.tool.column]
    return np.array([[frame[name] for name in names] for frame in read_actions(root, 1, arms)[1]])


def named(pattern, first=1, gripper="gripper"):
    return [*(pattern.format(number) for number in range(first, first + 7)), gripper]


@pytest.mark.parametrize("key", ["action", "actions"])
@pytest.mark.parametrize(
    "names",
    [
        named("joint{}"),
        named("fr3_joint{}"),
        named("panda_joint{}", gripper="gripper_width"),
        named("joint_{}.pos", gripper="gripper.pos"),
        named("Joint {}", gripper="Gripper"),
        named("q{}", 0),
        {"axes": named("joint_{}", 0)},
        {"motors": named("motor_{}", 0, "motor_7")},
        [named("j{}")],
        dict(zip(named("joint{}"), range(8), strict=True)),
        ["actions"],
        None,
    ],
    ids=str,
)
def test_joints_are_found_by_any_usual_names_and_nothing_is_written(tmp_path, arms, key, names):
    write(tmp_path, {key: (names, ACTIONS)}, 2 if key == "actions" else 3)
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    assert replayed(tmp_path, arms["single"]) == pytest.approx(ACTIONS)
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")} == before


def test_names_count_and_not_places(tmp_path, arms):
    write(tmp_path, {"action": (named("joint{}")[::-1], ACTIONS[:, ::-1])}, fps=29.97)
    assert replayed(tmp_path, arms["single"]) == pytest.approx(ACTIONS) and read_actions(tmp_path, 1)[0] == 29.97


@pytest.mark.parametrize(
    ("name", "values", "opening"),
    [
        ("gripper", OPENING, OPENING),
        ("gripper", 1 - OPENING, OPENING),
        ("gripper", 1 - 2 * OPENING, OPENING),
        ("gripper", 0 * OPENING, 1),
        ("gripper_open", 1 - OPENING, 1 - OPENING),
        ("is_gripper_closed", OPENING, 1 - OPENING),
        ("gripper_width", 80 * OPENING, OPENING),
        ("gripper_width", 0 * OPENING, 0),
        ("panda_finger_joint1", 0.04 * OPENING, OPENING),
    ],
)
def test_a_grippers_unit_follows_from_its_name_and_values(tmp_path, arms, name, values, opening):
    write(tmp_path, {"action": (named("joint{}", gripper=name), np.hstack([Q, values]))})
    assert replayed(tmp_path, arms["single"])[:, 7:] == pytest.approx(0.08 * opening)


def test_two_arms_are_told_apart_by_their_sides(tmp_path, arms):
    names = [f"{side}_{name}" for side in ("right", "left") for name in named("joint_{}")]
    write(tmp_path, {"action": (names, np.hstack([ACTIONS, ACTIONS[::-1]]))})
    assert replayed(tmp_path, arms["duo"], "right") == pytest.approx(ACTIONS)
    assert replayed(tmp_path, arms["duo"], "left") == pytest.approx(ACTIONS[::-1])
    with pytest.raises(Invalid, match="of several arms"):
        replayed(tmp_path, arms["single"])


def test_one_arms_actions_go_to_the_one_that_is_chosen(tmp_path, arms):
    write(tmp_path, {"action": (named("joint{}"), ACTIONS)})
    assert replayed(tmp_path, {"left": arms["duo"]["left"]}, "left") == pytest.approx(ACTIONS)
    with pytest.raises(Invalid, match="of one arm, and 2 are to follow"):
        replayed(tmp_path, arms["duo"], "left")


@pytest.mark.parametrize("source", [None, *(DROID or [NO_DATA])], ids=lambda path: path.stem if path else "made-up")
@pytest.mark.parametrize("converter", ["lerobot", "openpi"])
def test_droid_as_both_converters_write_it(tmp_path, arms, converter, source):
    measured, targets, closing = Q - 0.1, Q[[1, 2, 3, 3]], OPENING * 1.0
    velocities = np.full_like(Q, 0.5)
    if source:
        run = np.load(source)
        measured, targets = run["observation.state.joint_position"], run["action.joint_position"]
        velocities, closing = run["action.joint_velocity"], run["action.gripper_position"].reshape(-1, 1)
    axes = {"axes": named("joint_{}", 0)[:7]}
    layouts = {
        "lerobot": {
            "action.joint_velocity": (axes, velocities),
            "action.cartesian_velocity": (None, velocities[:, :6]),
            "action.gripper_position": ({"axes": ["gripper"]}, closing),
            "action.joint_position": (axes, targets),
        },
        "openpi": {
            "actions": (["actions"], np.hstack([velocities, closing])),
            "joint_position": (["joint_position"], measured),
            "gripper_position": (["gripper_position"], closing),
        },
    }
    write(tmp_path, layouts[converter])
    found = replayed(tmp_path, arms["droid"])
    # openpi's layout lacks the reading that the controller used. The frame's own would be off by 7 to 27 mrad.
    assert np.sqrt(np.mean((found[:, :7] - targets) ** 2)) < (4e-3 if source and converter == "openpi" else 1e-9)
    assert found[:, 7:] == pytest.approx(arms["droid"]["arm"].tool.open * (1 - closing))


POSE = np.tile([0.4, 0, 0.3, -0.92, 0, 0.3919, 0, 1], (4, 1))


@pytest.mark.parametrize(
    ("key", "names", "values", "cause"),
    [
        ("actions", ["actions"], Q - Q[0], "may be velocities, deltas or poses"),
        ("action", named("joint{}"), ACTIONS - ACTIONS[0], "may be velocities"),
        ("action", named("joint{}"), np.degrees(ACTIONS), "may be degrees"),
        ("action", named("joint{}.vel"), ACTIONS, "no seven numbered joint angles.*joint1.vel"),
        ("action", ["x", "y", "z", "roll", "pitch", "yaw", "gripper"], Q, "no seven numbered joint angles.*action.x"),
        ("action", None, POSE, "could be a pose"),
        ("action", None, Q, "could be a pose"),
        ("action", named("joint{}"), np.hstack([Q, 255 * OPENING]), "gripper's unit is unknown"),
        ("command", None, Q, "no feature `action` or `actions`.*command"),
    ],
)
def test_what_is_not_joint_angles_is_refused_with_its_cause(tmp_path, arms, key, names, values, cause):
    write(tmp_path, {key: (names, values)})
    with pytest.raises(Invalid, match=f"cannot be replayed: .*{cause}"):
        replayed(tmp_path, arms["single"])


def test_a_clone_without_its_large_files_says_so(tmp_path):
    write(tmp_path, {"action": (None, ACTIONS)})
    (tmp_path / "data/chunk-000/file-000.parquet").write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(Invalid, match="git lfs pull"):
        read_actions(tmp_path, 1)
