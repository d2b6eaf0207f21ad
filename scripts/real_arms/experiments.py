"""The experiments that were run on real arms, each with its own controller, repeated on the emulator.

The logs do not name their arms. We infer a Panda from libfranka 0.9.2, and its bare flange from its gravity torque. We
infer an FR3 from its float32 values, and take it to carry a Franka Hand.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import published
import pylibfranka as franka
from emulated import Arm, Array, States
from numpy.typing import ArrayLike, NDArray
from scipy.interpolate import CubicSpline
from scipy.signal import savgol_filter


class Pair(NamedTuple):
    """A real run and ours, at the real one's rows."""

    seconds: Array
    target: Array
    real: States
    ours: States

    def distance(self, signal: str) -> Array:
        """RMS, for each joint."""
        return rms(self.ours[signal] - self.real[signal])

    def tracking_ratio(self) -> float:
        return float(np.linalg.norm(self.ours["q"] - self.target) / np.linalg.norm(self.real["q"] - self.target))


def rms(values: Array) -> Array:
    return np.asarray(np.sqrt(np.mean(np.square(values), axis=0)))


def ringing(dq: Array) -> tuple[float, float]:
    """The frequency in Hz and the amplitude of one joint's oscillation, about its smooth motion."""
    shaking = dq - savgol_filter(dq, 301, 2)
    frequency = np.fft.rfftfreq(len(dq), 0.001)[np.abs(np.fft.rfft(shaking)).argmax()]
    return float(frequency), float(np.quantile(np.abs(shaking), 0.99))


def quintic(start: Array, end: Array, ticks: int) -> tuple[Array, Array, Array]:
    """Positions, velocities and accelerations."""
    curve = np.polynomial.Polynomial([0, 0, 0, 10, -15, 6], [0, ticks / 1000], [0, 1])
    seconds = np.arange(ticks + 1) / 1000
    q, dq, ddq = (np.outer(curve.deriv(order)(seconds), end - start) for order in range(3))
    return start + q, dq, ddq


def _table(data: Path, name: str) -> tuple[NDArray[np.int64], dict[str, Array]]:
    """The ticks, and the columns grouped by their names without the last character."""
    table = np.genfromtxt(data / "real_panda" / f"{name}.csv.gz", delimiter=",", names=True)
    time, *names = table.dtype.names or ()
    groups = {stem: [each for each in names if each[:-1] == stem] for stem in {each[:-1] for each in names}}
    columns = {stem: np.array([table[each] for each in group]).T for stem, group in groups.items()}
    return np.rint(1000 * table[time]).astype(np.int64), columns


def _at(states: States, ticks: NDArray[np.int64]) -> States:
    return {name: values[ticks] for name, values in states.items()}


def panda_quintic_pd(arm: Arm, data: Path, name: str) -> Pair:
    """joint_torque_pd_a adds gravity a second time, and limits its own rate before libfranka does."""
    ticks, columns = _table(data, name)
    (kp, kd), target, is_a = published.PANDA_GAINS[name], columns["q_desired_"], name.endswith("_a")
    q, dq, ddq = quintic(target[0], target[-1], ticks[-1])

    def law(tick: int, state: franka.RobotState, model: franka.Model) -> Array:
        torque = kp * (q[tick] - state.q) + kd * (dq[tick] - state.dq) + model.coriolis(state)
        torque += np.reshape(model.mass(state), (7, 7)) @ ddq[tick]
        return np.asarray(
            state.tau_J_d + np.clip(torque + model.gravity(state) - state.tau_J_d, -1, 1) if is_a else torque
        )

    real = {"q": columns["q_actual_"], "dq": columns["dq_actual_"], "tau_J": columns["tau_J_"]}
    return Pair(ticks / 1000, target, real, _at(arm.torques(real["q"][0], len(q), law, filtered=True), ticks))


def panda_circle_pd(arm: Arm, data: Path) -> Pair:
    ticks, columns = _table(data, name := "circle_torque_pd_a")
    (kp, kd), path = published.PANDA_GAINS[name], CubicSpline(ticks, columns["q_d"])(np.arange(ticks[-1] + 1))

    def law(tick: int, state: franka.RobotState, model: franka.Model) -> Array:
        return np.asarray(kp * (path[tick] - state.q) - np.multiply(kd, state.dq) + model.coriolis(state))

    real = {"q": columns["q"], "tau_J": columns["tau"]}
    return Pair(
        ticks / 1000, columns["q_d"], real, _at(arm.torques(real["q"][0], len(path), law, filtered=True), ticks)
    )


def panda_internal(arm: Arm, data: Path) -> Pair:
    ticks, columns = _table(data, "joint_position_internal_b")
    target, real = columns["q_desired_"], {"q": columns["q_actual_"], "tau_J": columns["tau_J_"]}
    ours = arm.positions(target[0], quintic(target[0], target[-1], ticks[-1])[0])
    return Pair(ticks / 1000, target, real, _at(ours, ticks))


def panda_cartesian(arm: Arm, data: Path) -> Pair:
    """Its `q` is the flange's position. The log has no joint values, so no fit has seen it."""
    ticks, columns = _table(data, "cartesian_pose_internal_a")
    target, grid = columns["desired_"], np.arange(ticks[-1] + 1)
    poses = np.tile([2**-0.5, -(2**-0.5), 0, 0, -(2**-0.5), -(2**-0.5), 0, 0, 0, 0, -1, 0, 0, 0, 0, 1], (len(grid), 1))
    poses[:, 12:15] = savgol_filter(CubicSpline(ticks, target)(grid), 201, 3, axis=0)
    ours = arm.positions(published.READY, poses)["O_T_EE"][ticks, 12:15]
    return Pair(ticks / 1000, target, {"q": columns["actual_"]}, {"q": ours})


def fr3_trial(arm: Arm, data: Path, number: int) -> Pair:
    """Repeats one trial of a 0.15 rad, 0.5 Hz sine. Two real runs of it differ by 0.4 to 3.1 mrad.

    A row's set-point is held for the 20 ms after it. The recorded torques fit that to 0.04 Nm, and the other alignment
    to 0.37 Nm.
    """
    trials = np.load(data / "real_fr3" / "pd_sine.npz")
    kp, kd, q, target = (trials[name][number].astype(float) for name in ("kp", "kd", "qpos", "qdes"))
    ticks = 20 * np.arange(len(q))
    ours = pd(arm, q[0], np.repeat(target, 20, axis=0), kp, kd, filtered=False, slew=0.99)
    return Pair(ticks / 1000, target, {"q": q}, _at(ours, ticks))


def slow_sine(arm: Arm, joint: int) -> float:
    """The RMS tracking error of that joint, over the period that follows a first quarter."""
    seconds = np.floor(np.arange(12_500) / 1000 * published.SINE_UPDATES) / published.SINE_UPDATES
    wave = published.SINE_AMPLITUDE[joint] * np.sin(2 * np.pi * published.SINE_HZ * seconds)
    target = published.READY + np.outer(wave, np.eye(7)[joint])
    error = pd(arm, published.READY, target, *published.SINE_GAINS, filtered=True)["q"] - target
    return float(rms(error[2500:])[joint])


def posture_change(arm: Arm, kp: ArrayLike, kd: ArrayLike, filtered: bool) -> Array:
    """Turns every joint by 0.9 rad in 4 s. Returns the amplitude of each one's oscillation, in rad/s.

    It ends where the axes of joints 1 and 3 meet, so that each has little inertia to steady it.
    """
    start = np.array(published.READY)
    dq = pd(arm, start, quintic(start, start + 0.9, 4000)[0], kp, kd, filtered)["dq"]
    return np.array([ringing(column)[1] for column in dq.T])


def pd(
    arm: Arm, start: ArrayLike, targets: Array, kp: ArrayLike, kd: ArrayLike, filtered: bool, slew: float = 0.999
) -> States:
    def law(tick: int, state: franka.RobotState, model: franka.Model) -> Array:
        return np.asarray(np.multiply(kp, targets[tick] - state.q) - np.multiply(kd, state.dq))

    return arm.torques(start, len(targets), law, filtered, slew)
