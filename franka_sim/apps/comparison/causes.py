"""Finds what would explain an arm's balance of torques: a load, offsets, friction or contacts.

A steady part is fitted by least absolute deviations, so that a contact cannot bend it:

    balance = offset + load . (m, m x, m y, m z) + friction sign(dq)

Each unknown costs its size over what is usual, so that of two explanations the simpler wins. What is left is contact.
The thresholds are ours.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, TypedDict

import numpy as np
from numpy.typing import NDArray

from franka_sim._util.compiled.structs import Array
from franka_sim.apps.comparison.balance import Balance
from franka_sim.apps.comparison.stretches import LENGTH

_MOST_ROWS = 1500  # in a fit
_USUAL = np.array([*[0.5] * 7, 0.25, 0.02, 0.02, 0.02, *[0.3] * 7])  # Nm, kg, kg m, Nm
_PRICE = 0.01  # Nm of mean misfit on one joint that an unknown of the usual size must save
_CHEAP = 3.0  # how many times cheaper a load is, once it is clear that there is one
_MOVING = 0.02  # rad/s
_LEAST_LOAD = 0.15  # kg
_LEAST_OFFSET = 0.4  # Nm
_LEAST_FRICTION = 0.15  # Nm
_LOAD_ERROR = 0.1  # the share of a fitted load's torque that may be wrong, and pass for friction
_LEAST_CONTACT = 1.5  # Nm
_LEAST_SHIFT = 3.0  # Nm in the controller with none in the sensor, which no friction holds
_MOST_CONTACTS = 5


class Cause(TypedDict):
    """Something that would explain a robot's difference. `size` is positive for more in the first run."""

    kind: Literal["load", "friction", "offset", "contact", "late_packets", "commands", "settings"]
    role: str
    joints: list[int]
    size: float
    unit: str
    message: str


@dataclass(frozen=True)
class Steady:
    """The steady part of a balance, and what it leaves in each row."""

    offsets: Array  # Nm
    load: Array  # kg, then kg m; zeros unless it is clear
    friction: Array  # Nm
    left: Array


def steady_part(rows: NDArray[np.void], is_sensed: bool) -> Steady:
    """`is_sensed` says whether both runs have tau_J."""
    balance = rows["link" if is_sensed else "total"].astype(float)
    sample = slice(None, None, -(-len(rows) // _MOST_ROWS))
    eye = np.broadcast_to(np.eye(7), (len(rows[sample]), 7, 7))
    direction = _direction(rows)
    if is_sensed:  # a link's friction is an offset to a joint that moves only one way
        direction = direction * (np.minimum((direction > 0).sum(axis=0), (direction < 0).sum(axis=0)) > 1)
    columns = np.concatenate([eye, rows["load"][sample], eye * direction[sample, None]], axis=2)

    def fit(load_scale: float) -> Array:
        usual = _USUAL * np.repeat([1, load_scale, 1], [7, 4, 7])
        return np.asarray(_fit(columns.reshape(-1, len(usual)) * usual, balance[sample].ravel()) * usual)

    found = fit(_CHEAP if abs(fit(1)[7]) > _LEAST_LOAD else 0)  # a load's price would also shrink its size
    offsets, load, friction = np.split(found, [7, 11])
    return Steady(offsets, load, friction, balance - offsets - rows["load"] @ load - direction * friction)


def _direction(rows: NDArray[np.void]) -> Array:
    return np.asarray(np.sign(rows["speed"]) * (np.abs(rows["speed"]) > _MOVING))


def _fit(scaled: Array, values: Array) -> Array:
    """Minimises mean |misfit| + price * sum |unknown|, by reweighted least squares."""
    price = _PRICE * len(values) / 7
    found: NDArray[np.floating] = np.ones(len(_USUAL))
    weights = np.ones(len(values))
    for _ in range(60):
        weighted = scaled.T * weights
        found = np.linalg.solve(weighted @ scaled + np.diag(price / np.maximum(np.abs(found), 1e-3)), weighted @ values)
        weights = 1 / np.maximum(np.abs(values - scaled @ found), 0.05)
    return found.astype(float)


def causes(
    role: str, balance: Balance, is_sensed: bool, names: tuple[str, str], stamp: Callable[[float], str]
) -> Iterator[Cause]:
    """`names` are what the text calls the two arms."""
    rows = balance.rows
    if len(rows) < 3:
        return
    one, other = names
    steady = steady_part(rows, is_sensed)
    motor = rows["total"] - rows["link"] if is_sensed else np.zeros((len(rows), 7))
    if is_sensed:  # a robot that was configured for the load has compensated it, which a CSV log does not show
        motor = min(motor, motor + rows["load"] @ steady.load, key=lambda each: float(np.abs(each).mean()))
    shifted = np.abs(np.median(motor if is_sensed else rows["total"], axis=0)) > _LEAST_SHIFT
    angles = np.median(rows["apart"], axis=0)
    shifted &= np.median(np.abs(rows["apart"] - angles), axis=0) < 0.3 * np.abs(angles)
    shifted &= is_sensed or not steady.load.any()
    if mass := float(steady.load[0]):
        message = (
            f"A load: {one} carries about {abs(mass):.2f} kg {'more' if mass > 0 else 'less'} than {other}. Check the "
            "end effector's mass and setLoad; for a CSV log, check --end-effector."
        )
        yield Cause(kind="load", role=role, joints=[], size=mass, unit="kg", message=message)
    if shifted.any():
        text = (
            f"An offset in the angle: {one} reads {{}} against {other} throughout, with no torque to match. Check the "
            f"joint's zero."
        )
        yield _by_joint("offset", role, 1000 * angles * shifted, "mrad", text)
    if (offsets := steady.offsets * (np.abs(steady.offsets) > _LEAST_OFFSET) * ~shifted).any():
        text = (
            f"An offset: {one} reads {{}} against {other}. Its torque sensors are off, or a cable pulls so. franka-sim "
            f"calibrate fits it."
        )
        yield _by_joint("offset", role, offsets, "Nm", text)
    spread = np.median(np.abs(steady.left), axis=0)
    touched = np.asarray(
        (np.abs(steady.left) > np.maximum(_LEAST_CONTACT * (1 if is_sensed else 2), 8 * spread)).any(axis=1)
    )
    friction = np.zeros(7)
    for joint, direction in enumerate(_direction(rows).T):
        moving = (direction != 0) & ~touched
        drag = (direction * (motor[:, joint] + steady.left[:, joint]))[moving] + steady.friction[joint]
        if len(drag) >= 3 and not shifted[joint] and abs(np.sign(drag).mean()) > 0.6:
            friction[joint] = np.median(drag)
    blur = _LOAD_ERROR * np.abs(rows["load"] @ steady.load).mean(axis=0)
    if (friction := friction * (np.abs(friction) > _LEAST_FRICTION + blur)).any():
        text = f"Friction: {one} has {{}} against {other}. franka-sim calibrate fits it."
        yield _by_joint("friction", role, friction, "Nm", text)
    yield from _contacts(role, balance, rows, steady.left, touched, names, stamp)


def _by_joint(kind: Literal["offset", "friction"], role: str, values: Array, unit: str, text: str) -> Cause:
    joints = sorted(np.flatnonzero(values).tolist(), key=lambda joint: -abs(values[joint]))
    listed = ", ".join(f"{values[joint]:+.2f} {unit} on joint {joint + 1}" for joint in joints)
    return Cause(
        kind=kind,
        role=role,
        joints=[joint + 1 for joint in joints],
        size=float(values[joints[0]]),
        unit=unit,
        message=text.format(listed),
    )


def _contacts(
    role: str,
    balance: Balance,
    rows: NDArray[np.void],
    left: Array,
    touched: NDArray[np.bool_],
    names: tuple[str, str],
    stamp: Callable[[float], str],
) -> Iterator[Cause]:
    """The strongest spells of a torque that nothing steady explains, each as a force on the end effector."""
    hits = np.flatnonzero(touched)
    sizes = np.linalg.norm(left, axis=1)
    spells = np.split(hits, np.flatnonzero(np.diff(rows["tick"][hits]) > 3 * LENGTH) + 1) if len(hits) else []
    for spell in sorted(sorted(spells, key=lambda each: -sizes[each].max())[:_MOST_CONTACTS], key=lambda each: each[0]):
        peak = spell[sizes[spell].argmax()]
        force = -np.linalg.lstsq(balance.jacobian(rows["q"][peak]).T, left[peak], rcond=1e-2)[0][:3]
        size = float(np.linalg.norm(force))
        joint = int(np.abs(left[peak]).argmax())
        start, end = stamp(rows["tick"][spell[0]]), stamp(rows["tick"][spell[-1]] + LENGTH)
        direction = ", ".join(f"{round(each / max(size, 1e-9), 1) + 0.0:g}" for each in force)
        message = (
            f"A contact: from {start} to {end}, a force acts on {names[0]} and not on {names[1]}, or the other way "
            f"round. It reaches {abs(left[peak, joint]):.1f} Nm on joint {joint + 1}, as {size:.0f} N along "
            f"({direction}) on the end effector would."
        )
        if abs(force[2]) > 0.95 * size and len(spell) >= 10:
            message += f" So would a load of {size / 9.81:.1f} kg that is carried for a part of the run."
        yield Cause(kind="contact", role=role, joints=[joint + 1], size=size, unit="N", message=message)
