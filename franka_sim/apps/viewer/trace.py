"""The viewer's names for `recording.trace`."""

from franka_sim.apps.recording.trace import WINDOW, ReflexTrace, Trace, between, lead_up, tells_of_reflex, trace_of

__all__ = ["WINDOW", "ReflexTrace", "Trace", "between", "lead_up", "tells_of_reflex", "trace_of"]
