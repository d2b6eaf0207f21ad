"""A suction cup in the composed model, where it is an adhesion actuator."""

import mujoco
import numpy as np

from franka_sim._util.rigid import Matrix
from franka_sim.world.physics.plant import Ids

Wrench = tuple[int, Matrix, Matrix, Matrix]
"""A body, the point of the world at which the force acts, the force, and a torque."""


class Cup:
    """Implements `Suction` for one arm. It is sealed by three contacts whose normals lie along its axis."""

    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData, role: str) -> None:
        pump = model.actuator(f"{role}_pump")
        self._data, self._control, self._body = data, model.actuator_ctrladr[pump.id], pump.trnid[0]
        self._axis, self._geom_bodies = data.xmat[self._body, 2::3], model.geom_bodyid

    def sealed(self) -> bool:
        return int(np.sum(np.abs(self._touches()[2] @ self._axis) > 0.99)) >= 3

    def pull(self, force: float) -> None:
        self._data.ctrl[self._control] = force

    def wrenches(self) -> list[Wrench]:
        """What the actuator does, for an engine that has no such thing: its contacts share the pull."""
        if not (pull := self._data.ctrl[self._control]):
            return []
        bodies, points, normals = self._touches()
        wrenches: list[Wrench] = []
        for body in np.unique(bodies):
            point, force = points[bodies == body].mean(axis=0), normals[bodies == body].sum(axis=0) * pull / len(bodies)
            wrenches += [(body, point, force, np.zeros(3)), (self._body, point, -force, np.zeros(3))]
        return wrenches

    def _touches(self) -> tuple[Ids, Matrix, Matrix]:
        """For each contact: the other body, the point, and the normal towards the cup."""
        contact = self._data.contact
        bodies = self._geom_bodies[contact.geom]
        rows, sides = np.nonzero(bodies == self._body)
        return bodies[rows, 1 - sides], contact.pos[rows], contact.frame[rows, :3] * (2 * sides - 1)[:, None]
