"""Every motion mode, through both APIs of the real libfranka, on every arm of every rig."""

import numpy as np
import pytest
from support.libfranka import CppRobot, FrankaError
from support.process import Server
from support.rigs import KD, KP, matrix, shifted, smooth, unit

from franka_sim._util.rigid import transform
from franka_sim.robot.fci.enums import Controller, Generator

pytestmark = pytest.mark.slow

SECONDS = 1.4
both_apis = pytest.mark.parametrize("callbacks", [True, False], ids=["callback", "read-write"])


def out_and_back(t):
    return smooth(t, SECONDS / 2) - smooth(t - SECONDS / 2, SECONDS / 2)


def rate(t):
    return (out_and_back(t) - out_and_back(t - 0.001)) / 0.001


def pd(state, q_d):
    wanted = KP * (q_d - state["q"]) + KD * (state["dq_d"] - state["dq"])
    return state["tau_J_d"] + np.clip(wanted - state["tau_J_d"], -0.99, 0.99)


@both_apis
@pytest.mark.parametrize("controller", list(Controller)[:3], ids=lambda controller: controller.name)
@pytest.mark.parametrize("mode", ["position", "velocity", "pose", "pose-elbow", "twist", "twist-elbow"])
@pytest.mark.conformance
def test_generators(every_arm, mode, controller, callbacks):
    swing, shift = 0.3 * (unit(3) + unit(5)), np.array([0.03, 0.04, 0])
    with CppRobot(every_arm) as robot:
        start = robot.read()
        origin = start["O_T_EE_d" if "twist" in mode else "O_T_EE"]

        def step(t, state):
            elbow = start["elbow_d"] + [0.1 * out_and_back(t), 0] if "elbow" in mode else [0, 0]
            motion = {
                "position": lambda: start["q"] + swing * out_and_back(t),
                "velocity": lambda: swing * rate(t),
                "pose": lambda: [*shifted(origin, shift * out_and_back(t)), *elbow],
                "twist": lambda: [*shift * rate(t), 0, 0, 0, *elbow],
            }[mode.partition("-")[0]]()
            return motion, pd(state, state["q_d"])

        generator = 1 + ["position", "velocity", "pose", "twist"].index(mode.partition("-")[0])
        states = robot.control(generator, controller, step, SECONDS, callbacks)

    external = controller is Controller.ExternalController
    farthest = states[round(SECONDS * 500)]
    assert np.abs(states["q"] - states["q_d"]).max() < (0.04 if external else 0.004)
    if generator < Generator.CartesianPosition:
        assert farthest["q"] == pytest.approx(start["q"] + swing, abs=0.04 if external else 0.002)
    else:
        assert farthest["O_T_EE_d"] == pytest.approx(shifted(origin, shift), abs=1e-4)
        assert farthest["O_T_EE"] == pytest.approx(farthest["O_T_EE_d"], abs=0.03 if external else 0.002)
    if "elbow" in mode:
        assert farthest["elbow_d"] == pytest.approx(start["elbow_d"] + [0.1, 0], abs=1e-4)
    assert np.abs(states["tau_J_d"]).max() > 1 if external else not states["tau_J_d"].any()


@both_apis
@pytest.mark.conformance
def test_torque_alone(every_arm, callbacks):
    with CppRobot(every_arm) as robot:
        start = robot.read()["q"]
        step = lambda t, state: ([], pd(state, start + 0.2 * unit(3) * out_and_back(t)))  # noqa: E731
        states = robot.control(Generator.NoGenerator, Controller.ExternalController, step, SECONDS, callbacks)
    assert states["q"][:, 3].max() == pytest.approx(start[3] + 0.2, abs=0.02)


@both_apis
@pytest.mark.conformance
def test_the_base_takes_twists(mobile, callbacks):
    with CppRobot(mobile.hosts["base"]) as robot:
        start = robot.read()["O_T_EE"]
        step = lambda t, state: ([0.1 * out_and_back(t), 0, 0, 0, 0, 0], [])  # noqa: E731
        robot.control(Generator.CartesianVelocity, Controller.JointImpedance, step, SECONDS, callbacks)
        assert robot.read()["O_T_EE"] == pytest.approx(shifted(start, [0.07, 0, 0]), abs=1e-3)


def test_an_exception_in_a_callback_cancels_at_speed_and_the_next_motion_starts(single):
    def step(t, state):
        if t > 0.2:
            raise KeyError
        return direction * unit(0) * smooth(t, 0.3), []

    with CppRobot(single.hosts["arm"]) as robot:
        for direction in (1, -1) * 3:  # noqa: B007
            with pytest.raises(KeyError):
                robot.control(Generator.JointVelocity, Controller.JointImpedance, step, 1)
            assert np.abs(robot.read()["dq"]).max() < 0.01


@pytest.fixture(scope="module")
def lockstep():
    """On the wall clock, a step just after a stall would be excused."""
    with Server("--lockstep") as server:
        yield server


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("cutoff", [100.0, 1000.0])
@pytest.mark.parametrize("generator", [Generator.JointPosition, Generator.JointVelocity, Generator.NoGenerator])
def test_a_client_on_the_rate_limiter_never_trips_and_one_without_it_does(lockstep, generator, cutoff, seed):
    """Random steps keep the limiter saturated, working from the float32 echo."""
    signs = np.random.default_rng(seed).choice([-1, 1], (21, 7))
    torque = generator is Generator.NoGenerator

    def step(t, state):
        if t > 0.8:
            raise KeyError
        sign = signs[int(t / 0.04)] if t else np.zeros(7)
        if torque:
            return [], 3 * sign * (-1) ** int(t / 0.005) + 50 * (start - state["q"]) - 2 * state["dq"]
        # Each step is undone at once, so the arm stays away from the ends of its range.
        wanted = 3 * sign * (1 if int(t / 0.01) % 4 in (0, 3) else -1)
        return wanted if generator is Generator.JointVelocity else state["q_d"] + 0.001 * wanted, []

    with CppRobot(lockstep.hosts["arm"]) as robot:
        start = robot.read()["q"]
        with pytest.raises(KeyError):
            robot.control(generator, 2 * torque, step, 1, limit_rate=True, cutoff=cutoff)
        with pytest.raises(FrankaError, match="discontinuity"):
            robot.control(generator, 2 * torque, step, 1, limit_rate=False, cutoff=cutoff)
        robot.recover()
        here = robot.read()["q_d"]
        robot.control(Generator.JointPosition, 0, lambda t, _: (here + smooth(t) * (start - here), []), 1)


@pytest.mark.parametrize("generator", [Generator.JointPosition, Generator.JointVelocity])
def test_the_rate_limiter_may_ride_the_velocity_envelope_to_the_end_of_the_range(single, generator):
    fastest = []

    def step(t, state):
        fastest.append(state["dq_d"][0])
        if t > 2.5:
            raise KeyError
        wanted = 10 * unit(0) * (t > 0)
        return wanted if generator is Generator.JointVelocity else state["q_d"] + 0.001 * wanted, []

    with CppRobot(single.hosts["arm"]) as robot:
        start = robot.read()["q"]
        with pytest.raises(KeyError):
            robot.control(generator, 0, step, 3, limit_rate=True)
        here = robot.read()["q_d"]
        robot.control(Generator.JointPosition, 0, lambda t, _: (here + smooth(t, 3) * (start - here), []), 3)
    assert max(fastest) == pytest.approx(2.62, abs=0.002)
    assert here[0] == pytest.approx(2.9007 - 0.6599**2 / 12, abs=0.002)


@pytest.mark.parametrize("cutoff", [100.0, 1000.0])
@pytest.mark.parametrize("generator", [Generator.CartesianPosition, Generator.CartesianVelocity])
def test_a_cartesian_client_on_the_rate_limiter_never_trips_a_cartesian_limit(generator, cutoff):
    """The limiter knows nothing of the joints, so their limits are scaled out of the way."""
    directions = np.random.default_rng(0).normal(size=(40, 6))

    def step(t, state):
        if t > 1.5:
            raise KeyError
        twist = directions[int(t / 0.04)] * (1 if int(t / 0.01) % 4 in (0, 3) else -1) * (t > 0)
        if generator is Generator.CartesianVelocity:
            return [*twist, 0, 0], []
        pose = matrix(state["O_T_EE_c"]) @ transform(twist[:3] / 1000, twist[3:] / 1000)
        return [*pose.T.ravel(), 0, 0], []

    with Server("--joint-discontinuity-scale", 10, "--rate", 3) as server, CppRobot(server.hosts["arm"]) as robot:
        with pytest.raises(KeyError):
            robot.control(generator, 0, step, 2, limit_rate=True, cutoff=cutoff)
        with pytest.raises(FrankaError, match=r"cartesian_motion_generator_(velocity|acceleration)_discontinuity"):
            robot.control(generator, 0, step, 2, limit_rate=False, cutoff=cutoff)
