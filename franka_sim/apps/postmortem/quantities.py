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
"""Keyed as a rule's `Signal` is: by the state's field, and whether it is differentiated. Each has the log's rows."""

_JOINTS = (("q_d", False), ("dq_d", False), ("ddq_d", False), ("ddq_d", True))
_TWIST = (("O_dP_EE_c", False), ("O_ddP_EE_c", False), ("O_ddP_EE_c", True))
_IK_DOUBT = 0.05  # the share by which the robot's inverse kinematics may differ from ours; our guess
_AXIS_ROUNDING = 1.75  # a rotation's error in rad, over that of its matrix's entries


class Kinematics:
    """The arm's model, with the end effector's origin where the log shows it, or else where a hand has it."""

    def __init__(self, model: ArmModel, log: ExceptionLog) -> None:
        self.model, self.data, self.state = model, ArmData(), RobotState()
        self._settings = model.power_on(self.data, self.state)
        if len(taken := np.flatnonzero(log.signals[COMMANDED[log.generator]].value[:-1].any(axis=1))):
            self._find_end_effector(log, taken[log.lost[taken] == 0].tolist())

    def at(self, q: Array) -> tuple[Array, Array]:
        """The end effector's pose and Jacobian."""
        self.state.q = q
        refresh_poses(self.data, self.state)
        return matrix(self.state.O_T_EE).copy(), self.data.measured.J.T.copy()

    def _find_end_effector(self, log: ExceptionLog, rows: Sequence[int]) -> None:
        """Its offset from a hand's, by least squares over the commands that the robot took."""
        q, dq, commands = (log.signals[name].value for name in ("state.q_d", "state.dq_d", COMMANDED[log.generator]))
        effects, misses = [1e-3 * np.eye(3)], [np.zeros(3)]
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
    signals, generator = log.signals, log.generator
    found: Quantities = {
        (name, False): signals[f"state.{name}"] for name in ("q", "dq", "tau_J", "tau_ext_hat_filtered")
    }
    found |= _in_the_base_frame(log, arm)
    found["tau_J_d", False], found["tau_J_d", True] = _follow(log, signals["cmd.tau_J_d"], 1)
    echo, commands = _joint_echo(log), signals[COMMANDED[generator]]
    free_start = protocol >= STARTS_ANYWHERE
    if generator is Generator.JointPosition:
        found |= zip(_JOINTS, _follow(log, commands, 3, echo[:3], free_start), strict=True)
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
    """The commands and `order` backward differences, each against the state that the command answers.

    The robot keeps the first `order` of them, and goes on from those in a lost cycle. Where the log has their `echo`,
    that corrects and sharpens them. With a `free_start`, the first command is the motion's starting point.
    """
    (count, width), first, lost = commands.value.shape, first_command(log), log.lost
    found = [Bounded.zeros((count, width), UNKNOWN) for _ in range(order + 1)]
    kept = [commands[0], *(Bounded.zeros(width, UNKNOWN) for _ in range(1, order))]
    for row in range(1, count):
        if row == first:
            kept = [kept[0], *(Bounded.zeros(width) for _ in range(1, order))]
        if echo:
            told = [each[row - 1] for each in echo]
            kept = [
                own.unless(~own.agrees(it) | (it.error < own.error), it) for own, it in zip(kept, told, strict=True)
            ]
        if row < (first or 0) or (order == 3 and not commands.value[row].any()):
            continue  # no command was sent
        if row == first and free_start:
            kept[0] = Bounded(commands.value[row], -commands.error[row])  # so that their difference is exactly zero
        taken = [commands[row]]
        for level in range(order):
            if echo and row < count - 1 and not lost[row]:  # the last state shows the robot braking
                it = echo[level][row]
                taken[-1] = taken[-1].unless(taken[-1].agrees(it) & (it.error < taken[-1].error), it)
            taken.append((taken[-1] - kept[level]) * (1 / DT))
        for whole, value in zip(found, taken, strict=True):
            whole[row] = value
        cycles = int(log.times[row] - log.times[row - 1])
        if cycles > 1:  # the command was late, or else it arrived and the states after it were lost
            kept = [a.or_else(b) for a, b in zip(_coast(kept, cycles), _coast(taken[:-1], cycles - 1), strict=True)]
        else:
            kept = _coast(kept, 1) if lost[row] else taken[:-1]
    return found


def _coast(kept: Sequence[Bounded], cycles: int) -> list[Bounded]:
    """As the robot does without commands: the highest derivative that it keeps stays as it is."""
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
    """The states show what the joints made of each command but the last. For that one, the Jacobian does."""
    found = [Bounded.stack([each[row] for row in range(len(each.value))]) for each in echo]
    inverse = np.asarray(np.linalg.pinv(arm.at(echo[0].value[-2])[1]), float)
    before = jerks[-2] if jerks.error[-2].max() < UNKNOWN or echo[1].value[-2].any() else Bounded.zeros(6)
    found[3][-1] = echo[3][-2] + (jerks[-1] - before).through(inverse, _IK_DOUBT)
    for level in (2, 1, 0):
        found[level][-1] = echo[level][-2] + found[level + 1][-1] * DT
    return found


def _as_coordinates(poses: Bounded) -> Bounded:
    """Each pose's position, and its turn since the first as a sum of small rotation vectors. No pose stays zero."""
    sent = poses.value.any(axis=1)
    axes = poses.value[sent].reshape(-1, 4, 4)[:, :3, :3]
    sines = np.cross(axes[:-1], axes[1:]).sum(axis=1) / 2
    cosines, sizes = ((axes[:-1] * axes[1:]).sum(axis=(1, 2)) - 1) / 2, np.linalg.norm(sines, axis=1)
    turns = sines * (np.arctan2(sizes, cosines) / np.maximum(sizes, 1e-300))[:, None]
    found = Bounded.zeros((len(poses.value), 6))
    found.value[:, :3], found.error[:, :3] = poses.value[:, 12:15], poses.error[:, 12:15]
    found.value[np.flatnonzero(sent)[1:], 3:] = np.cumsum(turns, axis=0)
    found.error[:, 3:] = _AXIS_ROUNDING * poses.error[:, :11].max(axis=1, keepdims=True)
    return found


def _in_the_base_frame(log: ExceptionLog, arm: Kinematics) -> Quantities:
    """The external wrench about the base, and the end effector's velocity in the places of its position."""
    wrenches, speeds = Bounded.zeros((len(log.times), 6)), Bounded.zeros((len(log.times), 16))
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
    """The first row stays."""
    return Bounded(*(np.vstack([part[:1], part[:-1]]) for part in (rows.value, rows.error)))
