"""Replays a log's commands on the emulator's own joints and controllers, fast enough to fit them.

    (M + armature) ddq = the gears' torque - bias                            the links
    tau_J_d += clamp(g (torque + kp (q_d - q) + kd (dq_d - dq) - tau_J_d))   a client that sends torques

g is the gain of libfranka's low-pass filter, and the clamp is its limit on the torque's rate. The links' inertia M and
their bias (weight and Coriolis torque) are taken along the logged path, from which a replay strays by a milliradian or
so. That spares the engine, and makes a replay some hundred times quicker than the rig.
"""

import contextlib
import math
from collections.abc import Iterator, Sequence
from typing import Annotated

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.signal import lfilter, savgol_filter

from franka_sim._util.compiled.structs import Array, Reals7, Struct, Table, struct, table
from franka_sim._util.errors import SetupError
from franka_sim._util.jit import compile_kernels, helper, kernel
from franka_sim._util.spatial import clamp
from franka_sim.apps.calibration.client import Client
from franka_sim.apps.calibration.logs import Log
from franka_sim.robot.description.dynamics import ArmDynamics
from franka_sim.robot.fci.enums import Command
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.firmware.arm.checks import TORQUE_RATE
from franka_sim.robot.firmware.arm.filters import OFF, low_pass_gain
from franka_sim.robot.firmware.arm.impedance import cartesian_impedance, hold_joints, pass_torques
from franka_sim.robot.firmware.arm.model import forward, inverse_dynamics, store_end_effector
from franka_sim.robot.firmware.arm.nominal import ArmModel
from franka_sim.robot.firmware.arm.records import ArmData
from franka_sim.robot.firmware.arm.sensing import DQ_GAIN, read_joints
from franka_sim.robot.firmware.arm.settings import Settings
from franka_sim.robot.firmware.motion import Rejected
from franka_sim.robot.firmware.records import RobotState
from franka_sim.robot.joints import ArmJoint, ArmJoints
from franka_sim.server.rig.builder import servos_of
from franka_sim.world.physics.gears import Gear, Gears, gear_armature, place, pull, set_mechanics, turn

SIGNALS = ("q", "dq", "tau_J")


@struct
class _Row(Struct):
    """One tick of a log."""

    q: Reals7
    dq: Reals7
    bias: Reals7  # the links' torques on the logged path, without acceleration
    gravity: Reals7
    inertia: Annotated[Array, (7, 7)]
    uncompensated: Reals7  # the part of those torques that the robot's controller did not know of
    # The answer to this tick's state.
    q_d: Reals7
    dq_d: Reals7
    ddq_d: Reals7
    torque: Reals7


@struct
class _Client(Struct):
    """The logged client's controller, and the replayed links."""

    sends_torque: bool
    holds_pose: bool  # whether the robot's controller is Cartesian impedance
    filter_gain: float
    kp: Reals7
    kd: Reals7
    armature: Reals7
    q: Reals7
    dq: Reals7
    equations: Annotated[Array, (7, 8)]


_Rows = Table[_Row]
# A logged torque alone would let the replay drift off. This PD about the logged path keeps it near, as the client's
# own did. It adds nothing where the replay is right, and is soft enough to be stable on any arm.
_HOLDING = ((600, 600, 600, 600, 100, 100, 50), (30, 30, 30, 30, 6, 6, 3))
_LOOSEST = 0.02  # rad of tracking error, beyond which the internal controller is not believed to have run
_BLOCK = 500  # ticks; every fourth block is held out
_SMOOTHING = 41  # ticks; a logged q_d is too coarse to differentiate twice


@kernel
def _weigh(arm: ArmData, state: RobotState, rows: _Rows) -> None:
    """Fills in the links' torques and inertia along the path."""
    for k in range(len(rows)):
        row = rows[k]
        forward(arm, row.q, arm.measured)
        inverse_dynamics(arm, state, arm.measured, row.dq, arm.zeros, row.bias)
        inverse_dynamics(arm, state, arm.measured, arm.zeros, arm.zeros, row.gravity)
        for i in range(7):
            for j in range(7):
                arm.torque[j] = i == j
            inverse_dynamics(arm, state, arm.measured, arm.zeros, arm.torque, row.inertia[i])
            for j in range(7):
                row.inertia[i, j] -= row.gravity[j]


@helper
def _solve(client: _Client) -> None:
    """Gauss-Jordan elimination of seven positive definite equations. The last column becomes the solution."""
    table = client.equations
    for i in range(7):
        for j in range(7):
            if j != i:
                factor = table[j, i] / table[i, i]
                for column in range(i + 1, 8):
                    table[j, column] -= factor * table[i, column]
    for i in range(7):
        table[i, 7] /= table[i, i]


@helper
def _hold_pose(arm: ArmData, state: RobotState, joints: ArmJoints) -> None:
    forward(arm, state.q, arm.measured)
    store_end_effector(state.O_T_EE, arm.measured)
    forward(arm, state.q_d, arm.desired)
    store_end_effector(state.O_T_EE_d, arm.desired)
    cartesian_impedance(arm, state, joints)


@kernel
def _springs(arm: ArmData, state: RobotState, joints: ArmJoints, q: Array, q_d: Array, out: Array) -> None:
    """The torques with which Cartesian impedance draws each q to its q_d, at rest. All are (rows, 7), but flat."""
    for k in range(len(q) // 7):
        for i in range(7):
            state.q[i], state.q_d[i] = q[7 * k + i], q_d[7 * k + i]
        _hold_pose(arm, state, joints)
        for i in range(7):
            out[7 * k + i] = joints[i].tau - arm.model_torque[i]


@kernel
def _replay(
    arm: ArmData,
    state: RobotState,
    gears: Gears,
    joints: ArmJoints,
    client: _Client,
    rows: _Rows,
    silence: Array,
    out: Array,
) -> None:
    """Runs the rows' commands. `out`, of shape (ticks, 3, 7) but flat, gets q, dq and tau_J of each tick."""
    q, dq = client.q, client.dq
    equations = client.equations
    for i in range(7):
        q[i], dq[i] = rows[0].q[i], rows[0].dq[i]
        place(gears[i], joints[i], q[i], dq[i], rows[0].bias[i] + gears[i].drag, silence)
    for k in range(len(rows)):
        row = rows[k]
        read_joints(arm, state, joints)
        for i in range(7):
            if k == 0:
                state.dq[i] = dq[i]
            out[21 * k + i], out[21 * k + 7 + i], out[21 * k + 14 + i] = state.q[i], state.dq[i], state.tau_J[i]
            if client.sends_torque:
                wanted = client.kp[i] * (row.q_d[i] - state.q[i]) + client.kd[i] * (row.dq_d[i] - state.dq[i])
                step = client.filter_gain * (row.torque[i] + wanted - state.tau_J_d[i])
                state.tau_J_d[i] += clamp(step, -TORQUE_RATE * DT, TORQUE_RATE * DT)
                arm.model_torque[i] = row.gravity[i]
            else:
                state.q_d[i], state.dq_d[i] = row.q_d[i], row.dq_d[i]
                arm.feed_forward[i] = row.ddq_d[i]
                arm.model_torque[i] = row.bias[i]
                for j in range(7):
                    arm.model_torque[i] += row.inertia[i, j] * row.ddq_d[j]
            arm.model_torque[i] -= row.uncompensated[i]
        if client.sends_torque:
            pass_torques(arm, state, joints)
        elif client.holds_pose:
            _hold_pose(arm, state, joints)
            for i in range(7):
                joints[i].tau -= row.uncompensated[i]
        else:
            hold_joints(arm, state, joints)
        for i in range(7):
            for j in range(7):
                equations[i, j] = row.inertia[i, j]
            equations[i, i] += client.armature[i]
            arm.torque[i] = pull(gears[i], joints[i], dq[i])
            equations[i, 7] = arm.torque[i] - row.bias[i]
        _solve(client)
        for i in range(7):
            dq[i] += DT * equations[i, 7]
            q[i] += DT * dq[i]
            turn(gears[i], joints[i], q[i], dq[i], arm.torque[i] - client.armature[i] * equations[i, 7], silence)


def at_each_tick(log: Log, values: Array, ahead: int = 0) -> Array:
    """A logged signal at every tick, or that many ticks ahead."""
    return np.asarray(CubicSpline(log.ticks, values)(np.arange(log.ticks[-1] + 1) + ahead))


def link_torques(model: ArmModel, q: Array, dq: Array, ddq: Array) -> Array:
    """The torques in Nm that the links and the end effector need for each row of a motion, without friction."""
    compile_kernels()
    model.power_on(arm := ArmData(), state := RobotState())
    rows = table(_Row, len(q))
    rows["q"], rows["dq"] = q, dq
    _weigh(arm, state, rows)
    return np.asarray(rows["bias"] + np.einsum("kij,kj->ki", rows["inertia"], ddq))


class Replay:
    """One log, ready to be run with any dynamics. `real` has its q, dq and tau_J, with NaN for what it lacks."""

    def __init__(self, log: Log, model: ArmModel, client: Client, hold_out: bool = True) -> None:
        compile_kernels()
        self.log = log
        self._given = client
        signals = log.signals
        self.held_out = hold_out & (log.ticks // _BLOCK % 4 == 2)  # the rows that a fit must not see
        self.real = np.stack([signals.get(name, np.full((len(log.ticks), 7), np.nan)) for name in SIGNALS], axis=1)
        self._arm = arm = ArmData()
        self._state = state = RobotState()
        self._client = _Client()
        settings = model.power_on(arm, state)
        if stiffness := client.joint_impedance or log.setup.joint_impedance:
            settings.set_joint_impedance(np.array(stiffness, float))
        arm.effort[:], arm.velocity[:] = ([joint[name] for joint in model.limits] for name in ("effort", "velocity"))
        arm.lowest[:], arm.highest[:] = -math.inf, math.inf
        self._rows = rows = table(_Row, log.ticks[-1] + 1)
        rows["q"] = at_each_tick(log, signals["q"])
        rows["dq"] = savgol_filter(rows["q"], _SMOOTHING, 3, deriv=1, delta=DT, axis=0)
        _weigh(arm, state, rows)
        self.controller = self._take_commands(client)
        if not self.sends_torque and (log.setup.frames if log.setup.is_known else client.cartesian_impedance):
            self._use_cartesian_impedance(settings, client.cartesian_impedance or log.setup.cartesian_impedance)
        self._as_built = arm.array.copy(), state.array.copy()

    @property
    def sends_torque(self) -> bool:
        return bool(self._client.sends_torque)

    @property
    def stiffness(self) -> str:
        """In words, the stiffness of the robot's controller and where it is from, unless the client sends torques."""
        if self.sends_torque:
            return ""
        flag, field = ("cartesian", "K_x") if self._client.holds_pose else ("joint", "K_theta")
        name = f"{flag}_impedance"
        sources = ((self._given, "as given"), (self.log.setup, "as the run set it"))
        how = next((words for source, words in sources if getattr(source, name)), "the default, as the run sets none")
        values = ",".join(f"{each:g}" for each in self._as_built[0][field].ravel())
        return f"taking --{flag}-impedance {values}, {how}"

    def leave_uncompensated(self, torques: Array) -> None:
        """Sets, for each tick, the torques of a load that the robot carried and was not configured for."""
        self._rows["uncompensated"] = torques

    @contextlib.contextmanager
    def carrying(self, torques: Array, is_excess: bool) -> Iterator[None]:
        """In the block, the robot leaves these further torques uncompensated, or else tau_J bears them as well."""
        values = self._rows["uncompensated"] if is_excess else self.real[:, 2]
        kept = values.copy()
        values += torques if is_excess else -torques[self.log.ticks]
        try:
            yield
        finally:
            values[:] = kept

    def sag(self, dynamics: ArmDynamics) -> Array:
        """At each of the log's rows, the torque in Nm that would bend the replay's controller to the logged q."""
        if self._client.holds_pose:
            q = self.run(dynamics)[:, 0].flatten()
            self._arm.array[:], self._state.array[:] = self._as_built
            _springs(self._arm, self._state, table(ArmJoint, 7), self.real[:, 0].flatten(), q, out := np.empty(len(q)))
            return out.reshape(-1, 7)
        stiffness = self._client.kp if self.sends_torque else self._as_built[0]["K_theta"]
        return np.asarray(stiffness * (self.run(dynamics)[:, 0] - self.real[:, 0]))

    def run(self, dynamics: ArmDynamics, is_bounded: bool = True) -> Array:
        """The emulator's q, dq and tau_J, shaped as `real`. Unless `is_bounded`, friction may start with any load."""
        arm, state = self._arm, self._state
        gears = table(Gear, 7)
        arm.array[:], state.array[:] = self._as_built
        servos_of(dynamics).write(arm)
        set_mechanics(gears, dynamics)
        gears["torque_offset"] = dynamics.torque_offset or 0
        self._client.armature = gear_armature(dynamics)
        # The last motion has left the links' friction loaded, and the first tau_J shows by how much.
        loaded = np.nan_to_num(self.real[0, 2] - self._rows[0].bias - gears["torque_offset"])
        gears["drag"] = np.clip(loaded, -gears["link_friction"], gears["link_friction"]) if is_bounded else loaded
        out = np.empty((len(self._rows), len(SIGNALS), 7))
        _replay(arm, state, gears, table(ArmJoint, 7), self._client, self._rows, np.zeros(1), out.ravel())
        out = out[self.log.ticks]
        if self.log.is_relative:
            out[:, 0] -= np.mean(out[:, 0] - self.real[:, 0], axis=0)
        return out

    def _use_cartesian_impedance(self, settings: Settings, stiffness: Sequence[float] | None) -> None:
        self.controller = "Cartesian impedance"
        self._client.holds_pose = True
        self._arm.ideal_sensors = False  # with which that controller would cancel the friction
        if frames := self.log.setup.frames:
            self._state.F_T_NE, self._state.EE_T_K = frames
        try:
            settings.apply(Command.SetCartesianImpedance, {"K_x": stiffness or self._arm.K_x})
        except Rejected as error:
            raise SetupError(f"{self.log.path}: its Cartesian impedance is not valid: {error}") from None

    def _take_commands(self, client: Client) -> str:
        """Fills in the answer to each tick's state, and returns the name of the controller."""
        log, signals = self.log, self.log.signals
        rows = self._rows
        gain = low_pass_gain(client.low_pass) if client.low_pass < OFF else 1.0
        torque = next((name for name in ("tau_J_d", "tau_cmd") if name in signals and signals[name].any()), None)
        target = next((name for name in ("q_d", "q_desired") if name in signals), None)
        complete = np.median(np.diff(log.ticks)) == 1
        if torque and not client.kp:
            if not complete:
                raise SetupError(f"{log.path}: a log of torques needs a row for each ms; or log q_d, and give --kp")
            # A state echoes the answer to the state before it.
            echoed = torque == "tau_J_d"
            self._state.tau_J_d[:] = signals[torque][0] if echoed else 0
            self._send(self._held(signals[torque], int(echoed)), 1.0 if echoed else gain)
            return "torque control"
        if not target:
            commands = "tau_J_d, tau_cmd, q_d, q_desired, dq_d, O_T_EE_c or O_dP_EE_c"
            raise SetupError(f"{log.path} holds no command; it needs the columns of {commands}")
        if client.kp and client.kd:
            wanted = self._held(signals[target])
            ahead = client.coriolis * (rows["bias"] - rows["gravity"])
            if complete:  # its torques can be worked out, and then a PD that rings cannot make the replay chaotic
                self._send(ahead + client.kp * (wanted - rows["q"]) - client.kd * self._speeds(), gain)
            else:
                self._send(ahead, gain, (client.kp, client.kd))
                rows["q_d"], rows["dq_d"] = wanted, 0
            return "torque PD"
        is_known = client.joint_impedance or client.cartesian_impedance or log.setup.joint_impedance or log.setup.frames
        if (error := np.abs(signals[target] - signals["q"]).max()) > _LOOSEST and not is_known:
            raise SetupError(
                f"{log.path} holds no torque, and q strays {error:.3f} rad from {target}, which the usual joint "
                "impedance would not allow; give the client's PD with --kp and --kd, or its --joint-impedance"
            )
        path = at_each_tick(log, signals[target], int(target == "q_d"))
        if target == "q_desired":  # libfranka's filter: y += gain (x - y)
            path = path[0] + lfilter([gain], [1, gain - 1], path - path[0], axis=0)
        rows["q_d"], speed, rows["ddq_d"] = (savgol_filter(path, _SMOOTHING, 4, n, DT, axis=0) for n in range(3))
        rows["dq_d"] = speed - rows["ddq_d"] * DT / 2  # the robot's is a backward difference
        return "joint impedance"

    def _send(self, torques: Array, filter_gain: float, pd: Sequence[Sequence[float]] = _HOLDING) -> None:
        """Makes the client send these torques, plus a PD of those gains about the logged path."""
        self._rows["torque"] = torques
        self._rows["q_d"], self._rows["dq_d"] = self._rows["q"], self._speeds()
        self._client.sends_torque = True
        self._client.filter_gain = filter_gain
        self._client.kp[:], self._client.kd[:] = pd

    def _speeds(self) -> Array:
        """The logged dq at every tick, or else a robot's own estimate: dq += DQ_GAIN (Δq / DT - dq)."""
        if "dq" in self.log.signals:
            return at_each_tick(self.log, self.log.signals["dq"])
        steps = np.diff(q := self._rows["q"], axis=0, prepend=q[:1])
        return np.asarray(lfilter([DQ_GAIN], [1, DQ_GAIN - 1], steps / DT, axis=0))

    def _held(self, values: Array, ahead: int = 0) -> Array:
        return np.asarray(values[np.searchsorted(self.log.ticks, np.arange(len(self._rows)) + ahead, "right") - 1])
