"""The browser viewer's loop: it draws a source's moments in viser 30 times a second, and updates the console."""

import time
from collections.abc import Callable

import viser

from franka_sim.apps.viewer.console import Console
from franka_sim.apps.viewer.overlays.safety import SafetyShapes
from franka_sim.apps.viewer.scene import Puller, WebScene
from franka_sim.apps.viewer.view import Source
from franka_sim.world.sensors.scenery import Scenery

_FRAME = 1 / 30  # s between updates of the 3D view
_CONSOLE = 0.2  # s between updates of the console


def show(
    page: viser.ViserServer,
    console: Console,
    scenery: Scenery,
    source: Source,
    pull: Puller | None = None,
    update_handles: Callable[[], None] = lambda: None,
) -> None:
    """Runs until the source ends. A replay has no `pull` and no handles."""
    scene = WebScene(page, scenery, pull)
    shapes = SafetyShapes(page.scene, scenery)
    console.source = source
    next_update = 0.0
    while moment := source.moment():
        began = time.monotonic()
        first = not next_update
        if first or console.is_watched or page.get_clients():
            scene.show(moment)
            shapes.show()
            if began >= next_update:
                next_update = began + _CONSOLE
                rows = scene.show_clearances(console.clearances) + scene.show_support(console.support)
                scene.mark(console.update(scenery.config.scene_name or scenery.config.preset.name, rows))
                update_handles()
        if first:
            scene.frame_all()
        time.sleep(max(0.0, began + _FRAME - time.monotonic()))
