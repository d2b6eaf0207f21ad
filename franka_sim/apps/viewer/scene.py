"""The 3D part of the browser viewer."""

import functools
import math
import time
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
import trimesh
import viser

from franka_sim._util.rigid import Matrix, rotation_of
from franka_sim.apps.viewer.meshes import geom_mesh, texture_of, textured_mesh
from franka_sim.apps.viewer.view import Moment, ReflexCard, Row
from franka_sim.robot.description.running_gear import BASE_LINK
from franka_sim.server.ipc.messages.view import Pull
from franka_sim.world.physics.collision_masks import FLOOR
from franka_sim.world.physics.model.support import Support, support_of
from franka_sim.world.scene.schema import Floor
from franka_sim.world.sensors.scenery import DRAWN_GROUPS, Scenery
from franka_sim.world.sensors.textures import OURS

Puller = Callable[[Pull], None]
"""A function that passes a drag with the mouse on to the rig."""
_RED = (230, 30, 30)
_ORANGE = (255, 140, 0)
_GREEN = (20, 150, 60)
_GREY = (70, 78, 90)
_SEE_THROUGH = 0.25  # the robots' opacity while the support is shown
_OFF_THE_FLOOR = np.array([0, 0, 0.005])  # m
_LOOKED_AT = np.array([0, 0, 0.7])  # m above the base
_FOV = 0.75  # rad, from top to bottom
_UNSET = (0.5, 0.5, 0.5, 1.0)  # MuJoCo's default colour, with which a geom takes its material's
_MOVED = 1e-5  # m, or a quaternion's element; a body that has moved less is not sent again
_RENEW = 0.05  # s between pulls


class _SupportMarks:
    """The centre of mass with its plumb line, the support polygon, and the wheels' outline. Red means outside."""

    def __init__(self, scene: viser.SceneApi) -> None:
        self.frame = scene.add_frame("/support", show_axes=False, visible=False)
        none = np.zeros((1, 2, 3))
        self._wheels = scene.add_line_segments("/support/wheels", none, _GREY, thickness=0.004)
        self._lines = scene.add_line_segments("/support/lines", none, _GREEN, thickness=0.01)
        self._centre = scene.add_icosphere("/support/centre", 0.035, _GREEN, cast_shadow=False)
        self._plumb = scene.add_icosphere("/support/plumb", 0.018, _GREEN, cast_shadow=False)

    def show(self, support: Support) -> None:
        def outline(corners: Matrix) -> Matrix:
            raised = corners + _OFF_THE_FLOOR
            return np.stack([raised, np.roll(raised, -1, axis=0)], axis=1)

        colour = _GREEN if support.room > 0 else _RED
        self._wheels.points = outline(support.wheels).astype(np.float32)
        self._lines.points = np.array([*outline(support.polygon), [support.centre, support.plumb]], np.float32)
        self._lines.colors = np.array(colour, np.uint8)
        self._centre.position, self._plumb.position = support.centre, support.plumb
        self._centre.color = self._plumb.color = colour


class WebScene:
    """The scenery's bodies as viser's meshes, with the robots' names, contact points, clearances and marks on reflexes.

    It can also show a mobile rig's centre of mass over its support polygon.
    With `pull`, a body that can move may be dragged while Ctrl is held. A plain drag always turns the view.
    """

    def __init__(self, page: viser.ViserServer, scenery: Scenery, pull: Puller | None) -> None:
        self._page = page
        self._scenery = scenery
        self._pull = pull
        scene = page.scene
        model = scenery.model
        file = scenery.config.scene
        scene.add_grid(
            "/floor",
            60,
            60,
            plane_color=(176, 186, 200),
            plane_opacity=1.0,
            cell_color=(160, 170, 186),
            section_color=(140, 152, 170),
            fade_distance=30,
            shadow_opacity=0.25,
            position=(0, 0, scenery.config.preset.floor - 0.003),
            visible=not file.room,
        )
        groups: dict[tuple[int, tuple[float, ...], int], list[int]] = defaultdict(list)
        dressed = {name for name in file.surfaces if file.textures(name)}
        for geom in range(model.ngeom):
            if model.geom_group[geom] in DRAWN_GROUPS and self._rgba(geom)[3] > 0:
                may_be_textured = scenery.in_room[geom] or scenery.stage.owners[geom] in dressed
                alone = geom if may_be_textured or texture_of(model, geom) >= 0 else -1
                groups[int(model.geom_bodyid[geom]), self._rgba(geom), alone].append(geom)
        self._bodies = {body: scene.add_frame(f"/bodies/{body}", show_axes=False) for body, _, _ in groups}
        self._meshes = []
        self._skins: dict[int, tuple[object, viser.GlbHandle]] = {}
        """Each textured geom's look, and its mesh, which shows in place of the plain one."""
        is_usual = (file.floor.texture, file.floor.colour) == (Floor.texture, Floor.colour)
        self._shows_floor = not file.room and (not is_usual or FLOOR in file.randomize)
        """Whether the endless floor shows its texture. The usual one stays a grid, whose squares are a scale."""
        for (body, _, _), geoms in groups.items():
            if parts := [part for geom in geoms if (part := geom_mesh(model, geom)) is not None]:
                mesh = trimesh.util.concatenate(parts)
                handle = scene.add_mesh_simple(f"/bodies/{body}/{geoms[0]}", mesh.vertices, mesh.faces)
                self._meshes.append((handle, geoms[0]))
                self._fit(handle, geoms[0])
        self._contacts = scene.add_point_cloud(
            "/contacts", np.zeros((0, 3)), _ORANGE, point_size=0.012, point_shape="circle", precision="float32"
        )
        self._rope = scene.add_line_segments("/rope", np.zeros((1, 2, 3)), _ORANGE, thickness=0.006, visible=False)
        self._gaps = scene.add_line_segments("/gaps", np.zeros((1, 2, 3)), _RED, thickness=0.004, visible=False)
        self._support = _SupportMarks(scene)
        self._rig = scene.add_frame("/rig", show_axes=False) if scenery.description.base else None
        """The point above a mobile base at which the page looks while it follows the rig."""
        self._names = {}
        self._marks = {}
        self._errors = {}
        for role in scenery.config.preset.hosts:
            self._names[role] = scene.add_label(f"/names/{role}", role, anchor="bottom-center", font_screen_scale=1.2)
            self._marks[role] = scene.add_icosphere(f"/marks/{role}", 0.1, _RED, opacity=0.45, cast_shadow=False)
            self._errors[role] = scene.add_label(
                f"/marks/{role}/label", "", position=(0, 0, -0.11), anchor="top-center"
            )
        self._marked: dict[str, str] = {}
        """The link of each robot that is in a reflex."""
        self._drag: tuple[int, Matrix, Sequence[float] | None] | None = None
        self._pulled_at = 0.0
        self._shown = np.full((model.nbody, 7), np.inf)

    def frame_all(self) -> None:
        centre, distance = self._scenery.overview()
        camera = self._page.initial_camera
        camera.look_at, camera.position, camera.fov = centre, centre + distance * np.array([0.66, -0.6, 0.45]), _FOV

        def widen_if_upright(client: viser.ClientHandle) -> None:
            client.camera.fov = 2 * math.atan(math.tan(_FOV / 2) / min(1.0, 1.15 * client.camera.aspect or 1.0))

        self._page.on_client_connect(widen_if_upright)

    def show(self, moment: Moment) -> None:
        scenery = self._scenery
        if scenery.show(moment.positions, moment.appearance):
            self._paint()
        poses = np.hstack([scenery.data.xpos, scenery.data.xquat])
        moved = np.flatnonzero(np.abs(poses - self._shown).max(axis=1) > _MOVED)
        with self._page.atomic():
            for body in self._bodies.keys() & moved.tolist():
                self._bodies[body].position, self._bodies[body].wxyz = poses[body, :3], poses[body, 3:]
            if len(moved):
                self._shown[moved] = poses[moved]
                self._contacts.points = scenery.contact_points().astype(np.float32)
                for role, label in self._names.items():
                    arm = scenery.description.arms.get(role)
                    above = 0.09 if arm else 0.1
                    label.position = scenery.pose(arm.link(4) if arm else BASE_LINK)[:3, 3] + (0, 0, above)
                if self._rig:
                    self._rig.position = scenery.pose(BASE_LINK)[:3, 3] + _LOOKED_AT
                if self._support.frame.visible and (base := scenery.description.base):
                    self._support.show(support_of(scenery, base))
            for role, link in self._marked.items():
                self._marks[role].position = scenery.pose(link)[:3, 3]
        self._follow_the_mouse()

    def show_clearances(self, shown: bool) -> list[Row]:
        """Draws or hides each arm's smallest gap. Returns rows for the console."""
        gaps = self._scenery.clearances() if shown else {}
        self._gaps.visible = bool(gaps)
        if gaps:
            self._gaps.points = np.array([points for _, _, points in gaps.values()], np.float32)
        return [("clearance", f"{role}: {1000 * gap:.0f} mm to {other}") for role, (gap, other, _) in gaps.items()]

    def show_support(self, shown: bool) -> list[Row]:
        """Draws or hides the centre of mass and the support, through the robots. Returns a row for the console."""
        base = self._scenery.description.base
        support = support_of(self._scenery, base) if shown and base else None
        if self._support.frame.visible != bool(support):
            self._support.frame.visible = bool(support)
            self._paint()
        if support:
            self._support.show(support)
        return [("centre of mass", str(support))] if support else []

    def mark(self, reflexes: Sequence[ReflexCard]) -> None:
        """Marks the joint of each present reflex, or else the flange or the base."""
        self._marked = {}
        for reflex in (each for each in reflexes if each["present"]):
            role, joint = reflex["role"], reflex["joint"]
            arm = self._scenery.description.arms.get(role)
            self._marked[role] = arm.link(joint or 8) if arm else BASE_LINK
            what = "safety stop" if reflex["is_safety_stop"] else "reflex"
            self._errors[role].text = f"{role}: {what}" + (f" at joint {joint}" if joint else "")
        for role, mark in self._marks.items():
            mark.visible = role in self._marked

    def _paint(self) -> None:
        scenery = self._scenery
        roles = scenery.description.roles
        for handle, geom in self._meshes:
            *colour, opacity = self._rgba(geom)
            is_in_the_way = self._support.frame.visible and scenery.stage.owners[geom] in roles
            handle.color = tuple(round(255 * part) for part in colour)
            handle.opacity = _SEE_THROUGH if is_in_the_way else opacity if opacity < 1 else None
            handle.visible = not self._show_skin(geom, not is_in_the_way)
        self._show_skin(scenery.stage.floor, self._shows_floor)

    def _show_skin(self, geom: int, wanted: bool) -> bool:
        """Returns whether the geom shows a texture. Its mesh is made anew when a seed has drawn another."""
        model = self._scenery.model
        texture = texture_of(model, geom)
        shown = wanted and texture >= 0
        is_ours = shown and model.tex(texture).name.startswith(OURS)
        tint = self._rgba(geom)[:3] if is_ours else (1, 1, 1)
        is_stale = shown and (geom not in self._skins or self._skins[geom][0] != (texture, tint))
        if is_stale and (mesh := textured_mesh(model, geom, tint)):
            if geom in self._skins:
                self._skins[geom][1].remove()
            skin = self._page.scene.add_mesh_trimesh(f"/bodies/{model.geom_bodyid[geom]}/{geom}-skin", mesh)
            self._skins[geom] = (texture, tint), skin
            self._fit(skin, geom)
        if geom in self._skins:
            self._skins[geom][1].visible = shown
        return shown

    def _fit(self, handle: viser.MeshHandle | viser.GlbHandle, geom: int) -> None:
        """Lets the light through a room, and makes a body that can move draggable."""
        model = self._scenery.model
        body = int(model.geom_bodyid[geom])
        if self._scenery.in_room[geom]:
            handle.cast_shadow = False
            handle.receive_shadow = self._scenery.stage.owners[geom] == FLOOR
        if self._pull and model.body_dofnum[model.body_weldid[body]]:
            handle.on_drag("left", modifier="cmd/ctrl")(functools.partial(self._dragged, body))

    def _rgba(self, geom: int) -> tuple[float, ...]:
        model = self._scenery.model
        material = model.geom_matid[geom]
        own = tuple(model.geom_rgba[geom].tolist())
        return own if material < 0 or own != _UNSET else tuple(model.mat_rgba[material].tolist())

    async def _dragged(self, body: int, event: viser.SceneNodeDragEvent[viser.MeshHandle]) -> None:
        """Notes a drag with the mouse. It is a coroutine, because viser keeps the order of events only for those."""
        if event.phase == "start":
            pose = self._shown[body]
            self._drag = (body, (event.start_position - pose[:3]) @ rotation_of(pose[3:]), event.end_position)
        elif self._drag:
            self._drag = (*self._drag[:2], event.end_position if event.phase == "update" else None)

    def _follow_the_mouse(self) -> None:
        drag = self._drag
        if drag is None or self._pull is None or time.monotonic() < self._pulled_at + _RENEW:
            return
        body, point, target = drag
        self._pulled_at = time.monotonic()
        held = self._scenery.data.body(body)
        self._pull(Pull(held.name, point.tolist(), None if target is None else list(target)))
        self._rope.visible = target is not None
        if target is not None:
            self._rope.points = np.array([[held.xpos + held.xmat.reshape(3, 3) @ point, target]], np.float32)
        elif self._drag is drag:
            self._drag = None
