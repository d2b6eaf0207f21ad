"""The 3D view in Chromium, kept small: its handles, following the rig, and a browser that falls behind."""

import numpy as np
import pytest
from browser import CHROMIUM, browser_page
from support.console import frozen, other_visitor
from support.process import Server, wait_until
from support.rigs import scene_file

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")]
# From the camera, the post hides the lower part of the handle's down arrow.
POST = 'objects.post = { shape = "box", size = [0.1, 0.1, 0.5], position = [0.44, -0.12, 0.25], mass = 5 }'
ON_SCREEN = """([name, point]) => {
    const { nodeRefFromName: nodes, camera } = window.__viserMutable ?? {};
    const seen = nodes?.[name]?.localToWorld(camera.position.clone().fromArray(point)).project(camera);
    return seen && [(seen.x + 1) / 2 * innerWidth, (1 - seen.y) / 2 * innerHeight];
}"""

NEAREST = """() => { // the node under the pointer that is nearest to the camera
    const { scene, nodeRefFromName: nodes } = __viserMutable, { raycaster, internal } = scene.__r3f.root.getState();
    const names = new Map(Object.entries(nodes).map(([name, node]) => [node, name]));
    let { object } = raycaster.intersectObjects(internal.interaction)[0];
    while (!names.has(object)) object = object.parent;
    return names.get(object);
}"""
LISTEN = """window.heard = []; // the rig's x, as the 3D view learns of it
Worker = class extends Worker {
    constructor(...given) {
        super(...given);
        this.addEventListener("message", ({ data }) => {
            const moves = data.messages?.filter(({ name, position }) => name === "/rig" && position) ?? [];
            heard.push(...moves.map(({ position }) => position[0]));
        });
    }
};"""


def visit(page, server):
    page.route("**/camera/*", lambda route: route.fulfill(status=404, body="off"))
    page.goto(server.expect(r"viewer +(\S+)")[1])
    page.get_by_label("Camera").select_option("none")
    return page.locator("#scene").element_handle().content_frame()


def on_screen(frame, name, point=(0, 0, 0)):
    """The pixel at which a point in that node's frame is drawn."""
    return np.array(wait_until(lambda: frame.evaluate(ON_SCREEN, [name, point])))


def test_the_down_arrow_can_be_grabbed_behind_an_object(tmp_path):
    with Server("--scene", scene_file(tmp_path, POST), "--web", "--lockstep") as server, browser_page(720, 300) as page:
        height = lambda: server.api.state()["robots"]["arm"]["end_effector"]["position"][2]  # noqa: E731
        frame = visit(page, server)
        server.api.teleop_start({"source": "gizmo"})
        on_screen(frame, "/gizmo/arm")
        before = height()

        wait_until(lambda: on_screen(frame, "/gizmo/arm", (0, 0, 0.16))[1] > on_screen(frame, "/gizmo/arm")[1] + 15)
        x, y = on_screen(frame, "/gizmo/arm", (0, 0, 0.16))
        page.mouse.move(x, y)
        assert frame.evaluate(NEAREST).startswith("/bodies/")
        page.mouse.down()
        page.mouse.move(x, y + 15, steps=2)
        page.mouse.up()
        wait_until(lambda: height() < before - 0.03)


def test_the_view_follows_the_rig_and_a_slow_browser_skips_its_old_poses(tmp_path):
    places = "".join(f"keyframes.at{x}.base = [{x}, 0, 0]\n" for x in range(10))
    flags = ("--scene", scene_file(tmp_path, places, "mobile-duo"), "--web", "--lockstep")
    with Server(*flags) as server, browser_page(500, 200) as page:
        page.add_init_script(LISTEN)
        frame = visit(page, server)
        centre = np.array(frame.evaluate("[innerWidth / 2, innerHeight / 2]"))

        def is_centred(x):
            return np.linalg.norm(on_screen(frame, "", (x, 0, 0.7)) - centre) < 5

        on_screen(frame, "/rig")
        with frozen(page), other_visitor(server) as ask:
            for x in range(1, 10):
                server.api.reset(keyframe=f"at{x}")
                ask(), ask()  # by when the viewer has drawn it
        wait_until(lambda: is_centred(9))
        assert sum(0.5 < x < 8.5 for x in frame.evaluate("heard")) <= 3

        page.get_by_label("Follow the rig").dispatch_event("click")
        server.api.reset(keyframe="at7")
        wait_until(lambda: frame.evaluate("heard.at(-1)") < 8)
        assert is_centred(9)
        page.get_by_label("Follow the rig").dispatch_event("click")
        wait_until(lambda: is_centred(7))
