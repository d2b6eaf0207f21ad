"""The last cycles of a motion, as `franka::logToCSV` keeps them, with the bounds that rounding leaves on each number.

A row holds a command, and the state that came next. So a command answers the state of the row above it.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from franka_sim._util.compiled.structs import Array
from franka_sim._util.errors import SetupError
from franka_sim.apps.postmortem.bounded import Bounded
from franka_sim.apps.recording.logs.columns import COMMANDS, LOGGED_STATES, RATE
from franka_sim.apps.recording.run import Run, Wanted
from franka_sim.robot.fci.enums import Generator
from franka_sim.robot.firmware.cycle import WINDOW

WANTED = Wanted(state_fields=(RATE, *LOGGED_STATES), commands=True, last_rows=1000)
COMMANDED = {
    Generator.JointPosition: "cmd.q_d",
    Generator.CartesianPosition: "cmd.O_T_EE_d",
    Generator.CartesianVelocity: "cmd.O_dP_EE_d",
    Generator.JointVelocity: "cmd.dq_d",
    Generator.NoGenerator: "cmd.tau_J_d",
}
_FLOAT32 = 2.0**-24  # protocol 10 sends the state in single precision


@dataclass(frozen=True)
class ExceptionLog:
    """One motion's last cycles, a row for each."""

    lines: list[int]  # in the file
    times: NDArray[np.int64]  # `state.time`, in ms
    success_rate: Array
    signals: Mapping[str, Bounded]  # by their names in `logToCSV`; a command that the file lacks is zero
    digits: int  # the most significant digits of any number

    @staticmethod
    def of(run: Run, role: str) -> "ExceptionLog":
        """Takes a run that was opened with WANTED."""
        assert run.text
        lines, _, digits, rounding = run.text
        states = np.concatenate([*run.states(role)])
        commands = np.concatenate([piece.commands[role].values for piece in run.pieces()])
        for row in np.flatnonzero(np.diff(states["message_id"]) <= 0)[:1]:
            fix = "keep one log in a file, in its order and with every digit of the time"
            raise SetupError(f"{run.path}, line {lines[row + 1]}: time: it must rise from row to row; {fix}")
        signals = {
            f"state.{name}": Bounded(states[name], rounding["states", name] + np.abs(states[name]) * _FLOAT32)
            for name in LOGGED_STATES
        }
        signals |= {name: Bounded.zeros((len(lines), width)) for name, width, _ in COMMANDS.values()}
        for field in run.robots[role].command_fields:
            signals[COMMANDS[field][0]] = Bounded(commands[field], rounding["commands", field])
        return ExceptionLog([*lines], states["message_id"], states[RATE], signals, digits)

    @cached_property
    def generator(self) -> Generator:
        used = (kind for kind, name in COMMANDED.items() if self.signals[name].value.any())
        return next(used, Generator.JointVelocity)

    @cached_property
    def lost(self) -> NDArray[np.int64]:
        """For each row, the cycles without a command just before it: a gap in the times, or a fall of the success rate.

        The rate is zero once the motion has ended, which says nothing.
        """
        fall = np.rint(-WINDOW * np.diff(self.success_rate, prepend=self.success_rate[0])) * (self.success_rate > 0)
        return np.asarray(np.maximum(np.diff(self.times, prepend=self.times[0] - 1) - 1, fall), np.int64)
