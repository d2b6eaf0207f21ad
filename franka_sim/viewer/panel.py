"""The side panel of the browser viewer: modes, plots, and the last reflex."""

import html
from collections.abc import Mapping, Sequence

import numpy as np
import viser

from franka_sim.fci.enums import RobotMode
from franka_sim.viewer.source import Source
from franka_sim.viewer.trace import ReflexTrace, lead_up

_PLOTTED, _STRIDE = 3000, 25  # ticks
_COLOURS = ("#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#8c564b", "#e377c2")
_MODE_COLOURS = {RobotMode.Move: "#1971c2", RobotMode.Reflex: "#e03131", RobotMode.UserStopped: "#e8590c"}
_ALL = "all"


class WebPanel:
    """A table of the robots' modes, the source's own controls, the last reflex, and plots of the last 3 s."""

    def __init__(self, gui: viser.GuiApi, roles: Sequence[str], source: Source, clearances: bool) -> None:
        self._gui, self._roles, self._source = gui, roles, source
        self._status = gui.add_html("")
        source.add_controls(gui)
        self.clearances = gui.add_checkbox("Clearances", clearances)
        self._reflex: ReflexTrace | None = None
        self._reflex_folder = gui.add_folder("Last reflex", visible=False)
        self._reflex_parts: list[viser.GuiHtmlHandle | viser.GuiUplotHandle] = []
        with gui.add_folder("Plots"):
            self._role = gui.add_dropdown("Robot", list(roles), initial_value=roles[-1], visible=len(roles) > 1)
            self._joint = gui.add_dropdown("Joint", [_ALL, *map(str, range(1, 8))])
            lines = [{"stroke": colour, "dash": dash} for dash in ([], [5, 4]) for colour in _COLOURS]
            self._joints = self._plot("Joints in rad: measured, and commanded (dashed)", lines, legend=False)
            lines = [{"stroke": colour, "label": axis} for colour, axis in zip(_COLOURS, "xyz", strict=False)]
            self._forces = self._plot("External force in N, in the stiffness frame", lines)

    def update(self, more: Sequence[tuple[str, str]]) -> RobotMode | None:
        """Redraws, with `more` rows in the table. Returns the present mode of the robot whose reflex it shows."""
        latest = {role: self._source.history(role, 1, 1)[-1] for role in self._roles}
        rows = [(html.escape(name), html.escape(text)) for name, text in (*self._source.status(), *more)]
        self._status.content = _table([*((role, _describe(state)) for role, state in latest.items()), *rows])
        self._update_plots()
        if (reflex := self._source.reflex()) is not self._reflex:
            self._reflex = reflex
            self._explain(reflex)
        return RobotMode(int(latest[str(reflex.event["role"])]["robot_mode"])) if reflex else None

    def _update_plots(self) -> None:
        trace = self._source.history(self._role.value, _PLOTTED, _STRIDE)
        seconds, chosen = (trace["elapsed"] - trace["elapsed"][-1]) / 1000, self._joint.value
        hidden = [0.0 if chosen in (_ALL, str(number)) else np.nan for number in range(1, 8)]
        self._joints.data = (seconds, *(trace["q"] + hidden).T, *(trace["q_d"] + hidden).T)
        self._forces.data = (seconds, *trace["K_F_ext_hat_K"][:, :3].round(2).T.astype(float))

    def _explain(self, reflex: ReflexTrace | None) -> None:
        while self._reflex_parts:
            self._reflex_parts.pop().remove()
        self._reflex_folder.visible = reflex is not None
        if reflex is None:
            return
        event, breach = reflex.event, reflex.event["breach"]
        title, *lines = (html.escape(line.strip()) for line in event["message"].splitlines())
        text = f"<b style='color:#e03131'>{event['role']} at {event['time']:.3f} s: {title}</b>"
        text += f"<div style='max-height:9em;overflow-y:auto'>{'<br>'.join(lines)}</div>"  # the last commands are long
        with self._reflex_folder:
            self._reflex_parts.append(self._gui.add_html(_block(text)))
            if breach:
                times, values = lead_up(reflex.before, reflex.elapsed, breach)
                series: list[dict[str, object]] = [
                    {"stroke": _COLOURS[0], "width": 2, "label": "value"},
                    {"stroke": "#e03131", "dash": [6, 4], "label": "limit"},
                ]
                plot = self._plot(f"The last 200 ms{breach['unit'] and ', in '}{breach['unit']}", series, "ms")
                plot.data = (times, values, np.full(len(times), breach["limit"]))
                self._reflex_parts.append(plot)

    def _plot(
        self, title: str, lines: Sequence[Mapping[str, object]], unit: str = "s", legend: bool = True
    ) -> viser.GuiUplotHandle:
        return self._gui.add_uplot(
            tuple(np.zeros((len(lines) + 1, 1))),
            ({"label": unit}, *lines),
            title=title,
            scales={"x": {"time": False}},
            legend={"show": legend},
            aspect=2.3,
        )


def _describe(state: np.void) -> str:
    mode = RobotMode(int(state["robot_mode"]))
    text = f"<b style='color:{_MODE_COLOURS.get(mode, 'inherit')}'>{mode.name}</b>, "
    text += "client connected" if state["connected"] else "no client"
    return text + (f", success rate {state['control_command_success_rate']:.0%}" if mode is RobotMode.Move else "")


def _table(rows: Sequence[tuple[str, str]]) -> str:
    cells = "".join(
        f"<tr><td style='opacity:.6;padding-right:1em;white-space:nowrap;vertical-align:top'>{name}<td>{text}"
        for name, text in rows
    )
    return _block(f"<table>{cells}</table>")


def _block(content: str) -> str:
    return f"<div style='font-size:.82em;padding:0 .9em .6em;overflow-wrap:anywhere'>{content}</div>"
