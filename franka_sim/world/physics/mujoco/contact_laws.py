"""Our changes to MuJoCo's contacts, made between the two halves of its step. docs/contacts.md gives the laws.

- **Sliding.** MuJoCo's convex friction lifts a sliding contact off its surface, so a wipe hops. And friction that
  follows the normal force at once makes a pushed finger chatter. So here it follows with a lag, and lifts nothing.
- **Grips.** MuJoCo leaves the velocity-product term (dJ/dt v) out. Friction then lags behind the centripetal
  acceleration of a swinging hand, and an object slips by millimetres in each fast move. That term is put back.
- **Friction.** MuJoCo takes the higher coefficient of two shapes. One that a scene has set wins here.
- **Soft surfaces.** MuJoCo's stiffness is per unit of mass and per contact point. A scene's is in N/m for the whole.
"""

import ctypes
import math
from collections.abc import Callable, Sequence

import mujoco
import numpy as np

from franka_sim._util.compiled.pointers import copy_bytes, int_at, real_at, reals_at, word_at
from franka_sim._util.compiled.program import Step, call, when
from franka_sim._util.compiled.structs import Array, Struct, Table, field, struct, table
from franka_sim._util.jit import helper, kernel
from franka_sim._util.spatial import ZERO, Vector, add, cross, dot, load, store
from franka_sim.world.physics.contacts import ROW, Buffer, Extent
from franka_sim.world.physics.mujoco.calls import call_mujoco
from franka_sim.world.physics.mujoco.layouts import layout
from franka_sim.world.physics.mujoco.scene import CONTACT_TIME
from franka_sim.world.physics.plant import TIMESTEP, Ids
from franka_sim.world.physics.props import Props


@struct
class _Body(Struct):
    parent: int
    root: int
    first_dof: int
    dofs: int


@struct
class _Surface(Struct):
    """A geom's surface."""

    body: int
    owner: int
    friction: float  # 0 unless the scene sets it
    give: float  # 1 / stiffness; 0 is hard
    flow: float  # 1 / damping


_Bodies = Table[_Body]
_Surfaces = Table[_Surface]
# The columns of a packed contact: two geoms, its first row, its count of rows, the normal force that its friction
# follows (-1 unless it slides), five coefficients, its point, its frame and its cone's slope.
_FIRST_ROW, _ROWS, _LOAD, _FRICTION, _POINT, _FRAME, _MU, _WIDTH = 2, 3, 4, 5, 10, 13, 22, 23

# Euler steps make an object gain half a step on the hand, and friction lagged by half its time constant.
_SHARE = 1.0 - TIMESTEP / CONTACT_TIME
_UNSET = 1.0  # MuJoCo's friction, in an MJCF file that gives none
_RELAXATION = 0.01  # s: a soft surface's damping over its stiffness, unless it is given
_SLIDING = 1e-4  # m/s
_LOAD_GAIN = TIMESTEP / 0.05  # of the lag with which sliding friction follows the normal force
_WIDE_CONE = 100.0  # a coefficient that never limits
_ALIGNED = 0.5  # the cosine between two normals that belong to one patch
_OF_DATA = ("ncon", "nefc", "contact", "efc_vel", "efc_aref", "efc_R", "efc_D", "efc_pos", "efc_margin", "efc_force")
_OF_CONTACT = ("geom", "efc_address", "dim", "mu", "friction", "pos", "frame")


@struct
class _Solver(Struct):
    """The way to the solver's contacts and rows, which move in every step."""

    has_surfaces: bool
    reshaped: bool
    packed: int
    """The address of the packed contacts."""
    count: int
    contact_size: int
    # The addresses of mjData's members.
    ncon: int
    nefc: int
    contact: int
    efc_vel: int
    efc_aref: int
    efc_R: int
    efc_D: int
    efc_pos: int
    efc_margin: int
    efc_force: int
    # The offsets of mjContact's.
    geom: int
    efc_address: int
    dim: int
    mu: int
    friction: int
    pos: int
    frame: int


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


@helper
def _steady(
    bodies: _Bodies,
    surfaces: _Surfaces,
    com: Array,
    cvel: Array,
    cdof_dot: Array,
    qvel: Array,
    contacts: Array,
    speed: Array,
    aref: Array,
) -> bool:
    """Corrects the reference accelerations, and marks the contacts that slide. Returns whether there are any."""
    slides = False
    for at in range(0, len(contacts), _WIDTH):
        row, point = int(contacts[at + _FIRST_ROW]), load(contacts, at + _POINT)
        contacts[at + _LOAD] = -1.0
        if row < 0:
            continue
        share = _SHARE
        if contacts[at + _ROWS] == 3 and speed[row + 1] ** 2 + speed[row + 2] ** 2 > _SLIDING**2:
            contacts[at + _LOAD], slides, share = 0.0, True, 0.5
            aref[row + 1], aref[row + 2] = -speed[row + 1] / TIMESTEP, -speed[row + 2] / TIMESTEP
        else:
            lift = 0.0
            for axis in range(1, int(contacts[at + _ROWS])):
                lift += (contacts[at + _FRICTION + axis - 1] * aref[row + axis]) ** 2
            aref[row] -= math.sqrt(lift)
        first = _drift(bodies, surfaces[int(contacts[at])].body, point, com, cvel, cdof_dot, qvel)
        second = _drift(bodies, surfaces[int(contacts[at + 1])].body, point, com, cvel, cdof_dot, qvel)
        for tangent in range(1, 3):
            aref[row + tangent] -= share * dot(load(contacts, at + _FRAME + 3 * tangent), add(second, first, -1.0))
    return slides


@helper
def _slide(contacts: Array, last: Array, speed: Array, R: Array, D: Array) -> None:
    """Turns each sliding contact's friction into a damper that gives the same force at its present speed."""
    for at in range(0, len(contacts), _WIDTH):
        if contacts[at + _LOAD] < 0.0:
            continue
        row, points, total = int(contacts[at + _FIRST_ROW]), 0, 1e-9
        for other in range(0, len(contacts), _WIDTH):
            same = contacts[other] == contacts[at] and contacts[other + 1] == contacts[at + 1]
            points += same and contacts[other + _FIRST_ROW] >= 0
        for other in range(0, len(last), _WIDTH):
            if last[other] == contacts[at] and last[other + 1] == contacts[at + 1]:
                total += last[other + _LOAD]
        contacts[at + _LOAD] = total / points
        force = contacts[at + _FRICTION] * total / points
        softness = max(R[row + 1], math.hypot(speed[row + 1], speed[row + 2]) / (TIMESTEP * force))
        for axis in range(1, 3):
            R[row + axis], D[row + axis], contacts[at + _FRICTION + axis - 1] = softness, 1.0 / softness, _WIDE_CONE
        contacts[at + _MU] = _WIDE_CONE * math.sqrt(softness / R[row])


@helper
def _facing(surfaces: _Surfaces, contacts: Array, at: int, other: int) -> bool:
    """Whether two contacts are of one patch: between the same two owners, and pressing the same way."""
    first, second = surfaces[int(contacts[at])].owner, surfaces[int(contacts[at + 1])].owner
    third, fourth = surfaces[int(contacts[other])].owner, surfaces[int(contacts[other + 1])].owner
    order = 1.0 if first == third and second == fourth else -1.0 if first == fourth and second == third else 0.0
    return order * dot(load(contacts, at + _FRAME), load(contacts, other + _FRAME)) > _ALIGNED


@helper
def _apply_surfaces(
    surfaces: _Surfaces, contacts: Array, position: Array, margin: Array, speed: Array, aref: Array, R: Array, D: Array
) -> bool:
    """Gives the contacts the scene's friction, stiffness and damping. Returns whether any is soft."""
    softened = False
    for at in range(0, len(contacts), _WIDTH):
        first, second = surfaces[int(contacts[at])], surfaces[int(contacts[at + 1])]
        row, low = int(contacts[at + _FIRST_ROW]), min(first.friction, second.friction)
        if row < 0:
            continue
        wanted = low if low > 0.0 else max(first.friction, second.friction)
        if wanted > 0.0:
            # All five in proportion, because MuJoCo has worked their ratios into the rows.
            scale = wanted / contacts[at + _FRICTION]
            contacts[at + _MU] *= scale
            for axis in range(5):
                contacts[at + _FRICTION + axis] *= scale
        if first.give + second.give > 0.0:
            # A patch's points share its spring so that the deepest one tells the force, however many there are.
            points, deepest, depths = 0, 1e-12, 1e-12
            for other in range(0, len(contacts), _WIDTH):
                if contacts[other + _FIRST_ROW] >= 0 and _facing(surfaces, contacts, at, other):
                    theirs = int(contacts[other + _FIRST_ROW])
                    depth = max(0.0, margin[theirs] - position[theirs])
                    points, deepest, depths = points + 1, max(deepest, depth), depths + depth
            stiffness = deepest / depths / (first.give + second.give)
            resistance = 1.0 / (first.flow + second.flow) / max(points, 1) + TIMESTEP * stiffness
            softness = 1.0 / (TIMESTEP * resistance)  # an implicit spring and damper, as a MuJoCo row
            contacts[at + _MU] *= math.sqrt(R[row] / softness)
            R[row], D[row] = softness, 1.0 / softness
            aref[row] = -softness * (stiffness * (position[row] - margin[row]) + resistance * speed[row])
            softened = True
    return softened


@helper
def _read_forces(contacts: Array, forces: Array, rows: Array) -> None:
    """Writes a contact log's rows, and the loads for the next step."""
    for index in range(len(contacts) // _WIDTH):
        at, to, force = index * _WIDTH, index * ROW, ZERO
        row, lagging = int(contacts[at + _FIRST_ROW]), contacts[at + _LOAD]
        contacts[at + _LOAD] = 0.0
        if row >= 0:
            contacts[at + _LOAD] = forces[row] if lagging < 0.0 else lagging + _LOAD_GAIN * (forces[row] - lagging)
            for axis in range(3):
                force = add(force, load(contacts, at + _FRAME + 3 * axis), forces[row + axis])
        rows[to], rows[to + 1] = contacts[at], contacts[at + 1]
        store(rows, to + 2, load(contacts, at + _POINT))
        store(rows, to + 5, force)


@helper
def _pack(solver: _Solver, contacts: Array) -> None:
    for index in range(len(contacts) // _WIDTH):
        at, contact = index * _WIDTH, word_at(solver.contact) + index * solver.contact_size
        contacts[at], contacts[at + 1] = int_at(contact + solver.geom), int_at(contact + solver.geom + 4)
        contacts[at + _FIRST_ROW] = int_at(contact + solver.efc_address)
        contacts[at + _ROWS], contacts[at + _MU] = int_at(contact + solver.dim), real_at(contact + solver.mu)
        to = solver.packed + 8 * at
        copy_bytes(to + 8 * _FRICTION, contact + solver.friction, 8 * 5)
        copy_bytes(to + 8 * _POINT, contact + solver.pos, 8 * 3)
        copy_bytes(to + 8 * _FRAME, contact + solver.frame, 8 * 9)


@kernel
def _apply(
    solver: _Solver,
    last: Extent,
    bodies: _Bodies,
    surfaces: _Surfaces,
    com: Array,
    cvel: Array,
    cdof_dot: Array,
    qvel: Array,
) -> None:
    solver.count, solver.reshaped, rows = int_at(solver.ncon), False, int_at(solver.nefc)
    contacts = reals_at(solver.packed, solver.count * _WIDTH)
    speed, aref = reals_at(word_at(solver.efc_vel), rows), reals_at(word_at(solver.efc_aref), rows)
    R, D = reals_at(word_at(solver.efc_R), rows), reals_at(word_at(solver.efc_D), rows)
    _pack(solver, contacts)
    if solver.has_surfaces:
        position, margin = reals_at(word_at(solver.efc_pos), rows), reals_at(word_at(solver.efc_margin), rows)
        solver.reshaped = _apply_surfaces(surfaces, contacts, position, margin, speed, aref, R, D)
    if _steady(bodies, surfaces, com, cvel, cdof_dot, qvel, contacts, speed, aref):
        solver.reshaped = True
        _slide(contacts, reals_at(last.address, last.count), speed, R, D)
    for index in range(solver.count if solver.has_surfaces or solver.reshaped else 0):
        contact, packed = word_at(solver.contact) + index * solver.contact_size, solver.packed + 8 * index * _WIDTH
        copy_bytes(contact + solver.mu, packed + 8 * _MU, 8)
        copy_bytes(contact + solver.friction, packed + 8 * _FRICTION, 8 * 5)


@kernel
def _read(solver: _Solver, last: Extent, log: Extent) -> None:
    last.count, log.count, rows = solver.count * _WIDTH, solver.count * ROW, int_at(solver.nefc)
    copy_bytes(last.address, solver.packed, 8 * last.count)
    _read_forces(
        reals_at(last.address, last.count), reals_at(word_at(solver.efc_force), rows), reals_at(log.address, log.count)
    )


def set_frictions(model: mujoco.MjModel, owners: Sequence[str], props: Props) -> Array:
    """For each geom, the coefficient that the scene or an MJCF file has set, or 0."""
    found, all_props = np.zeros(model.ngeom), {**props.furniture, **props.objects}
    for geom, friction in enumerate(model.geom_friction[:, 0]):
        prop = all_props.get(owners[geom])
        if prop and (prop.friction or prop.contact == "own" or (prop.mjcf and friction != _UNSET)):
            found[geom] = max(friction, mujoco.mjMINMU)
    return found


class ContactLaws:
    """`applying` runs between mj_step1 and mj_step2, and `reading` after them."""

    def __init__(
        self, model: mujoco.MjModel, data: mujoco.MjData, owners: Sequence[str], props: Props, most: int
    ) -> None:
        """`owners` names each geom's prop or robot. A step has `most` contacts at most."""
        self._model, self._data, self._packed = model, data, np.empty(most * _WIDTH)
        self._solver, self.last = _locate(data, self._packed), Buffer(most * _WIDTH)
        bodies = table(_Body, model.nbody)
        bodies["parent"], bodies["root"] = model.body_parentid, model.body_rootid
        bodies["first_dof"], bodies["dofs"] = model.body_dofadr, model.body_dofnum
        self._surfaces = surfaces = table(_Surface, model.ngeom)
        surfaces["body"], surfaces["owner"] = model.geom_bodyid, np.unique(owners, return_inverse=True)[1]
        surfaces["friction"] = self._frictions = set_frictions(model, owners, props)
        for name, prop in (*props.furniture.items(), *props.objects.items()):
            if prop.stiffness:
                own, damping = np.array(owners) == name, prop.damping or _RELAXATION * prop.stiffness
                surfaces["give"][own], surfaces["flow"][own] = 1 / prop.stiffness, 1 / damping
        self._solver.has_surfaces = bool(surfaces["friction"].any() or surfaces["give"].any())
        com, cvel, cdof_dot, qvel = (each.ravel() for each in (data.subtree_com, data.cvel, data.cdof_dot, data.qvel))
        self._motion = (bodies, surfaces, com, cvel, cdof_dot, qvel)

    def set_friction(self, geoms: Ids, friction: float | None) -> None:
        """None is the scene's own."""
        surfaces = self._surfaces
        surfaces["friction"][geoms] = friction or self._frictions[geoms]
        self._solver.has_surfaces = bool(surfaces["friction"].any() or surfaces["give"].any())

    def applying(self, fail: Callable[[BaseException], None]) -> Step:
        copy_rows = call_mujoco("mj_island", self._model, self._data, fail)  # which has copied R and D
        return [
            call(_apply, self._solver, self.last.extent, *self._motion),
            when(field(self._solver, "reshaped"), copy_rows),
        ]

    def reading(self, log: Buffer) -> Step:
        """Keeps the step's contacts for the next one, and writes the rows of a `ContactLog`."""
        return call(_read, self._solver, self.last.extent, log.extent)


def _locate(data: mujoco.MjData, packed: Array) -> _Solver:
    in_data, in_contact = layout("mjData"), layout("mjContact")
    return _Solver(
        packed=packed.ctypes.data,
        contact_size=ctypes.sizeof(in_contact),
        **{name: data._address + getattr(in_data, name).offset for name in _OF_DATA},
        **{name: getattr(in_contact, name).offset for name in _OF_CONTACT},
    )
