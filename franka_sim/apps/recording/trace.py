"""A robot's history, with just the fields that plots need."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from franka_sim.api.answers import Breach, Event
from franka_sim.robot.fci.robot import DT, STATE

WINDOW = 200
"""The ticks before a reflex that its plot shows."""
_FIELDS = """q q_d dq dq_d ddq_d tau_J tau_J_d tau_ext_hat_filtered K_F_ext_hat_K O_F_ext_hat_K O_dP_EE_c O_ddP_EE_c
elbow_c delbow_c ddelbow_c robot_mode control_command_success_rate""".split()  # noqa: SIM905
TRACE = np.dtype(
    [
        *(("elapsed", "i8"), ("message_id", "i8"), ("lost_in_a_row", "f4", (1,)), ("connected", "u1")),
        *(("has_errors", "u1"), ("O_T_EE", "f8", (16,))),
        *((name, "f4", STATE[name].shape) for name in _FIELDS),
    ]
)
Trace = NDArray[np.void]
"""Rows of TRACE, in the order of their ticks."""


@dataclass(frozen=True)
class ReflexTrace:
    """A reflex, the tick at which it happened, and its robot's states in the WINDOW before."""

    event: Event
    elapsed: int
    before: Trace

    @staticmethod
    def at(event: Event, elapsed: int, trace: Trace) -> "ReflexTrace":
        """A reflex that a snapshot has brought back gets no states, because those before it did not lead up to it."""
        before = between(trace, elapsed - WINDOW, elapsed) if event["kind"] == "reflex" else trace[:0]
        return ReflexTrace(event, elapsed, before)


def tells_of_reflex(event: Event) -> bool:
    """Whether it is a reflex, or the fault by which a restored snapshot brings one back."""
    return event["kind"] == "reflex" or (event["kind"] == "fault" and bool(event["errors"]))


def trace_of(elapsed: ArrayLike, *tables: NDArray[np.void]) -> Trace:
    """The trace of states at those ticks, whose fields may be spread over several tables. One that none has is 0."""
    trace = np.zeros(len(tables[0]), TRACE)
    for table in tables:
        for name in table.dtype.names or ():
            if name == "errors":
                trace["has_errors"] = table[name].any(axis=1)
            elif name in (TRACE.names or ()):
                trace[name] = table[name].reshape(trace[name].shape)
    trace["elapsed"] = elapsed
    return trace


def between(trace: Trace, first: int, last: int) -> Trace:
    return trace[np.searchsorted(trace["elapsed"], first) : np.searchsorted(trace["elapsed"], last, "right")]


def lead_up(before: Trace, elapsed: int, breach: Breach) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Milliseconds before the reflex, and the quantity that broke its limit. The last point is the breach itself."""
    times = (before["elapsed"] - elapsed).astype(float)
    values: NDArray[np.float64] = np.zeros(0)
    if breach["field"] in (TRACE.names or ()) and len(before) > 1:
        values = before[breach["field"]][:, breach["elements"]].astype(float)
        if breach["differentiated"]:
            values = np.diff(values, axis=0) / (np.diff(times)[:, None] * DT)
        values = values[:, 0] if values.shape[1] == 1 else np.linalg.norm(values, axis=1)
    times = times[len(times) - len(values) :]
    if len(values) and abs(values[-1]) > abs(breach["limit"]) > 0 and times[-1] == 0:
        return times, values  # it was measured in the last tick; a command breaks its limit in the next one
    return np.append(times - 1, 0.0), np.append(values, breach["value"])
