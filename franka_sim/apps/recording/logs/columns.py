"""Finds a robot's signals among the columns of a CSV log, by their names."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from franka_sim._util.schema import Invalid

RATE = "control_command_success_rate"
_JOINT_COLUMN = re.compile(r"(.+?)[ _]?\[?([0-7])\]?")
_POSE_COLUMN = re.compile(r"(.+?)[ _]?\[?([0-9]{1,2})\]?")
# Each state field's names before the joint's number, and the size that no real value has, in rad, rad/s or Nm.
_STATES = {
    "q": (["state.q", "q", "q_actual"], 7),
    "q_d": (["state.q_d", "q_d"], 7),
    "dq": (["state.dq", "dq", "dq_actual"], 20),
    "dq_d": (["state.dq_d", "dq_d"], 1e4),
    "theta": (["state.theta", "theta"], 7),
    "tau_J": (["state.tau_j", "tau_j", "tau"], 1e3),
    "tau_J_d": (["state.tau_j_d", "cmd.tau_j_d", "tau_j_d"], 1e3),  # a state echoes the command in its row
    "tau_ext_hat_filtered": (["state.tau_ext_hat_filtered"], 1e3),
    "q_desired": (["q_desired"], 7),
    "tau_cmd": (["tau_cmd"], 1e3),
}
# The same for the commands that only a calibration asks for, with their widths: as echoed, and before the filter.
_ON_REQUEST = {
    "dq_desired": (["dq_desired"], 20, 7),
    "O_T_EE_c": (["state.o_t_ee_c", "o_t_ee_c", "state.o_t_ee_d", "o_t_ee_d"], 10, 16),
    "O_T_EE_desired": (["o_t_ee_desired"], 10, 16),
    "O_dP_EE_c": (["state.o_dp_ee_c", "o_dp_ee_c", "state.o_dp_ee_d", "o_dp_ee_d"], 20, 6),
    "O_dP_EE_desired": (["o_dp_ee_desired"], 20, 6),
}
_LARGEST_LOGGED = {"state.q": 10, "state.q_d": 10, "state.dq": 100}  # logToCSV also keeps the echo of a wild command
LOGGED_STATES = ("q", "q_d", "dq", "dq_d", "tau_J", "tau_ext_hat_filtered")
"""The state's joint fields that `logToCSV` writes."""
COMMANDS = {
    "q_c": ("cmd.q_d", 7, 1e3),
    "O_T_EE_c": ("cmd.O_T_EE_d", 16, 1e4),
    "O_dP_EE_c": ("cmd.O_dP_EE_d", 6, 1e6),
    "dq_c": ("cmd.dq_d", 7, 1e6),
    "tau_J_d": ("cmd.tau_J_d", 7, 1e6),
}
"""Each command field's name in `logToCSV`, its width, and the size that no real value has."""


class Signal(NamedTuple):
    """The indices of a field's columns, and the size that none of its values may exceed."""

    columns: list[int]
    largest: float


Signals = Mapping[str, Mapping[str, Signal]]  # by field, under "states" and "commands"


def joint_signals(header: Sequence[str], fields: Sequence[str] | None) -> dict[str, Signal]:
    """Those of these state fields that the log has, or all of them for None. Joints count from 0 or from 1."""
    stems: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for column, heading in enumerate(header):
        pattern = _POSE_COLUMN if "o_t_ee" in heading.lower() else _JOINT_COLUMN
        if match := pattern.fullmatch(heading.lower()):
            stems[match[1]].append((int(match[2]), column))
    signals = {}
    for name in fields or [*_STATES, RATE]:
        if name == RATE:
            if "success_rate" in (names := [heading.lower() for heading in header]):
                signals[name] = Signal([names.index("success_rate")], 1e15)
            continue
        spellings, largest, width = _ON_REQUEST.get(name) or (*_STATES[name], 7)
        if stem := next((each for each in spellings if each in stems), None):
            numbers, columns = zip(*sorted(stems[stem]), strict=True)
            if twice := [number for number, count in Counter(numbers).items() if count > 1]:
                raise Invalid(header[columns[numbers.index(twice[0])]], "it has two columns")
            if list(numbers) not in (list(range(width)), list(range(1, width + 1))):
                count = "seven" if width == 7 else width
                raise Invalid(stem, f"it needs {count} columns, numbered from 0 to {width - 1} or from 1 to {width}")
            signals[name] = Signal(list(columns), _LARGEST_LOGGED.get(stem, largest))
    if "q" not in signals:
        raise Invalid("q", "the joint positions are missing; name them state.q[0], q0, q_1 or q_actual_1, and so on")
    return signals


def command_signals(names: Sequence[str], clock: int) -> dict[str, Signal]:
    """The commands of a header in lower case. Only `logToCSV` writes them, so all of its states must be there too."""

    def column(name: str) -> int:
        if (count := names.count(name.lower())) != 1:
            raise Invalid(name, "it has two columns" if count else "no such column; is this from logToCSV?")
        return names.index(name.lower())

    for name in (names[clock], "success_rate", *(f"state.{each}[{i}]" for each in LOGGED_STATES for i in range(7))):
        column(name)
    signals = {}
    for field, (stem, width, largest) in COMMANDS.items():
        own = [f"{stem}[{index}]" for index in range(width)]
        if any(name.lower() in names for name in own):
            signals[field] = Signal([*map(column, own)], largest)
    if not signals:
        stems = ", ".join(stem for stem, *_ in COMMANDS.values())
        raise Invalid("cmd", f"the commands are missing; they are in one of {stems}")
    return signals
