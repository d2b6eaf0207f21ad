"""Works out what the robot judged in each cycle of a log: the commands' derivatives, and what the arm measured."""

from collections.abc import Sequence

import numpy as np

from franka_sim._util.compiled.structs import Array
from franka_sim._util.rigid import transform
from franka_sim.apps.postmortem.bounded import UNKNOWN, Bounded
from franka_sim.apps.postmortem.log import COMMANDED, ExceptionLog
from franka_sim.robot.fci.enums import Generator
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.fci.versions import STARTS_ANYWHERE
from franka_sim.robot.firmware.arm.model import NO_WRENCH
from franka_sim.robot.firmware.arm.nominal import ArmModel
from franka_sim.robot.firmware.arm.records import ArmData
from franka_sim.robot.firmware.arm.sensing import refresh_poses
from franka_sim.robot.firmware.arm.settings import matrix
from franka_sim.robot.firmware.records import RobotState

Quantities = dict[tuple[str, bool], Bounded]
"""What the rules judge in each row of a log, by the state's field and by whether that is differentiated."""

_MEASURED = ("q", "dq", "tau_J", "tau_ext_hat_filtered")
_JOINTS = (("q_d", False), ("dq_d", False), ("ddq_d", False), ("ddq_d", True))
_TWIST = (("O_dP_EE_c", False), ("O_ddP_EE_c", False), ("O_ddP_EE_c", True))
_IK_DOUBT = 0.05  # the share by which the robot's inverse kinematics may differ from ours; our guess
_AXIS_ROUNDING = 1.75  # a rotation's error in rad, over that of its matrix's entries


class Kinematics:
    """The arm's model, with the end effector's origin where the log shows it, or else where a hand has it."""

    def __init__(self, model: ArmModel, log: ExceptionLog) -> None:
        self.model = model
        self.data = ArmData()
        self.state = RobotState()
        self._settings = model.power_on(self.data, self.state)
        if len(taken := np.flatnonzero(log.signals[COMMANDED[log.generator]].value[:-1].any(axis=1))):
            self._find_end_effector(log, taken[log.lost[taken] == 0].tolist())

    def at(self, q: Array) -> tuple[Array, Array]:
        """The end effector's pose and Jacobian."""
        self.state.q = q
        refresh_poses(self.data, self.state)
        return matrix(self.state.O_T_EE).copy(), self.data.measured.J.T.copy()

    def _find_end_effector(self, log: ExceptionLog, rows: Sequence[int]) -> None:
        """Fits its offset r from a hand's origin p, by least squares over the commands that the robot took.

        A commanded position is p + R r, and a commanded velocity is J dq + ω x R r, with R the hand's rotation.
        """
        q, dq, commands = (log.signals[name].value for name in ("state.q_d", "state.dq_d", COMMANDED[log.generator]))
        effects = [1e-3 * np.eye(3)]  # draws what the log leaves open to zero
        misses = [np.zeros(3)]
        for row in rows:
            pose, jacobian = self.at(q[row])
            if log.generator is Generator.CartesianPosition:
                effects.append(pose[:3, :3])
                misses.append(commands[row, 12:15] - pose[:3, 3])
            elif log.generator is Generator.CartesianVelocity:
                effects.append(np.cross(commands[row, 3:], pose[:3, :3].T).T)
                misses.append(commands[row, :3] - jacobian[:3] @ dq[row])
        offset = np.linalg.lstsq(np.vstack(effects), np.concatenate(misses))[0]
        self._settings.set_end_effector(self.model.end_effector, self.model.F_T_NE @ transform(offset.tolist()))


def first_command(log: ExceptionLog) -> int | None:
    """The row of the motion's first command, if the log goes back to the row before it, which has none."""
    sent = np.any([log.signals[name].value.any(axis=1) for name in COMMANDED.values()], axis=0)
    return int(sent.argmax()) if sent.any() and not sent[0] and not log.signals["state.dq_d"].value[0].any() else None


def quantities(log: ExceptionLog, arm: Kinematics, protocol: int) -> Quantities:
    signals = log.signals
    generator = log.generator
    found: Quantities = {(name, False): signals[f"state.{name}"] for name in _MEASURED}
    found |= _in_the_base_frame(log, arm)
    found["tau_J_d", False], found["tau_J_d", True] = _follow(log, signals["cmd.tau_J_d"], 1)
    echo = _joint_echo(log)
    commands = signals[COMMANDED[generator]]
    if generator is Generator.JointPosition:
        found |= zip(_JOINTS, _follow(log, commands, 3, echo[:3], protocol >= STARTS_ANYWHERE), strict=True)
    elif generator is Generator.JointVelocity:
        rates = _follow(log, commands, 2, echo[1:3])
        found |= zip(_JOINTS, [_row_above(echo[0]) + rates[0] * DT, *rates], strict=True)
    elif generator is not Generator.NoGenerator:
        is_pose = generator is Generator.CartesianPosition
        rates = _follow(log, _as_coordinates(commands), 3, (), True)[1:] if is_pose else _follow(log, commands, 2)
        found |= zip(_TWIST, rates, strict=True)
        found |= zip(_JOINTS, _after_inverse_kinematics(echo, rates[2], arm), strict=True)
    return found


def _follow(
    log: ExceptionLog, commands: Bounded, order: int, echo: Sequence[Bounded] = (), free_start: bool = False
) -> list[Bounded]:
    """The commands x[0] and `order` backward differences x[n + 1] = (x[n] - kept[n]) / DT, in each row.

    `kept` are the first `order` of them from the cycle before, from which the robot goes on in a lost cycle. The
    states' `echo` of them corrects and sharpens them. With a `free_start`, the motion starts at its first command.
    """
    count, width = commands.value.shape
    first = first_command(log)
    found = [Bounded.zeros((count, width), UNKNOWN) for _ in range(order + 1)]
    kept = [commands[0], *(Bounded.zeros(width, UNKNOWN) for _ in range(1, order))]
    for row in range(1, count):
        if row == first:
            kept = [kept[0], *(Bounded.zeros(width) for _ in range(1, order))]
        for level, told in enumerate(each[row - 1] for each in echo):
            kept[level] = kept[level].unless(~kept[level].agrees(told) | (told.error < kept[level].error), told)
        if row < (first or 0) or (order == 3 and not commands.value[row].any()):
            continue  # no command was sent
        if row == first and free_start:
            kept[0] = Bounded(commands.value[row], -commands.error[row])  # so that their difference is exactly zero
        taken = [commands[row]]
        for level in range(order):
            if echo and row < count - 1 and not log.lost[row]:  # the last state shows the robot braking
                it = echo[level][row]
                taken[-1] = taken[-1].unless(taken[-1].agrees(it) & (it.error < taken[-1].error), it)
            taken.append((taken[-1] - kept[level]) * (1 / DT))
        for whole, value in zip(found, taken, strict=True):
            whole[row] = value
        cycles = int(log.times[row] - log.times[row - 1])
        if cycles > 1:  # the command was late, or else it arrived and the states after it were lost
            kept = [a.or_else(b) for a, b in zip(_coast(kept, cycles), _coast(taken[:-1], cycles - 1), strict=True)]
        else:
            kept = _coast(kept, 1) if log.lost[row] else taken[:-1]
    return found


def _coast(kept: Sequence[Bounded], cycles: int) -> list[Bounded]:
    """Extrapolates as the robot does without commands: x[n] += x[n + 1] DT in each cycle, and the highest stays."""
    kept = list(kept)
    for _ in range(min(cycles, 100)):
        for level in range(len(kept) - 2, -1, -1):
            kept[level] = kept[level] + kept[level + 1] * DT
    return kept


def _joint_echo(log: ExceptionLog) -> list[Bounded]:
    """The desired positions, velocities, accelerations and jerks, as the states show them."""
    q, dq = log.signals["state.q_d"], log.signals["state.dq_d"]
    cycles = np.diff(log.times, prepend=log.times[0] - 1)[:, None]
    ddq = (dq - _row_above(dq)) * (1 / DT / cycles)
    ddq[0] = Bounded.zeros(7, UNKNOWN if first_command(log) is None else 0.0)
    jerk = (ddq - _row_above(ddq)) * (1 / DT)
    # Over a gap, this is a mean. It is the last cycle's too, as far as the robot has kept its acceleration.
    ddq = Bounded(ddq.value, ddq.error + (np.abs(jerk.value) + jerk.error) * DT * (cycles - 1))
    return [q, dq, ddq, (ddq - _row_above(ddq)) * (1 / DT)]


def _after_inverse_kinematics(echo: Sequence[Bounded], jerks: Bounded, arm: Kinematics) -> list[Bounded]:
    """The joints' motion under Cartesian commands. The states show it for all but the last command.

    For that one, the joints' jerk changes by pinv(J) times the change of the commanded jerk.
    """
    found = [Bounded(each.value.copy(), each.error.copy()) for each in echo]
    inverse = np.asarray(np.linalg.pinv(arm.at(echo[0].value[-2])[1]), float)
    before = jerks[-2] if jerks.error[-2].max() < UNKNOWN or echo[1].value[-2].any() else Bounded.zeros(6)
    found[3][-1] = echo[3][-2] + (jerks[-1] - before).through(inverse, _IK_DOUBT)
    for level in (2, 1, 0):
        found[level][-1] = echo[level][-2] + found[level + 1][-1] * DT
    return found


def _as_coordinates(poses: Bounded) -> Bounded:
    """Each pose's position, and its turn since the first as a sum of rotation vectors. A row without a pose is 0."""
    sent = poses.value.any(axis=1)
    axes = poses.value[sent].reshape(-1, 4, 4)[:, :3, :3]
    sines = np.cross(axes[:-1], axes[1:]).sum(axis=1) / 2
    cosines = ((axes[:-1] * axes[1:]).sum(axis=(1, 2)) - 1) / 2
    sizes = np.linalg.norm(sines, axis=1)
    turns = sines * (np.arctan2(sizes, cosines) / np.maximum(sizes, 1e-300))[:, None]
    found = Bounded.zeros((len(poses.value), 6))
    found.value[:, :3], found.error[:, :3] = poses.value[:, 12:15], poses.error[:, 12:15]
    found.value[np.flatnonzero(sent)[1:], 3:] = np.cumsum(turns, axis=0)
    found.error[:, 3:] = _AXIS_ROUNDING * poses.error[:, :11].max(axis=1, keepdims=True)
    return found


def _in_the_base_frame(log: ExceptionLog, arm: Kinematics) -> Quantities:
    """The wrench pinv(J^T) tau_ext, taken about the base, and the velocity J dq, in a pose's elements 12 to 14."""
    wrenches = Bounded.zeros((len(log.times), 6))
    speeds = Bounded.zeros((len(log.times), 16))
    for row, q in enumerate(log.signals["state.q"].value):
        pose, jacobian = arm.at(q)
        about_base = np.eye(6)
        about_base[3:, :3] = np.cross(pose[:3, 3], np.eye(3)).T
        if np.linalg.svd(jacobian, compute_uv=False)[-1] >= NO_WRENCH:
            torques = log.signals["state.tau_ext_hat_filtered"][row]
            wrenches[row] = torques.through(about_base @ np.linalg.pinv(jacobian.T), 1e-4)
        speeds[row][12:15] = log.signals["state.dq"][row].through(jacobian[:3])
    return {("O_F_ext_hat_K", False): wrenches, ("O_T_EE", True): speeds}


def _row_above(rows: Bounded) -> Bounded:
    """Each row's predecessor. The first row stands for its own."""
    return Bounded(*(np.vstack([part[:1], part[:-1]]) for part in (rows.value, rows.error)))
