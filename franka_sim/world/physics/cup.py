"""A suction cup in the composed model, where it is an adhesion actuator."""

import ctypes

import mujoco
import numpy as np

from franka_sim._util.compiled.pointers import int_at, reals_at, word_at
from franka_sim._util.compiled.program import Step, call
from franka_sim._util.compiled.structs import Array, Struct, Switch, struct
from franka_sim._util.jit import kernel
from franka_sim._util.rigid import Matrix
from franka_sim._util.spatial import dot, load
from franka_sim.world.physics.binding.layouts import layout

Wrench = tuple[int, Matrix, Matrix, Matrix]
"""A body, the point of the world at which the force acts, the force, and a torque."""
_FLAT = 0.99  # the least cosine between the cup's axis and the normal of a contact that seals
_SEALING = 3  # such contacts


@struct
class _Place(Struct):
    """Where a kernel finds the cup's contacts among MuJoCo's."""

    body: int
    # The addresses of two members of mjData, and of one of mjModel.
    ncon: int
    contact: int
    geom_bodyid: int
    # The size of an mjContact, and the offsets of two members.
    size: int
    geom: int
    frame: int


@kernel
def _sense(seal: Switch, place: _Place, rotation: Array) -> None:
    flat = 0
    for index in range(int_at(place.ncon)):
        contact = word_at(place.contact) + index * place.size
        for side in range(2):
            if int_at(place.geom_bodyid + 4 * int_at(contact + place.geom + 4 * side)) == place.body:
                normal = load(reals_at(contact + place.frame, 3), 0)
                flat += abs(dot(normal, (rotation[2], rotation[5], rotation[8]))) > _FLAT
    seal.on = flat >= _SEALING


class Cup:
    """One arm's `Suction`. It is sealed by three contacts whose normals lie along its z axis."""

    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData, role: str) -> None:
        pump = model.actuator(f"{role}_pump")
        self._data = data
        self._body = int(pump.trnid[0])
        self._geom_bodies = model.geom_bodyid
        self.seal = Switch()
        self.pull: Matrix = data.ctrl[model.actuator_ctrladr[pump.id] :][:1]

    def sensing(self) -> Step:
        contact = layout("mjContact")
        place = _Place(
            body=self._body,
            geom_bodyid=self._geom_bodies.ctypes.data,
            size=ctypes.sizeof(contact),
            **{name: self._data._address + getattr(layout("mjData"), name).offset for name in ("ncon", "contact")},
            **{name: getattr(contact, name).offset for name in ("geom", "frame")},
        )
        return call(_sense, self.seal, place, self._data.xmat[self._body])

    def wrenches(self) -> list[Wrench]:
        """What the actuator does, for an engine that has no such thing: the cup's contacts share its pull."""
        if not (pull := self.pull.item()):
            return []
        contact = self._data.contact
        pairs = self._geom_bodies[contact.geom]
        rows, sides = np.nonzero(pairs == self._body)
        bodies = pairs[rows, 1 - sides]
        normals = contact.frame[rows, :3] * (2 * sides - 1)[:, None]  # towards the cup
        wrenches: list[Wrench] = []
        for body in np.unique(bodies):
            point = contact.pos[rows][bodies == body].mean(axis=0)
            force = normals[bodies == body].sum(axis=0) * pull / len(bodies)
            wrenches += [(body, point, force, np.zeros(3)), (self._body, point, -force, np.zeros(3))]
        return wrenches
