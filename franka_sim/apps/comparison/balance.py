"""The torque that one run's arm needed beyond the other's, averaged over each stretch. Δ is the first less the other.

    link  = Δtau_J - ΔID(q, dq, ddq)                      past the torque sensor: a load, a contact, the sensor's offset
    total = Δu - ΔID(q, dq, ddq) - B Δddq                 the same, plus the motor's friction

ID is the nominal model's inverse dynamics, and B the motor's inertia. u is the controller's torque on top of its
model's: tau_J_d, or K (q_d - q) + D (dq_d - dq). So both hold under any controller, and after any restart.
"""

from collections import deque

import numpy as np
from numpy.typing import NDArray

from franka_sim._util.compiled.structs import Array
from franka_sim.apps.comparison.bench import Bench
from franka_sim.apps.comparison.cycles import Source
from franka_sim.apps.comparison.requests import requests_of
from franka_sim.apps.comparison.stretches import Stretch
from franka_sim.apps.comparison.torques import Nominal, torques
from franka_sim.robot.fci.enums import Command, Controller
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.firmware.arm.nominal import ArmModel
from franka_sim.robot.firmware.arm.records import ArmData
from franka_sim.robot.firmware.motion import Rejected

_SHORTEST = 30  # ticks in a stretch whose acceleration is worth knowing
_LEVER = 0.1  # m
ROW = np.dtype(
    [
        ("tick", "i8"),
        *((name, "f4", 7) for name in ("q", "speed", "apart", "link", "total")),
        ("load", "f4", (7, 4)),
    ]
)
"""`speed` is the slower run's, or 0 if the joint turns round. `apart` is Δq. `load` has the torques for 1 kg on the
flange, and for 1 kg m along each of its axes."""


class Balance:
    """One arm's `rows`, a ROW for each stretch that was added."""

    def __init__(self, model: ArmModel, source: Source, role: str) -> None:
        self._arm = Nominal(model)
        self._flange = model.origins[7]
        self._point = ArmData(origins=self._arm.data.origins)  # an arm whose only mass is 1 kg at one point of link 7
        self._point.mass[6] = 1
        self._source = source
        impedances = (Command.SetJointImpedance, Command.SetCartesianImpedance)
        self._setters = deque(
            each for each in requests_of(source.run) if each.role == role and each.setter in impedances
        )
        self._rows = bytearray()

    @property
    def rows(self) -> NDArray[np.void]:
        return np.frombuffer(bytes(self._rows), ROW)

    def jacobian(self, q: Array) -> Array:
        """The end effector's twist for each joint's unit speed, 6 by 7."""
        self._arm.torques(q, np.zeros(7), np.zeros(7))
        return self._arm.data.measured.J.T.copy()

    def add(self, stretch: Stretch) -> None:
        first, other = stretch.first, stretch.other
        if (span := stretch.ticks[-1] - stretch.ticks[0]) < _SHORTEST:
            return
        self._configure(stretch)
        data, state = self._arm.data, self._arm.state
        row = np.zeros((), ROW)

        def apart(name: str) -> Array:
            return np.asarray((first[name] - other[name]).mean(axis=0))

        needed = np.zeros(7)
        for sign, states in ((-1, other), (1, first)):
            q, dq = states["q"].mean(axis=0), states["dq"].mean(axis=0)
            ddq = (states["dq"][-1] - states["dq"][0]) / (span * DT)
            needed += sign * torques(data, state, q, dq, ddq)
            weight = torques(data, state, q, data.zeros, data.zeros)  # which the controllers add by themselves
            row["total"] += sign * (weight - data.motor_inertia * ddq)
        for column, point in enumerate(np.vstack([np.zeros(3), _LEVER * np.eye(3)])):
            self._point.com[6] = self._flange[:3, :3] @ point + self._flange[:3, 3]
            own = torques(self._point, state, q, dq, ddq)
            row["load"][:, column] = (own - row["load"][:, 0]) / _LEVER if column else own
        speeds = np.vstack([first["dq"], other["dq"]])
        row["tick"], row["q"], row["apart"] = stretch.ticks[0], q, apart("q")
        row["speed"] = np.maximum(speeds.min(axis=0), 0) + np.minimum(speeds.max(axis=0), 0)
        row["link"] = apart("tau_J") - needed
        if client := self._source.feedback:
            torque = -client.kp * apart("q") - client.kd * apart("dq")
        elif stretch.leg.controller is Controller.ExternalController:
            torque = apart("tau_J_d")
        else:
            stiffness, damping = self._gains(stretch.leg.controller)
            torque = stiffness @ (apart("q_d") - apart("q")) + damping @ (apart("dq_d") - apart("dq"))
        row["total"] += torque - needed
        self._rows += row.tobytes()

    def _configure(self, stretch: Stretch) -> None:
        while self._setters and self._setters[0].tick < stretch.ticks[0]:
            request = self._setters.popleft()
            try:
                self._arm.settings.apply(Command[request.name], request.fields)
            except (Rejected, KeyError, TypeError, ValueError):
                continue
        self._arm.configure(stretch.other[0] if stretch.other[0]["F_T_NE"].any() else stretch.first[0])

    def _gains(self, controller: Controller) -> tuple[Array, Array]:
        """An internal controller's stiffness and damping in joint space, at the pose that was last worked out."""
        data = self._arm.data
        if controller is Controller.JointImpedance:
            return np.diag(data.K_theta), np.diag(data.damping_ratio * data.D_theta)
        along_tool, nullspace = self._arm.tool_axes()
        stiffness, damping = (along_tool.T @ np.diag(each) @ along_tool for each in (data.K_x, data.D_x))
        return stiffness + data.K_nullspace * nullspace, damping


def balances_of(source: Source, bench: Bench) -> dict[str, Balance]:
    """An empty one for each arm that is compared, by the run's role."""
    arms = bench.config.preset.arms
    return {own: Balance(bench.model(role), source, own) for own, role in bench.roles.items() if role in arms}
