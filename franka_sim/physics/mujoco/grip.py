"""Keeps a held object from sliding out of a moving hand.

MuJoCo leaves the velocity-product term (dJ/dt v) out of its contact constraints. Friction then lags behind the
centripetal acceleration of a swinging hand, and an object slips by millimetres in each fast move, however hard it
is gripped. This puts the term back into the friction rows.
"""

from typing import Annotated

import mujoco
import numpy as np

from franka_sim._util.jit import Array, Record, helper, kernel
from franka_sim._util.spatial import ZERO, Vector, add, cross, dot, load
from franka_sim.physics.mujoco.scene import CONTACT_TIME
from franka_sim.physics.plant import TIMESTEP

_BODY = np.dtype([("parent", "i8"), ("root", "i8"), ("first_dof", "i8"), ("dofs", "i8")])
# Euler steps make an object gain half a step on the hand, and friction lagged by half its time constant.
_SHARE = 1.0 - TIMESTEP / CONTACT_TIME
_Bodies = Annotated[Record, _BODY, "array"]


@helper
def _drift(bodies: _Bodies, body: int, point: Vector, com: Array, cvel: Array, cdof_dot: Array, qvel: Array) -> Vector:
    """The acceleration of a point of the body while no joint accelerates."""
    lever = add(point, load(com, 3 * bodies[body].root), -1.0)
    omega = load(cvel, 6 * body)
    total = cross(omega, add(load(cvel, 6 * body + 3), cross(omega, lever), 1.0))
    alpha = ZERO
    while body > 0:
        for dof in range(bodies[body].first_dof, bodies[body].first_dof + bodies[body].dofs):
            alpha = add(alpha, load(cdof_dot, 6 * dof), qvel[dof])
            total = add(total, load(cdof_dot, 6 * dof + 3), qvel[dof])
        body = bodies[body].parent
    return add(total, cross(alpha, lever), 1.0)


@kernel
def _correct(
    bodies: _Bodies, contacts: Array, com: Array, cvel: Array, cdof_dot: Array, qvel: Array, aref: Array
) -> None:
    """Each contact is 15 numbers: both bodies, its first row, its position and its frame."""
    for at in range(0, len(contacts), 15):
        row, point = int(contacts[at + 2]), load(contacts, at + 3)
        if row >= 0:
            first = _drift(bodies, int(contacts[at]), point, com, cvel, cdof_dot, qvel)
            drift = add(_drift(bodies, int(contacts[at + 1]), point, com, cvel, cdof_dot, qvel), first, -1.0)
            for tangent in range(1, 3):
                aref[row + tangent] -= _SHARE * dot(load(contacts, at + 6 + 3 * tangent), drift)


class GripCorrection:
    """Call it between mj_step1 and mj_step2."""

    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        self._bodies = np.zeros(model.nbody, _BODY)
        self._bodies["parent"], self._bodies["root"] = model.body_parentid, model.body_rootid
        self._bodies["first_dof"], self._bodies["dofs"] = model.body_dofadr, model.body_dofnum
        self._geom_body = model.geom_bodyid.astype(float)
        self._motion = [array.ravel() for array in (data.subtree_com, data.cvel, data.cdof_dot, data.qvel)]

    def __call__(self, data: mujoco.MjData) -> None:
        if data.ncon:
            contact = data.contact
            columns = (self._geom_body[contact.geom], contact.efc_address[:, None], contact.pos, contact.frame)
            com, cvel, cdof_dot, qvel = self._motion
            _correct(self._bodies, np.concatenate(columns, axis=1).ravel(), com, cvel, cdof_dot, qvel, data.efc_aref)
