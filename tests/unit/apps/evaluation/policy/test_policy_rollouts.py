"""How a policy's chunks are run and scored, and what its mapping may say, with a server that is a function."""

import numpy as np
import pytest
from support.process import DATA, needs_data

from franka_sim._util.errors import SetupError
from franka_sim._util.rigid import transform
from franka_sim.apps.evaluation.episode import Job, Trial
from franka_sim.apps.evaluation.policy.address import parse_address
from franka_sim.apps.evaluation.policy.mapping import read_mapping
from franka_sim.apps.evaluation.policy.remote import Remote
from franka_sim.apps.evaluation.policy.rollout import Rollouts
from franka_sim.apps.evaluation.policy.settings import Policy
from franka_sim.apps.learning.env import FrankaEnv
from franka_sim.cli.main import main
from franka_sim.cli.server.options import parse_options

BLIND = 'observation = { q = "arm.q", grip = "arm.gripper_closed" }\n'
ADDRESS = parse_address("openpi://127.0.0.1")


class Scripted(Remote):
    def __init__(self, rows):
        super().__init__(ADDRESS, 1)
        self.rows = rows
        self.seen = []

    def wanted(self, keys):
        return {key: [0] for key in keys}

    def infer(self, observation, prompt, widths, rows):
        self.seen.append({key[-1]: values[0] for key, values in observation.items()})
        return self._chunks({"actions": self.rows}, widths, rows)

    def close(self):
        pass


@pytest.fixture
def roll(tmp_path, monkeypatch):
    def run(rows, mapping, flags=("--scene", "droid"), prompt=None, latency=0, timeout=120, **job):
        (path := tmp_path / "mapping.toml").write_text(f"version = 1\n{mapping}")
        monkeypatch.setattr(Rollouts, "_connect", lambda _: remote)
        remote = Scripted(rows)
        policy = Policy(ADDRESS, parse_options(flags, {}).rig, read_mapping("openpi", path), path.name, prompt, latency)
        return Rollouts(Job([], [], timeout, ".", records=False, **job), policy).run(Trial(3)).episode, remote.seen

    return run


def test_eight_rows_are_run_clipped_with_the_gripper_rounded_just_as_the_environment_would(roll):
    rows = np.random.default_rng(0).uniform(-0.3, 0.3, (10, 8))
    rows[:, 7] = [0.51] * 6 + [0.5] * 4
    rows[2, 0] = 1e300
    episode, seen = roll(rows.tolist(), BLIND + "steps = 17")
    env = FrankaEnv(scene="droid", control="droid")
    env.reset(seed=3)
    for step in range(16):
        expected, *_ = env.step([*rows[step % 8, :7].clip(-1, 1), rows[step % 8, 7] > 0.5])
    assert len(seen) == 3 and np.array_equal(seen[2]["q"].astype(np.float32), expected["arm.q"])
    assert seen[2]["grip"] == pytest.approx(1 - expected["arm.gripper"][0] / 0.085, abs=1e-6) and seen[2]["grip"] > 0.2
    assert (episode.outcome, episode.robot_s) == ("failure", 1.133) and "block" in episode.reason


@pytest.mark.parametrize(("latency", "seconds"), [(0, 1.067), (50, 1.067), (200, 1.334)])
def test_a_step_that_infers_lasts_a_period_or_the_latency(roll, latency, seconds):
    episode, seen = roll([[0.5] + [0] * 7] * 8, BLIND + "steps = 16", latency=latency)
    assert episode.robot_s == seconds
    assert 0.1 < seen[1]["q"][0] - seen[0]["q"][0] < 0.25


def test_the_limits_in_robot_time(roll):
    episode, _ = roll([[0] * 8] * 8, BLIND, robot_time=100)
    assert (episode.outcome, episode.robot_s) == ("timeout", 0.1) and "0.1 s of robot time have" in episode.reason
    episode, _ = roll([[0] * 8] * 8, BLIND, timeout=0.2)
    assert (episode.outcome, episode.reason) == ("timeout", "the policy was still running after 0.2 s of robot time")


def test_a_stop_of_droids_controller_ends_the_run_unless_reflexes_are_allowed(roll, tmp_path):
    (scene := tmp_path / "bold.toml").write_text(
        'version = 1\nextends = "droid"\nthresholds = {torque = 99, force = 500}'
    )
    flags = ("--scene", str(scene))
    mapping = (
        BLIND + 'steps = 45\ncontrol = "joint_impedance"\naction = { actions = "arm" }\ngains.Kqd = [1,1,1,1,1,1,1]'
    )
    rows = [[2.7, -0.6, 0, -2.5, 0, 1.9, 0]] * 8
    stopped, _ = roll(rows, mapping, flags)
    assert stopped.reason.startswith("a reflex stopped arm: DROID's controller has stopped") and stopped.robot_s < 1
    allowed, _ = roll(rows, mapping, flags, allow_reflexes=True)
    assert allowed.robot_s == 3 and allowed.reflexes[0] == stopped.reflexes[0] and "block" in allowed.reason


def test_a_prompt_is_sent_or_refused_and_a_scene_with_no_task_needs_one(roll):
    mapping = 'steps = 1\nobservation.text = "prompt"'
    episode, seen = roll([[0] * 8] * 8, mapping, ("--scene", "droid-station"), "Wave.")
    assert (episode.outcome, seen) == ("success", [{"text": "Wave."}])
    with pytest.raises(SetupError, match="give --prompt"):
        roll([], mapping, ("--scene", "droid-station"))
    with pytest.raises(SetupError, match="--prompt would not be sent"):
        roll([], BLIND, prompt="Wave.")


@needs_data("real_droid")
def test_poses_are_the_flanges_as_in_a_real_episode(roll):
    real = np.load(DATA / "real_droid/episode_0.npz")
    q, pose = (real[f"observation.state.{name}_position"][0] for name in ("joint", "cartesian"))
    flags = ("--scene", "droid", "--sensors", "ideal", "--initial-q", ",".join(map(str, q)))
    mapping = 'steps = 1\nobservation = { pose = "arm.cartesian_position", eef = ["arm.eef_9d", 7] }'
    _, (seen,) = roll([[0] * 8] * 8, mapping, flags)
    assert seen["pose"] == pytest.approx(pose, abs=2e-3)
    x, y, z = transform(rpy=pose[3:])[:2, :3].T
    assert seen["eef"] == pytest.approx([*pose[:3], *np.transpose([-y, z, -x]).flat, 7], abs=2e-3)


@pytest.mark.parametrize(
    ("mapping", "words"),
    [
        ("horizen = 3", "horizen: there is no such key; did you mean horizon"),
        ("steps = 0", "steps: it must be greater"),
        ("observation = {}", "observation: "),
        ("observation.a.b = true", "observation.a.b: it must be a name"),
        ("observation.a = [nan]", "observation"),
        ('observation.a = "camera.wirst"', "did you mean camera.wrist"),
        ('observation.a = ["arm.q", "camera.wrist"]', "camera.wrist cannot be joined"),
        ('action.a = ["left"]', "action.a: 'left' is unknown"),
        ('action.a = ["arm", "arm.gripper_closed", "arm.gripper"]', "arm.gripper is commanded twice"),
        ('action.a = "arm.gripper"', "without its arm"),
        ('control = "torque"\ngains.Kx = [1, 1, 1, 1, 1, 1]', "gains: they act only if"),
    ],
)
def test_a_bad_mapping_is_refused_with_its_file_and_key(roll, mapping, words):
    with pytest.raises(SetupError, match=f"mapping.toml: .*{words}"):
        roll([], mapping)


@pytest.mark.parametrize(
    "entry", ['a = "arm.q"', 'video.a = "arm.q"', 'state.a = "camera.wrist"', 'state.a = "prompt"']
)
def test_groot_takes_each_kind_in_its_own_table(entry, tmp_path):
    (path := tmp_path / "mapping.toml").write_text(f"version = 1\nobservation.{entry}")
    with pytest.raises(SetupError, match="GR00T takes only cameras in"):
        read_mapping("groot", path)


@pytest.mark.parametrize(
    "sent", ["text", [[1], [1, 2]], {b"nd": True, b"type": "|O", b"shape": [1], b"data": b"x" * 8}]
)
def test_what_is_no_array_of_numbers_is_refused_and_never_unpickled(sent):
    with pytest.raises(SetupError, match="`actions` that is not an array of numbers"):
        Scripted(sent).infer({}, "", {("actions",): 8}, 8)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("", "give the program to run after --, or a server with --policy"),
        ("--latency 0 -- true", "--latency needs --policy"),
        ("--policy openpi://me:hunter22@127.0.0.1", "A key goes in OPENPI_API_KEY"),
        ("--policy groot://127.0.0.1:70000", "must be openpi://HOST:PORT or groot://HOST:PORT"),
        ("--policy groot://127.0.0.1 -- true", "not both"),
        ("--policy groot://127.0.0.1 --real-time", "leave out --real-time"),
        ("--policy groot://127.0.0.1 --server-args=--web", "only flags of the rig"),
        ("--policy groot://127.0.0.1 --mapping none.toml", "cannot read none.toml"),
    ],
)
def test_bad_flags_are_refused_before_anything_is_written(flags, words, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["eval", "--scene", "droid", "--seeds", "0", *flags.split()]) == 2
    said = capsys.readouterr().err
    assert words in said and "hunter22" not in said and not list(tmp_path.iterdir())
