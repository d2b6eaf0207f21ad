"""The browser viewer, on viser."""

import http.cookies
import socket
import time
import urllib.parse
from typing import Any
from unittest import mock

import viser
import websockets.asyncio.server

from franka_sim.api.access import admit
from franka_sim.fci.enums import RobotMode
from franka_sim.ipc.channel import Refused
from franka_sim.ipc.link import Link
from franka_sim.physics.description.robots import BASE_LINK
from franka_sim.sensors.scenery import Scenery
from franka_sim.viewer.gizmo import WebGizmo
from franka_sim.viewer.panel import WebPanel
from franka_sim.viewer.scene import WebScene
from franka_sim.viewer.source import Pull, Source
from franka_sim.viewer.trace import Reflex

_FRAME, _PANEL = 1 / 30, 0.25  # s between updates
_COOKIE = "franka-sim-token"


def open_server(listener: socket.socket, token: str | None) -> Any:
    """viser would move to another port if it liked, and lets any page connect. It has a setting for neither."""
    serve = websockets.asyncio.server.serve

    def guarded(handler: Any, _host: str, _port: int, *, process_request: Any, **options: Any) -> Any:
        def check(connection: Any, request: Any) -> Any:
            headers = {name.lower(): value for name, value in request.headers.raw_items()}
            cookie = http.cookies.SimpleCookie(headers.get("cookie", "")).get(_COOKIE)
            query = dict(urllib.parse.parse_qsl(request.path.partition("?")[2]))
            offered = query.get("token") or (cookie.value if cookie else "")
            try:
                admit(headers.get("host", ""), headers.get("origin"), offered, token)
            except Refused as refused:
                status = refused.status
                return connection.respond(status, "add ?token=TOKEN to the address" if status == 401 else str(refused))
            response = process_request(connection, request)
            if response and token:
                response.headers["Set-Cookie"] = (
                    f"{_COOKIE}={http.cookies.SimpleCookie().value_encode(token)[1]}; HttpOnly; SameSite=Strict"
                )
            return response

        return serve(handler, sock=listener, process_request=check, **options)

    with mock.patch.object(websockets.asyncio.server, "serve", guarded):
        server = viser.ViserServer(*listener.getsockname(), label="franka-rig-sim", verbose=False)
    # The share button would offer a public relay.
    server.gui.configure_theme(control_layout="fixed", control_width="large", show_logo=False, show_share_button=False)
    return server


def show(server: Any, scenery: Scenery, source: Source, pull: Pull | None, link: Link | None = None) -> None:
    """Runs until the source ends."""
    scene = WebScene(server, scenery, pull)
    panel = WebPanel(server.gui, list(scenery.config.preset.hosts), source, bool(link and link.setup["mirrors"]))
    gizmo = WebGizmo(server, scenery, link) if link else None
    next_panel = 0.0
    while moment := source.moment():
        began, first = time.monotonic(), not next_panel
        if first or server.get_clients():
            scene.show(moment)
            if began >= next_panel:
                next_panel, mode = began + _PANEL, panel.update(scene.show_clearances(panel.clearances.value))
                if gizmo:
                    gizmo.update()
                scene.mark(*_culprit(scenery, source.reflex() if mode is RobotMode.Reflex else None))
        if first:
            scene.look_at_it_all()
        time.sleep(max(0.0, began + _FRAME - time.monotonic()))


def _culprit(scenery: Scenery, reflex: Reflex | None) -> tuple[str | None, str]:
    """The link to mark, and its label."""
    if reflex is None:
        return None, ""
    event = reflex.event
    arm, joint = scenery.description.arms.get(str(event["role"])), event["breach"] and event["breach"]["joint"]
    link = arm.link(joint or 8) if arm else BASE_LINK
    return link, f"joint {joint}" if joint else event["errors"][0]
