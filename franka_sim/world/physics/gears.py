"""An arm's flexible joints: a motor, the gear's spring, friction on both sides of it, and the sensors.

    tau_s = K (theta + r - q)                                  the spring
    tau_g = tau_s + D (dtheta + dr/dt - dq)                    the gear, which gives the link tau_g - f
    B ddtheta = tau - e - tau_g - F_m sign(dtheta) - d dtheta  the motor, which F_m can also hold still
    df/dt = (F_l dq - f |dq|) / x                              the link's friction (Dahl)
    r = a sin(2 N theta) + b cos(2 N theta) + the same at 4 N  the gear's ripple

q is the link's angle, theta the motor's after the gear, tau the commanded torque, and e the torque sensor's error.
`Gear` has the other symbols. The link's friction is a spring that slips, because a solver's soft constraints creep
under load. `calibrate` runs these kernels without an engine.

The engine moves the links, and the motors are stepped here. The spring is too stiff for an explicit 1 ms step, so it
is implicit: `pull` gives its torque for a link that keeps its speed, and the link's armature, `gear_armature`, takes
off what the link's acceleration relieves. `turn` then hands the motor exactly the torque that the link has got.
"""

import functools
import math
from collections.abc import Sequence

import numpy as np

from franka_sim._util.compiled.structs import Array, Struct, Table, struct
from franka_sim._util.jit import helper
from franka_sim.robot.description.dynamics import ArmDynamics
from franka_sim.robot.joints import ArmJoint
from franka_sim.world.physics.terms import TIMESTEP

_MECHANICS = (
    *("gear_ratio", "stiffness", "gear_damping", "motor_inertia", "motor_friction", "motor_damping"),
    *("link_friction", "presliding", "ripple_sin", "ripple_cos", "overtone_sin", "overtone_cos"),
)


@struct
class Gear(Struct):
    """One joint's motor, gear and sensors. The figures have the names and units of `ArmDynamics`."""

    drive: int  # the joint's place among the plant's drives
    gear_ratio: float  # N
    stiffness: float  # K
    gear_damping: float  # D
    motor_inertia: float  # B
    motor_friction: float  # F_m
    motor_damping: float  # d
    link_friction: float  # F_l
    presliding: float  # x
    ripple_sin: float  # a
    ripple_cos: float  # b
    overtone_sin: float
    overtone_cos: float
    theta_step: float
    torque_step: float
    torque_noise: float
    torque_offset: float
    # The state.
    cursor: int  # the torque sensor's place among the noise samples
    stride: int  # how far that place moves in a step
    theta: float
    dtheta: float
    lead: float  # r in rad, counted from lead_at_rest
    lead_at_rest: float  # the ripple at the last reset
    lead_slope: float  # dr/dtheta
    lead_bend: float  # d^2r/dtheta^2
    spring: float  # tau_s in Nm
    drag: float  # f in Nm
    misreading: float  # e in Nm


Gears = Table[Gear]

_NOISE_LENGTH = 65521  # a prime, so that every stride visits every sample
_ENCODER_WINDOW = 0.01  # s; our guess. A motor that takes longer for one step of theta reads as standing
_WIDEST = 2.0  # standard deviations of a drawn offset


def gear_armature(dynamics: ArmDynamics) -> Array:
    """What the implicit spring adds to each link's inertia in the engine, in kg m^2."""
    return np.asarray(TIMESTEP * (np.array(dynamics.gear_damping) + TIMESTEP * np.array(dynamics.stiffness)))


@functools.cache
def noise_samples() -> Array:
    """Standard normal samples. Each sensor walks through them its own way, so that a tick need draw nothing."""
    return np.random.default_rng(0).standard_normal(_NOISE_LENGTH)


def set_mechanics(gears: Gears, dynamics: ArmDynamics) -> None:
    """Gives one arm's seven gears its figures."""
    for name in _MECHANICS:
        gears[name] = getattr(dynamics, name)


def set_real_sensors(gears: Gears, dynamics: ArmDynamics, seed: Sequence[int]) -> None:
    """Gives one arm's sensors their steps, noise and offsets."""
    dice = np.random.default_rng(seed)
    gears["cursor"], gears["stride"] = dice.integers(1, _NOISE_LENGTH, (2, 7))
    gears["theta_step"], gears["torque_step"] = dynamics.theta_step, dynamics.torque_step
    rounding = np.square(dynamics.torque_step) / 12
    gears["torque_noise"] = np.sqrt(np.maximum(np.square(dynamics.torque_noise) - rounding, 0))
    widest = widest_offsets(dynamics)
    drawn = np.multiply(dynamics.offset_spread, dice.standard_normal(7))
    gears["torque_offset"] = dynamics.torque_offset or np.clip(drawn, -widest, widest)


def widest_offsets(dynamics: ArmDynamics) -> Array:
    """The greatest offset in Nm that a seed draws for each torque sensor."""
    # The torque loop turns an offset into a torque. A plausible arm stands still all the same, held by its friction.
    held = 0.9 * np.add(dynamics.motor_friction, dynamics.link_friction)
    return np.asarray(np.minimum(_WIDEST * np.array(dynamics.offset_spread), held))


@helper
def _coupling(gear: Gear) -> float:
    """Nm by which the gear's torque at the end of a step grows for each rad/s that the motor outruns the link."""
    return float(gear.gear_damping + TIMESTEP * gear.stiffness)


@helper
def _motor_speed(gear: Gear, joint: ArmJoint, load: float, coupling: float) -> float:
    """The motor's speed after this step, against a torque of `load` + `coupling` * that speed. Friction can hold it."""
    inertia = gear.motor_inertia / TIMESTEP + joint.damping
    torque = inertia * gear.dtheta + joint.tau - gear.misreading - load
    if abs(torque) <= gear.motor_friction:
        return 0.0
    return float((torque - math.copysign(gear.motor_friction, torque)) / (inertia + gear.motor_damping + coupling))


@helper
def _follow_ripple(gear: Gear) -> None:
    waves = 2.0 * gear.gear_ratio
    sin, cos = math.sin(waves * gear.theta), math.cos(waves * gear.theta)
    sin2, cos2 = 2.0 * sin * cos, cos * cos - sin * sin
    overtone = gear.overtone_sin * sin2 + gear.overtone_cos * cos2
    overtone_slope = 2.0 * (gear.overtone_sin * cos2 - gear.overtone_cos * sin2)
    wave = gear.ripple_sin * sin + gear.ripple_cos * cos
    gear.lead = wave + overtone - gear.lead_at_rest
    gear.lead_bend = -waves * waves * (wave + 4.0 * overtone)
    gear.lead_slope = waves * (gear.ripple_sin * cos - gear.ripple_cos * sin + overtone_slope)


@helper
def _rounded(value: float, step: float) -> float:
    return step * math.floor(value / step + 0.5) if step > 0.0 else value


@helper
def _sense(gear: Gear, joint: ArmJoint, q: float, dq: float, noise: Array) -> None:
    gear.cursor = (gear.cursor + gear.stride) % len(noise)
    joint.tau_J = _rounded(gear.spring + gear.torque_offset + gear.torque_noise * noise[gear.cursor], gear.torque_step)
    gear.misreading = joint.tau_J - gear.spring
    joint.theta = _rounded(gear.theta, gear.theta_step)
    joint.dtheta = gear.dtheta if abs(gear.dtheta) * _ENCODER_WINDOW > gear.theta_step else 0.0
    joint.link_q, joint.link_dq = q, dq
    joint.ripple_dq, joint.ripple_ddq = gear.lead_slope * gear.dtheta, gear.lead_bend * gear.dtheta**2


@helper
def place(gear: Gear, joint: ArmJoint, q: float, dq: float, spring: float, noise: Array) -> None:
    """Puts the motor where it holds the link at q with this torque. The ripple counts from there."""
    gear.theta, gear.dtheta = q + spring / gear.stiffness, dq
    gear.spring = spring
    gear.lead_at_rest = 0.0
    _follow_ripple(gear)
    gear.lead_at_rest = gear.lead
    gear.lead = 0.0
    joint.link_torque = spring - gear.drag
    _sense(gear, joint, q, dq, noise)


@helper
def shift(gear: Gear, angle: float, speed: float, torque: float) -> None:
    """Takes the motor along with a link that jumps by this angle and speed, and winds the gear up by this torque."""
    lead = gear.lead
    gear.theta += angle + torque / gear.stiffness
    gear.dtheta += speed
    gear.spring += torque
    _follow_ripple(gear)
    gear.lead_at_rest += gear.lead - lead
    gear.lead = lead


@helper
def pull(gear: Gear, joint: ArmJoint, dq: float) -> float:
    """Before the engine's step: the torque on the link, whose speed is dq."""
    coupling = _coupling(gear)
    load = gear.spring - coupling * dq
    gain = coupling * (1.0 + gear.lead_slope)
    return float(load + gain * _motor_speed(gear, joint, load, gain) - gear.drag)


@helper
def turn(gear: Gear, joint: ArmJoint, q: float, dq: float, link_torque: float, noise: Array) -> None:
    """After the engine's step, in which the link got `link_torque`: steps the motor, and reads the sensors."""
    speed = _motor_speed(gear, joint, link_torque + gear.drag, 0.0)
    accelerating = (gear.motor_inertia / TIMESTEP + joint.damping) * (speed - gear.dtheta)
    joint.link_torque = link_torque
    joint.friction = joint.tau - accelerating - link_torque
    gear.dtheta = speed
    if speed != 0.0:
        gear.theta += TIMESTEP * speed
        _follow_ripple(gear)
    gear.spring = gear.stiffness * (gear.theta + gear.lead - q)
    slid = TIMESTEP * dq / gear.presliding  # Dahl's friction, stepped implicitly
    gear.drag = (gear.drag + gear.link_friction * slid) / (1.0 + abs(slid))
    _sense(gear, joint, q, dq, noise)
