"""Measures an impedance whose setter a run lacks, from the torques that its states show.

    tau_J - ID(q, dq, ddq_d) = K e + D de/dt + friction + the motor's inertia        e = q_d - q

That holds for a motor that turns, whatever the load and the sensor's offset, since tau_J has those too. It is linear in
the stiffness K and in each joint's other unknowns, so more friction does not pass for a softer arm. Under Cartesian
impedance, K and D act along the tool's six axes.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from franka_sim._util.compiled.structs import Array
from franka_sim.apps.comparison.cycles import Source, cycles
from franka_sim.apps.comparison.requests import requests_of
from franka_sim.apps.comparison.torques import Nominal
from franka_sim.robot.fci.enums import Command, Controller
from franka_sim.robot.fci.robot import DT, STATE
from franka_sim.robot.firmware.arm.nominal import ArmModel

_WINDOW = 10  # ticks over which an equation is averaged
_START = 150  # ticks of a motion in which the controller still eases into it
_MOST_WINDOWS = 1000  # of each controller
_SEARCHED = 120_000  # cycles
_FEED_FORWARD_LAG = 2.3  # ticks, of the controller's filter on ddq_d
_MOVING = 0.005  # rad/s
_FINEST = 0.005  # Nm
_LASTING = 3.0  # how many times a standard error grows because neighbouring windows share their errors
_VAGUEST = 0.3  # of a stiffness, as its standard error
_SAME = 0.08  # of a stiffness


class Impedance(NamedTuple):
    """One of the robot's two, with its setter's and our names for it, and the range that the robot takes."""

    setter: Command
    field: str
    flag: str
    least: Array
    most: Array


IMPEDANCES = {
    Controller.JointImpedance: Impedance(
        Command.SetJointImpedance, "K_theta", "--joint-impedance", np.zeros(7), np.full(7, 14250.0)
    ),
    Controller.CartesianImpedance: Impedance(
        Command.SetCartesianImpedance,
        "K_x",
        "--cartesian-impedance",
        np.repeat([10.0, 1.0], 3),
        np.repeat([3000.0, 300.0], 3),
    ),
}


def unset_impedances(source: Source, role: str, model: ArmModel) -> dict[Controller, Array | None]:
    """Each controller that the arm runs before any setter for it, with its stiffness if that is not the default."""
    windows: dict[Controller, list[NDArray[np.void]]] = {}
    for controller, states in _windows(source, role):
        if len(own := windows.setdefault(controller, [])) < _MOST_WINDOWS:
            own.append(states)
    is_sensed = "tau_J" in source.fields
    return {each: _measured(Nominal(model), each, own) if is_sensed else None for each, own in windows.items()}


def _windows(source: Source, role: str) -> Iterator[tuple[Controller, NDArray[np.void]]]:
    """Unbroken states, one more than a window has, under a controller for which no setter has come."""
    requests = [each for each in requests_of(source.run) if each.role == role]
    set_at = {
        controller: next((each.tick for each in requests if each.setter is kind.setter), np.inf)
        for controller, kind in IMPEDANCES.items()
    }
    searched = itertools.islice(cycles(source, role), _SEARCHED)
    early = itertools.takewhile(lambda cycle: cycle.tick < max(set_at.values()), searched)
    for leg, group in itertools.groupby(early, lambda cycle: cycle.leg):
        rest = itertools.islice(group, _START, None)
        while len(part := list(itertools.islice(rest, _WINDOW + 1))) > _WINDOW:
            if part[0].tick < set_at.get(leg.controller, -np.inf) and all(each.state for each in part):
                yield leg.controller, np.frombuffer(b"".join(each.state or b"" for each in part), STATE)


def _measured(arm: Nominal, controller: Controller, windows: list[NDArray[np.void]]) -> Array | None:
    kind = IMPEDANCES[controller]
    default = np.array(arm.data[kind.field])
    table = np.concatenate([_equations(arm, controller, states) for states in windows])
    columns, wanted, joints = table[:, :-2], table[:, -2], table[:, -1].astype(int)
    if len(wanted) <= 3 * columns.any(axis=0).sum():
        return None
    weights = np.ones(len(wanted))
    for _ in range(3):  # each joint is weighed by its own error
        weighed = columns * weights[:, None]
        weighed /= (sizes := np.linalg.norm(weighed, axis=0) + 1e-12)
        covariance = np.linalg.inv(weighed.T @ weighed + 1e-9 * np.eye(len(sizes))) / np.outer(sizes, sizes)
        solution = covariance @ columns.T @ (wanted * weights**2)
        squares = np.bincount(joints, (wanted - columns @ solution) ** 2)[joints] / np.bincount(joints)[joints]
        weights = 1 / np.maximum(np.sqrt(squares), _FINEST)
    found, errors = solution[: len(default)], _LASTING * np.sqrt(np.diag(covariance))[: len(default)]
    is_clear = errors < _VAGUEST * found
    found = np.clip(found, kind.least, kind.most)
    if not (is_clear & (np.abs(found - default) > np.maximum(errors, _SAME * default))).any():
        return None
    found = np.where(is_clear, found, default * np.median((found / default)[is_clear]))
    return np.array([float(f"{each:.3g}") for each in np.clip(found, kind.least, kind.most)])


def _equations(arm: Nominal, controller: Controller, states: NDArray[np.void]) -> Array:
    """A row for each joint whose motor turns: the factors of K, D and the other unknowns, the torque, the joint."""
    data = arm.data
    arm.configure(states[0])
    q = states["q"][:-1].mean(axis=0)  # the controller saw the state before
    q_d, dq_d, ddq_d, tau_J = (states[name][1:].mean(axis=0) for name in ("q_d", "dq_d", "ddq_d", "tau_J"))
    ddq_d -= _FEED_FORWARD_LAG * (states["ddq_d"][-1] - states["ddq_d"][0]) / _WINDOW
    speeds = np.diff(states["q"] + states["tau_J"] / data.stiffness, axis=0) / DT  # the motors'
    dq = speeds.mean(axis=0)
    ddq = (speeds[-2:] - speeds[:2]).mean(axis=0) / ((_WINDOW - 2) * DT)
    torque = tau_J - arm.torques(q, dq, ddq_d)
    error = q_d - (DT + data.tracking_lag) * dq_d - q
    rate = dq_d - data.tracking_lag * ddq_d - (states["dtheta"][:-1].mean(axis=0) if states["dtheta"].any() else dq)
    axes = chord = np.eye(7)
    nullspace = np.zeros((7, 7))
    if controller is Controller.CartesianImpedance:
        axes, nullspace = arm.tool_axes()
        arm.torques(q + error / 2, dq, ddq_d)  # a soft arm sags so far that the pose's error bends with it
        chord, _ = arm.tool_axes()
    torque -= data.K_nullspace * nullspace @ error
    own = (np.diag(each) for each in (np.sign(dq), dq, ddq, ddq_d, states["tau_J"][-1] - states["tau_J"][0]))
    rows = np.column_stack([axes.T * (chord @ error), axes.T * (axes @ rate), nullspace @ rate, *own, torque, range(7)])
    return np.asarray(rows[(speeds * np.sign(dq)).min(axis=0) > _MOVING])
