"""The browser viewer's loop: it draws a source's moments in viser, 30 times a second."""

import time

import viser

from franka_sim.fci.enums import RobotMode
from franka_sim.ipc.caller import ServerCaller
from franka_sim.physics.description.robots import BASE_LINK
from franka_sim.sensors.scenery import Scenery
from franka_sim.viewer.gizmo import WebGizmo
from franka_sim.viewer.panel import WebPanel
from franka_sim.viewer.scene import WebScene
from franka_sim.viewer.server import open_server as open_server
from franka_sim.viewer.source import Puller, Source
from franka_sim.viewer.trace import ReflexTrace

_FRAME, _PANEL = 1 / 30, 0.25  # s between updates


def show(
    page: viser.ViserServer,
    scenery: Scenery,
    source: Source,
    pull: Puller | None,
    server: ServerCaller | None = None,
    mirrors: bool = False,
) -> None:
    """Runs until the source ends. A replay has no `pull` and no `server`. A rig that `mirrors` shows its clearances."""
    scene = WebScene(page, scenery, pull)
    panel = WebPanel(page.gui, list(scenery.config.preset.hosts), source, mirrors)
    gizmo = WebGizmo(page, scenery, server) if server else None
    next_panel = 0.0
    while moment := source.moment():
        began, first = time.monotonic(), not next_panel
        if first or page.get_clients():
            scene.show(moment)
            if began >= next_panel:
                next_panel, mode = began + _PANEL, panel.update(scene.show_clearances(panel.clearances.value))
                if gizmo:
                    gizmo.update()
                scene.mark(*_culprit(scenery, source.reflex() if mode is RobotMode.Reflex else None))
        if first:
            scene.frame_all()
        time.sleep(max(0.0, began + _FRAME - time.monotonic()))


def _culprit(scenery: Scenery, reflex: ReflexTrace | None) -> tuple[str | None, str]:
    """The link to mark, and its label."""
    if reflex is None:
        return None, ""
    event = reflex.event
    arm, joint = scenery.description.arms.get(str(event["role"])), event["breach"] and event["breach"]["joint"]
    link = arm.link(joint or 8) if arm else BASE_LINK
    return link, f"joint {joint}" if joint else event["errors"][0]
