"""The base's IMU. In its own axes it feels the angular velocity w, and the proper acceleration f = dv/dt - g.

A reading is the mean over the last WINDOW ticks. Like a real IMU's filter, that keeps the shock of a single tick from
being taken for a lasting acceleration, and readings one window apart add up to the true change of velocity.
"""

import functools
import math
from typing import Annotated

import mujoco
import numpy as np

from franka_sim._util.compiled.pointers import word_at
from franka_sim._util.compiled.program import Step, call
from franka_sim._util.compiled.structs import Array, Field, Reals3, Reals16, Struct, struct
from franka_sim._util.jit import helper, kernel
from franka_sim._util.rigid import quaternion
from franka_sim._util.spatial import Vector, add, cross, load, load_pose, store, unrotate
from franka_sim.api import answers
from franka_sim.world.physics.model.running_gear import CHASSIS_JOINT
from franka_sim.world.physics.terms import GRAVITY, TIMESTEP
from franka_sim.world.sensors.dice import dice
from franka_sim.world.sensors.mounts import IMU

WINDOW = 10  # ticks
# Standard deviations on each axis, in rad/s and m/s^2. All are our guesses for a MEMS unit that is calibrated.
GYRO_NOISE, ACCELEROMETER_NOISE = 0.001, 0.01  # of a reading
GYRO_BIAS, ACCELEROMETER_BIAS = 0.0002, 0.02  # from one seed to another
GYRO_WANDER, ACCELEROMETER_WANDER = 0.00005, 0.001  # of the bias in time
TILT_ERROR = ACCELEROMETER_BIAS / GRAVITY
"""The standard deviation of the orientation's roll and pitch, in rad."""
_WANDER_RATES = 2 * math.pi / np.array([[37.0], [113.0], [347.0]])  # rad/s of the sines that the wander is a sum of
_TURN = np.array(quaternion(IMU))


@struct
class _State(Struct):
    mount: Reals16  # the IMU's pose in the base link, by columns
    velocity: Reals3  # the IMU's own after the last tick, in the world
    felt: Annotated[Array, (WINDOW, 6)]  # a ring of w and f


@helper
def _rotated(v: Vector, w: float, axis: Vector) -> Vector:
    """The vector v, rotated by the unit quaternion (w, axis)."""
    side = cross(axis, v)
    return add(add(v, side, 2.0 * w), cross(axis, side), 2.0)


@kernel
def _feel(state: _State, time_address: int, qpos: Array, qvel: Array) -> None:
    """The arrays are those of the chassis's free joint, whose angular velocity is in its own axes."""
    mount = load_pose(state.mount)
    axis, turning = load(qpos, 4), load(qvel, 3)
    velocity = add(load(qvel, 0), _rotated(cross(turning, mount[3]), qpos[3], axis), 1.0)
    proper = add((0.0, 0.0, GRAVITY), add(velocity, load(state.velocity, 0), -1.0), 1.0 / TIMESTEP)
    store(state.velocity, 0, velocity)
    row = state.felt[word_at(time_address) % WINDOW]
    store(row, 0, unrotate(mount, turning))
    store(row, 3, unrotate(mount, _rotated(proper, -qpos[3], axis)))


class Imu:
    """The IMU on a running model's chassis."""

    REMEMBERED = ("_state",)

    def __init__(self, data: mujoco.MjData) -> None:
        self._joint = data.joint(CHASSIS_JOINT)
        self._state = _State(mount=IMU.T.ravel())

    def after_step(self, time: Field) -> Step:
        """`time` is the count of ticks."""
        return call(_feel, self._state, time.address, self._joint.qpos, self._joint.qvel)

    def read(self, tick: int, seed: int | None) -> answers.Imu:
        """The reading at the present tick, with the seed's errors, or with none."""
        felt = self._state.felt.mean(axis=0)
        turn = _product(self._joint.qpos[3:], _TURN)
        if seed is not None:
            bias, summed = _bias(seed, tick * TIMESTEP)
            felt += bias + _noise(seed, tick)
            turn = _estimated(turn, bias[3:], summed[:3])
        return answers.Imu(
            time=tick / 1000,
            quaternion=(turn * math.copysign(1, turn[0])).tolist(),
            angular_velocity=felt[:3].tolist(),
            linear_acceleration=felt[3:].tolist(),
        )


def _noise(seed: int, tick: int) -> Array:
    """The mean of each tick's white noise over the window, so that reading more often does not average it away."""
    block, into = divmod(tick, WINDOW)
    ticks = np.vstack([_white(seed, block), _white(seed, block + 1)])[into : into + WINDOW]
    return np.asarray(ticks.sum(axis=0) / math.sqrt(WINDOW) * np.repeat([GYRO_NOISE, ACCELEROMETER_NOISE], 3))


@functools.lru_cache(8)
def _white(seed: int, block: int) -> Array:
    return dice(seed, "imu noise", block).standard_normal((WINDOW, 6))


def _bias(seed: int, time: float) -> tuple[Array, Array]:
    """The six biases at that robot time in s, and their integrals from 0."""
    constant, phases, amplitude = _draws(seed)
    angles = _WANDER_RATES * time + phases
    wander, summed = np.sin(angles), (np.cos(phases) - np.cos(angles)) / _WANDER_RATES
    return constant + amplitude * wander.sum(axis=0), constant * time + amplitude * summed.sum(axis=0)


@functools.lru_cache(8)
def _draws(seed: int) -> tuple[Array, Array, Array]:
    """The constant biases, the phases of their sines, and the sines' amplitudes."""
    draw = dice(seed, "imu bias")
    constant = draw.normal(0, np.repeat([GYRO_BIAS, ACCELEROMETER_BIAS], 3))
    amplitude = np.repeat([GYRO_WANDER, ACCELEROMETER_WANDER], 3) * math.sqrt(2 / len(_WANDER_RATES))
    return constant, draw.uniform(0, 2 * math.pi, (len(_WANDER_RATES), 6)), amplitude


def _estimated(true: Array, accelerometer_bias: Array, gyro_drift: Array) -> Array:
    """The orientation that the unit believes. It takes the biased gravity for down, and has no compass."""
    up = np.empty(3)
    mujoco.mju_rotVecQuat(up, np.array([0.0, 0.0, 1.0]), true * (1, -1, -1, -1))
    tilt = np.empty(3)
    mujoco.mju_cross(tilt, accelerometer_bias, up)
    tilted = true.copy()
    mujoco.mju_quatIntegrate(tilted, tilt, 1 / GRAVITY)
    heading = float(gyro_drift @ up)
    return _product(np.array([math.cos(heading / 2), 0, 0, math.sin(heading / 2)]), tilted)


def _product(first: Array, second: Array) -> Array:
    """Of two quaternions."""
    product = np.empty(4)
    mujoco.mju_mulQuat(product, first, second)
    return product
