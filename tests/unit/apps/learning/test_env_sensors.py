"""An environment's lidars and IMU, which need no OpenGL."""

import subprocess
import sys

import gymnasium
import numpy as np
import pyarrow.parquet as pq
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from support.rigs import scene_file

pytestmark = pytest.mark.filterwarnings("ignore:.*symmetric and normalized")
NAME = "franka_sim.gym:FrankaSim/Fetch-v0"
SENSORS = {"control": "joint_delta", "lidars": ["front", "rear"], "imu": True}
KEYS = ["lidar.front", "lidar.rear", "imu"]


def ahead(env):
    action = np.zeros(env.action_space.shape, np.float32)
    action[..., -3] = 0.3
    return action


def test_they_pass_the_checker_follow_the_base_and_are_recorded_as_observed(tmp_path):
    wall = 'furniture.wall = { shape = "box", size = [0.2, 4, 2], position = [2, 0, 1] }'
    settings = SENSORS | {"scene": str(scene_file(tmp_path, wall, "mobile-duo"))}
    with gymnasium.make(NAME, **settings).unwrapped as env:
        check_env(env, skip_render_check=True)
        plain = [env.reset(seed=1)[0], *(env.step(ahead(env))[0] for _ in range(14))]
    with gymnasium.make(NAME, **settings, record="d", dataset_dir=str(tmp_path)) as env:
        seen = [env.reset(seed=1)[0], *(env.step(ahead(env))[0] for _ in range(14))]
    assert data_equivalence(seen, plain, exact=True)
    first, last = (each["lidar.front"] for each in (seen[0], seen[-1]))
    nearer = np.mean((first - last)[1060:1100])  # the beams that point ahead
    assert first.max() == 40 and 0.04 < nearer == pytest.approx(seen[-1]["base.odometry"][0], abs=0.008)
    assert np.mean([each["imu"][7:] for each in seen[4:]], axis=0) == pytest.approx([0.25, 0, -9.81], abs=0.06)
    table = pq.read_table(next(tmp_path.glob("d/data/*/*.parquet")))
    for key in KEYS:
        assert np.array_equal(table[f"observation.{key}"].to_pylist(), [each[key] for each in seen[:-1]])


@pytest.mark.slow
def test_both_vector_environments_give_the_same_readings_without_opengl(monkeypatch):
    program = f"""
import gymnasium, numpy as np
found = []
for mode in ("sync", "async"):
    envs = gymnasium.make_vec({NAME!r}, 2, mode, **{SENSORS!r})
    envs.reset(seed=0)
    found.append(envs.step(np.zeros(envs.action_space.shape, np.float32))[0])
    assert found[-1] in envs.observation_space
    envs.close()
for key in {KEYS!r}:
    assert np.array_equal(found[0][key], found[1][key]) and not np.array_equal(*found[0][key])
"""
    monkeypatch.setenv("MUJOCO_GL", "disable")
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"lidars": ["front"]}, "lidars: only the mobile rig"),
        ({"imu": True}, "imu: only the mobile rig"),
        ({"scene": "mobile-duo", "lidars": ["top"]}, "valid: front, rear"),
        ({"camera_delay": 2}, "camera_delay: it must be less"),
        ({"camera_jitter": 0.04}, "camera_jitter: it must not exceed"),
        ({"camera_delay": 0.1, "sensors": "ideal"}, "ideal sensors have none"),
    ],
)
def test_bad_choices_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        gymnasium.make("franka_sim.gym:FrankaSim/PickPlace-v0", **arguments)
