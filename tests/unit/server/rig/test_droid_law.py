"""DROID's controller, against its equation in NumPy, statics, and real episodes."""

import mujoco
import numpy as np
import pytest
from droid_episodes import score
from support.process import DATA

from franka_sim import ReflexError, Rig
from franka_sim.api.control import Gains
from franka_sim.apps.learning.env import FrankaEnv
from franka_sim.robot.fci.enums import RobotMode
from franka_sim.server.rig.drivers.owners import TELEOP
from franka_sim.server.rig.episode_sampler import vectors
from franka_sim.server.rig.rig import SimulatedRig
from franka_sim.world.scene.loader import load_scene

OPEN = 0.085


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    path = tmp_path_factory.mktemp("droid") / "raised.toml"
    path.write_text('version = 1\nrig = "cell"\narms.arm = { tool = "robotiq-2f85", position = [0, 0, 2] }')
    return Rig(path, sensors="ideal"), path


@pytest.fixture
def rig(built):
    built[0].set_gains("arm")
    built[0].set_collision_behavior("arm", 40, 40, 40, 40)
    built[0].reset()
    return built[0]


def q_of(rig):
    return np.array(rig.read("arm")["q"])


def flange_jacobian(rig):
    """From the joints' frames, which is not how the kernel gets it."""
    state = rig.read("arm")
    flange = (np.reshape(state["O_T_EE"], (4, 4)).T @ np.linalg.inv(np.reshape(state["F_T_EE"], (4, 4)).T))[:3, 3]
    frames = rig._rig.robots["arm"].data.measured.frames[:7]
    return np.transpose([[*np.cross(frame[8:11], flange - frame[12:15]), *frame[8:11]] for frame in frames])


def coriolis(rig, state):
    """By MuJoCo's Newton-Euler method."""
    model = rig._rig.plant.model
    joints = [model.joint(joint.name) for joint in rig._rig.description.arms["arm"].joints[:7]]
    dofs = [joint.dofadr[0] for joint in joints]
    data = mujoco.MjData(model)
    data.qpos[[joint.qposadr[0] for joint in joints]] = state["q"]
    mujoco.mj_forward(model, data)
    at_rest = data.qfrc_bias[dofs]
    data.qvel[dofs] = state["dq"]
    mujoco.mj_forward(model, data)
    return data.qfrc_bias[dofs] - at_rest


def test_each_torque_is_the_law_behind_the_filter_and_the_rate_limiter(rig):
    gains = Gains()
    target = q_of(rig) + np.array([0.05, -0.04, 0.06, 0.05, -0.08, 0.07, 0.1])
    rig.act("arm", "joint_impedance", [*target, OPEN])
    limited = 0
    for _ in range(300):
        before, J = rig.read("arm"), flange_jacobian(rig)
        rig.tick()
        tau = (np.diag(gains.Kq) + J.T @ np.diag(gains.Kx) @ J) @ (target - before["q"])
        tau -= (np.diag(gains.Kqd) + J.T @ np.diag(gains.Kxd) @ J) @ before["dq"]
        tau += coriolis(rig, before)
        change = (tau - before["tau_J_d"]) * 0.001 / (0.001 + 1 / (2 * np.pi * 100))
        limited += np.abs(change).max() > 1
        expected = before["tau_J_d"] + np.clip(change, -0.99, 0.99)
        assert rig.read("arm")["tau_J_d"] == pytest.approx(expected, abs=1e-3)
    assert limited > 3


@pytest.mark.parametrize("stiffness", [400, 1500])
def test_a_push_moves_it_by_the_set_stiffness(rig, stiffness):
    rig.set_gains("arm", Kx=[stiffness] * 3 + [15] * 3)
    start = q_of(rig)
    rig.act("arm", "joint_impedance", [*start, OPEN])
    rig.push("arm", force=(0, 25, 0), duration=3)
    rig.tick(ticks=2500)
    J = flange_jacobian(rig)
    K = np.diag(Gains().Kq) + J.T @ np.diag([stiffness] * 3 + [15] * 3) @ J
    pushed = rig._rig.robots["arm"].data.measured.J[:, 1] * 25
    assert (J @ (q_of(rig) - start))[1] == pytest.approx((J @ np.linalg.solve(K, pushed))[1], rel=0.25)  # friction


def test_a_droid_action_is_a_share_of_a_step_from_where_the_arm_is(rig):
    for _ in range(3):
        start = q_of(rig)
        rig.act("arm", "droid", [0.5, 0, 0, 0, 0, 0, -3, 0])
        rig.tick(ticks=67)
        assert vectors(rig._rig)[2][:7] == pytest.approx(start + np.array([0.1, 0, 0, 0, 0, 0, -0.2]))
        assert 0.005 < q_of(rig)[0] - start[0] < 0.05


def test_the_gripper_starts_late_and_closes_at_droids_speed(rig):
    def width():
        return rig._rig.tools["arm"].width

    rig.act("arm", "droid", [0] * 7 + [1])
    rig.tick(ticks=49)
    assert width() == pytest.approx(OPEN, abs=1e-4)
    rig.tick(ticks=201)
    before = width()
    rig.tick(ticks=200)
    assert (before - width()) / 0.2 == pytest.approx(0.096, rel=0.02)
    rig.act("arm", "droid", [0] * 8)
    rig.reset()
    rig.tick(ticks=100)
    assert not any(rig._rig.tools["arm"].command)  # the command that was on its way has gone with the reset


def test_a_far_pose_is_reached_without_a_reflex_by_one_step_of_lead(rig):
    pose = np.reshape(rig.read("arm")["O_T_EE"], (4, 4)).T
    goal = pose[:3, 3] + [0.2, 0.3, -0.2]
    rig.act("arm", "cartesian_impedance", [*goal, 0, 0, 0, 0, OPEN])
    fastest = 0
    for _ in range(60):
        rig.tick(ticks=67)
        fastest = max(fastest, np.linalg.norm((flange_jacobian(rig) @ rig.read("arm")["dq"])[:3]))
    assert rig.read("arm")["O_T_EE"][12:15] == pytest.approx(goal, abs=0.01)
    assert fastest < 0.075 * 400 / 37


def test_a_soft_limit_holds_a_gentle_policy_back_and_the_limit_itself_stops_a_firm_one(rig):
    def turn(share):
        for _ in range(120):
            rig.act("arm", "droid", [0, 0, 0, 0, 0, 0, share, 0])
            rig.tick(ticks=67)

    turn(0.5)
    assert q_of(rig)[6] == pytest.approx(2.7 + 0.1 * (10 + 15) / 50, abs=0.02)  # where the two springs balance
    rig.set_gains("arm", Kq=[40, 30, 50, 25, 35, 25, 60])
    with pytest.raises(ReflexError, match=r"joint 7 is at 2.900\d rad, and Polymetis allows -2.9 to 2.9"):
        turn(0.8)
    rig.tick(ticks=500)
    assert rig.read("arm")["robot_mode"] == RobotMode.Idle


def test_gains_that_ring_end_in_a_reflex(rig):
    rig.set_gains("arm", Kq=[5000] * 7, Kqd=[0] * 7, Kxd=[0] * 6)
    rig.act("arm", "joint_impedance", [*(q_of(rig) + 0.05), OPEN])
    with pytest.raises(ReflexError):
        rig.tick(ticks=3000)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda rig: rig.act("arm", "droid", [0] * 7), "8 finite numbers"),
        (lambda rig: rig.act("arm", "droid", "open"), "8 finite numbers"),
        (lambda rig: rig.act("arm", "impedance", [0] * 8), "joint_impedance"),
        (lambda rig: rig.act("left", "droid", [0] * 8), "valid: arm"),
        (lambda rig: rig.set_gains("arm", Kq=[1] * 6), "at least 7"),
        (lambda rig: rig.set_gains("arm", Kp=[1] * 7), "Kq, Kqd, Kx, Kxd"),
        (lambda rig: FrankaEnv(gains={"Kq": [1] * 7}), "only if control is joint_impedance"),
    ],
)
def test_bad_arguments_say_what_is_right(rig, call, words):
    with pytest.raises(ValueError, match=words):
        call(rig)


def test_an_environment_takes_gains_and_droids_rate(built):
    moved = []
    for gains in (None, {"Kq": [10] * 7, "Kx": [0] * 6}):
        with FrankaEnv(scene=str(built[1]), control="droid", gains=gains) as env:
            first, info = env.reset(seed=0)
            for _ in range(15):
                last, *_, later = env.step(np.array([0.5, 0, 0, 0, 0, 0, 0, 0]))
            assert later["time"] - info["time"] == pytest.approx(1.0)
            moved.append(last["arm.q"][0] - first["arm.q"][0])
    assert moved[0] > 3 * moved[1]


def test_an_owner_follows_with_the_law_holds_at_a_stop_and_lets_go(built):
    rig = SimulatedRig(load_scene(built[1]))
    arm = rig.robots["arm"]
    target = arm.state.q + np.array([0.8, 0, 0, 0, 0, 0, 0])
    rig.owners.claim(TELEOP, ["arm"], Gains())
    for tick in range(3000):
        if tick < 2000:
            rig.owners.aim("arm", target)
        rig.tick()
    assert arm.state.tau_J_d.any() and arm.state.q[0] == pytest.approx(target[0], abs=0.05)
    rig.owners.release(TELEOP)
    for _ in range(600):
        rig.tick()
    assert (arm.mode.name, arm.owner) == ("Idle", "")


@pytest.mark.slow
@pytest.mark.skipif(not (DATA / "real_droid").exists(), reason="FRANKA_TEST_DATA has no real_droid")
def test_real_episodes_are_followed_within_10_mrad():
    errors = score(DATA / "real_droid", "joint_impedance")
    assert np.mean([each.arm for each in errors]) < 0.010
    assert np.median([each.gripper for each in errors]) < 0.01
