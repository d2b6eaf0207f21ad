"""The Gymnasium environment, without cameras."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence

import franka_sim

# The checker would have every action from -1 to 1, and ours are in SI units.
pytestmark = pytest.mark.filterwarnings("ignore:.*symmetric and normalized")


def make(name="PickPlace", **arguments):
    return gymnasium.make(f"franka_sim.gym:FrankaSim/{name}-v0", **arguments).unwrapped


def run(env, action, steps):
    return [env.step(np.float32(action)) for _ in range(steps)][-1]


@pytest.mark.parametrize(
    ("name", "control"),
    [
        ("PickPlace", "joint_position"),
        ("Drawer", "ee_delta"),
        *(
            pytest.param(*each, marks=pytest.mark.slow)
            for each in (("Wipe", "torque"), ("PegInsertion", "ee_pose"), ("Fetch", "joint_delta"))
        ),
        *(pytest.param(name, "ee_delta", marks=pytest.mark.slow) for name in ("Handover", "Droid", "MobileDuoRobotiq")),
    ],
)
def test_it_passes_the_checker_and_repeats_bit_for_bit_after_any_episode(name, control):
    env = make(name, control=control, object_poses=True, sensors="real", latency=0.03)
    check_env(env, skip_render_check=True)

    def episode(seed):
        env.action_space.seed(seed)
        return [env.reset(seed=seed), *(env.step(env.action_space.sample()) for _ in range(6))]

    first, other, again = episode(1), episode(2), episode(1)
    assert data_equivalence(first, again, exact=True) and not data_equivalence(first, other)


def test_variations_are_for_every_episode_or_for_one_and_a_vector_env_keeps_them():
    arguments = {"sensors": "ideal", "time_limit": 0.05, "vary": {"payload": (0.5, 1), "real": True}}
    env = make(**arguments)
    for options, low, high in ((None, 0.5, 1), ({"vary": "payload=2"}, 2, 2), (None, 0.5, 1), ({"vary": {}}, 0, 0)):
        observation, info = env.reset(options=options)
        mass = info["varied"].get("payload", 0)
        assert low <= mass <= high and observation["arm.O_F_ext_hat_K"][2] == pytest.approx(9.81 * mass, abs=0.3)
    envs = gymnasium.make_vec("franka_sim.gym:FrankaSim/PickPlace-v0", 2, "sync", **arguments)
    first = envs.reset(seed=0)[1]["varied"]["payload"]
    later = [envs.step(np.float32([[*observation["arm.q"], 0.08]] * 2)) for _ in range(2)][-1][4]["varied"]["payload"]
    assert len({*first, *later}) == 4
    with pytest.raises(ValueError, match=r"vary\.jitter: .* needs a server"):
        make(vary="jitter=100")


def test_it_takes_a_dynamics_file_for_all_arms_or_by_role(tmp_path):
    (file := tmp_path / "arm.toml").write_text('version = 1\nrobot = "fr3"\ntorque_offset = [0, 0, 0, 0, 0, 0, 0.3]')
    for dynamics in (file, {"arm": file}):
        assert make(dynamics=dynamics).reset(seed=0)[0]["arm.tau_J"][6] == pytest.approx(0.3, abs=0.08)


def test_each_kind_of_action_takes_the_arm_where_it_says():
    start = make().reset(seed=0)[0]
    q, pose = start["arm.q"], start["arm.ee_pose"]
    for control, actions, key, goal in (
        ("joint_position", [[*q + 0.1, 0.03]], "arm.q", q + 0.1),
        ("joint_delta", [[*[0.01] * 7, 0.03]] * 10 + [[*[0] * 7, 0.03]], "arm.q", q + 0.1),
        (
            "ee_pose",
            [[0.45, 0.1, 0.3, 0, 2 * 0.48, 2 * 0.14, 0, 0.03]],
            "arm.ee_pose",
            [0.45, 0.1, 0.3, 0, 0.96, 0.28, 0],
        ),
        (
            "ee_delta",
            [[0.01, 0, -0.005, 0, 0, 0.02, 0.03]] * 10 + [[*[0] * 6, 0.03]],
            "arm.ee_pose",
            [pose[0] + 0.1, 0, pose[2] - 0.05, 0, np.cos(0.1), np.sin(0.1), 0],
        ),
    ):
        env = make(control=control)
        env.reset(seed=0)
        for action in actions:
            env.step(np.float32(action))
        observation = run(env, actions[-1], 40)[0]
        assert np.abs(observation[key]) == pytest.approx(np.abs(goal), abs=0.003), control
        assert observation["arm.gripper"] == pytest.approx([0.03, 0], abs=1e-3)


def test_the_base_and_the_lift_move_too():
    env = make("Fetch", control="joint_delta")
    start, _ = env.reset(seed=0)
    asked = {"base.vy": 0.1, env.action_names[-4]: start["lift"][0] + 0.05}
    observation = run(env, [asked.get(name, 0.08 * name.endswith("gripper")) for name in env.action_names], 40)[0]
    # Of the 0.2 m asked, it loses 0.5 s to steering and 0.125 s to speeding up.
    assert observation["base.odometry"][1] - start["base.odometry"][1] == pytest.approx(0.1375, abs=0.01)
    assert observation["lift"] - start["lift"] == pytest.approx(0.05, abs=0.002)


def test_a_rate_and_a_latency_are_kept_to_the_tick():
    def moved(latency, steps):
        env = make(control="joint_delta", hz=30, latency=latency, time_limit=0.2, sensors="ideal")
        start, _ = env.reset(seed=0)
        observation, _, terminated, truncated, info = run(env, [0.1, 0, 0, 0, 0, 0, 0, 0.08], steps)
        assert (terminated, truncated, info["time"]) == (False, steps == 6, pytest.approx(0.1 + steps / 30, abs=6e-4))
        return observation["arm.q"][0] - start["arm.q"][0]

    assert moved(0.1, 3) == pytest.approx(0, abs=1e-6) and moved(0.1, 6) == pytest.approx(moved(0, 3), rel=0.02)


def test_a_reflex_ends_the_episode_and_says_why_and_a_threshold_moves_it():
    for threshold, limit in ((None, "30 N"), (15, "15 N")):
        env = make(control="ee_pose", force_threshold=threshold)
        env.reset(seed=0)
        for height in (*[0.1] * 40, *np.linspace(0.1, 0, 100)):
            _, reward, terminated, _, info = env.step(np.float32([0.35, 0.05, height, 0, 1, 0, 0, 0.08]))
            if terminated:
                break
        assert (
            (reward, info["is_success"]) == (0, False) and limit in info["reflex"] and "touches table" in info["reflex"]
        )
        assert env.margins()["arm"][0]["share"] > 1 and "reflex" not in env.reset()[1]


def test_a_seed_gives_the_servers_layout_and_a_scene_file_its_reward(tmp_path):
    cube = franka_sim.Rig("pick-place", seed=4).scene()["objects"]["cube"]
    assert make(object_poses=True).reset(seed=4)[0]["pose.cube"][:3] == pytest.approx(cube["position"], abs=1e-6)
    assert not any(key.startswith("pose.") for key in make().observation_space)
    goals = (f"{{ near.arm = {{ position = [0.4, {y}, 0.4] }}, hold_s = 0.1 }}" for y in (0.1, -0.1))
    (path := tmp_path / "two.toml").write_text(f'version = 1\nrig = "single"\ntask.stages = [{", ".join(goals)}]')
    env = make("Scene", scene=path, control="ee_pose")
    env.reset(seed=0)
    steps = [env.step(np.float32([0.4, y, 0.4, 0, 1, 0, 0, 0.08])) for y in (0.1, -0.1) for _ in range(30)]
    assert [step[1] for step in steps if step[1]] == [0.5, 0.5] and steps[-1][2] and steps[-1][4]["is_success"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"control": "twist"}, "control: it must be"),
        ({"hertz": 5}, "hertz: there is no such key"),
        ({"latency": 0.0005}, "whole milliseconds"),
        ({"depth": True}, "need at least one"),
        ({"cameras": ["frnot"]}, "did you mean front"),
    ],
)
def test_a_bad_argument_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        make(**arguments)


def test_a_bad_action_is_refused():
    env = make()
    env.reset(seed=0)
    for action in ([0] * 7, [np.nan] * 8):
        with pytest.raises(ValueError, match="8 finite numbers: fr3_joint1"):
            env.step(action)
