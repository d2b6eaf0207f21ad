"""The browser viewer's handles and keys, while teleoperation takes its lead from them."""

import contextlib
import functools

import numpy as np
import trimesh
import viser

from franka_sim._util.rigid import quaternion
from franka_sim.ipc.caller import ServerCaller
from franka_sim.ipc.messages.drive import GetGizmoRoles, GizmoInput
from franka_sim.sensors.scenery import Scenery

_KEYS = {
    "w": "ahead",
    "s": "back",
    "a": "left",
    "d": "right",
    "q": "turn left",
    "e": "turn right",
    "r": "up",
    "f": "down",
}


class WebGizmo:
    """A handle at the end effector of each arm that follows, and keys for the grippers, the base and the lift."""

    def __init__(self, page: viser.ViserServer, scenery: Scenery, server: ServerCaller) -> None:
        self._page, self._scenery, self._server = page, scenery, server
        self._roles: list[str] = []
        self._handles: dict[str, viser.TransformControlsHandle] = {}
        self._extras: list[viser.CommandHandle | viser.GuiMarkdownHandle] = []
        self._held: set[str] = set()

    def update(self) -> None:
        if (roles := self._server.call(GetGizmoRoles())) != self._roles:
            self._roles = roles
            self._rebuild()
        for role in self._handles.keys() - self._held:  # so that each drag starts from where the hand is
            arm, handle = self._scenery.description.arms[role], self._handles[role]
            pose = self._scenery.pose(arm.link(8)) @ arm.F_T_NE
            handle.position, handle.wxyz = pose[:3, 3], quaternion(pose)

    def _rebuild(self) -> None:
        for each in (*self._handles.values(), *self._extras):
            each.remove()
        self._handles, self._extras, self._held = {}, [], set()
        for role in self._scenery.description.arms.keys() & self._roles:
            self._handles[role] = self._page.scene.add_transform_controls(f"/gizmo/{role}", 0.18, depth_test=False)
            self._handles[role].on_update(functools.partial(self._moved, role))
        drives = self._scenery.config.preset.base in self._roles
        keys = ({"g": "grip or let go"} if self._handles else {}) | (_KEYS if drives else {})
        for key, meaning in keys.items():
            self._extras.append(self._page.gui.add_command(meaning, hotkey=key.upper()))
            self._extras[-1].on_trigger(functools.partial(self._pressed, key))
        if keys:
            text = ", ".join(f"**{key.upper()}** {meaning}" for key, meaning in keys.items())
            self._extras.append(self._page.gui.add_markdown(f"Teleoperation: {text}", order=-1))

    async def _moved(self, role: str, event: viser.TransformControlsEvent) -> None:
        handle = event.target
        self._held.discard(role) if event.phase == "end" else self._held.add(role)
        pose = trimesh.transformations.quaternion_matrix(handle.wxyz)
        pose[:3, 3] = handle.position
        base = self._scenery.pose(self._scenery.description.arms[role].link(0))
        self._send({role: (np.linalg.inv(base) @ pose).tolist()}, None)

    def _pressed(self, key: str, _: object) -> None:
        self._send({}, key)

    def _send(self, poses: dict[str, list[list[float]]], key: str | None) -> None:
        with contextlib.suppress(ConnectionError):
            self._server.call(GizmoInput(poses, key))
