"""The browser viewer's handles, while teleoperation takes its lead from them."""

import contextlib
import functools
from collections.abc import Collection

import numpy as np
import trimesh
import viser

from franka_sim._util.rigid import quaternion
from franka_sim.server.ipc.caller import ServerCaller
from franka_sim.server.ipc.messages.drive import GizmoPose
from franka_sim.world.sensors.scenery import Scenery


class WebGizmo:
    """A handle at the end effector of each arm that follows. An arm that cannot move has none, which ends a drag."""

    def __init__(self, page: viser.ViserServer, scenery: Scenery, server: ServerCaller) -> None:
        self._page = page
        self._scenery = scenery
        self._server = server
        self._handles: dict[str, viser.TransformControlsHandle] = {}
        self._held: set[str] = set()

    def update(self, roles: Collection[str]) -> None:
        arms = self._scenery.description.arms
        for role in self._handles.keys() - roles:
            self._held.discard(role)
            self._handles.pop(role).remove()
        for role in (arms.keys() & roles) - self._held:  # so that each drag starts from where the hand is
            pose = self._scenery.pose(arms[role].link(8)) @ arms[role].F_T_NE
            if role not in self._handles:
                self._handles[role] = self._page.scene.add_transform_controls(f"/gizmo/{role}", 0.18, depth_test=False)
                self._handles[role].on_update(functools.partial(self._moved, role))
            self._handles[role].position, self._handles[role].wxyz = pose[:3, 3], quaternion(pose)

    async def _moved(self, role: str, event: viser.TransformControlsEvent) -> None:
        if event.phase == "start":
            self._held.add(role)
        if role not in self._held:  # the drag began on a handle that has gone since
            return
        if event.phase == "end":
            self._held.discard(role)
        pose = trimesh.transformations.quaternion_matrix(event.target.wxyz)
        pose[:3, 3] = event.target.position
        base = self._scenery.pose(self._scenery.description.arms[role].link(0))
        with contextlib.suppress(ConnectionError):
            self._server.call(GizmoPose(role, (np.linalg.inv(base) @ pose).tolist(), event.phase == "start"))
