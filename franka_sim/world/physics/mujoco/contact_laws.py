"""Our changes to MuJoCo's contacts, made between the two halves of its step.

MuJoCo gives a contact a row in its solver for the normal, and one for each direction of friction. A row with the speed
v reaches the acceleration a = aref - R f, where f is its force, and D = 1 / R. The laws here rewrite aref, R, D and the
coefficients of friction. dt is the time step. docs/contacts.md says what a user sees of them.
"""

import ctypes
import math
from collections.abc import Callable
from typing import Annotated

import mujoco
import numpy as np

from franka_sim._util.compiled.pointers import address_of, copy_bytes, int_at, reals_at, word_at
from franka_sim._util.compiled.program import Step, call, when
from franka_sim._util.compiled.structs import Array, Reals3, Struct, Table, field, struct, table
from franka_sim._util.jit import helper, kernel
from franka_sim._util.spatial import ZERO, Vector, add, cross, dot, load, store
from franka_sim.world.physics.binding.calls import call_mujoco
from franka_sim.world.physics.binding.layouts import layout
from franka_sim.world.physics.contacts import ROW, Buffer, Extent
from franka_sim.world.physics.model.scene import CONTACT_TIME
from franka_sim.world.physics.model.stage import Stage
from franka_sim.world.physics.obstacles import MASS, surface_velocity
from franka_sim.world.physics.terms import TIMESTEP

# The share of `_drift` that a sticking contact gets. With all of it, Euler steps would let a held object gain on the
# hand by half a step; with none, friction lags by half its time constant.
_SHARE = 1.0 - TIMESTEP / CONTACT_TIME
_SLIDING = 1e-4  # m/s
_LOAD_GAIN = TIMESTEP / 0.05  # of the lag with which sliding friction follows the normal force
_WIDE_CONE = 100.0  # a coefficient that never limits
_ALIGNED = 0.5  # the cosine between two normals that belong to one patch
_OF_ROWS = ("efc_vel", "efc_aref", "efc_R", "efc_D", "efc_KBIP", "efc_pos", "efc_margin", "efc_force")
_OF_DATA = ("ncon", "nefc", "contact", *_OF_ROWS)
_OF_CONTACT = ("geom", "efc_address", "dim", "mu", "friction", "pos", "frame")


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
    has_friction: bool  # whether the scene or an MJCF file has set it
    friction: float
    give: float  # 1 / stiffness, in m/N
    flow: float  # 1 / damping, in m/(N s)


@struct
class _Contact(Struct):
    """A copy of an mjContact."""

    first: int  # the geoms
    second: int
    acts: bool  # whether the solver has rows for it. One in a geom's gap has none
    row: int  # the first of them
    rows: int
    friction: Annotated[Array, 5]
    mu: float  # the slope of its cone, which MuJoCo scales by sqrt(R of a tangent / R of the normal)
    point: Reals3
    frame: Annotated[Array, 9]  # the normal and two tangents
    slides: bool
    load: float  # the lagging normal force in N, while it slides


@struct
class _Solver(Struct):
    """The way to the solver's contacts and rows, which move in every step."""

    reshaped: bool  # whether a law has changed R and D
    contact_size: int
    # The addresses of mjData's members.
    ncon: int
    nefc: int
    contact: int
    efc_vel: int
    efc_aref: int
    efc_R: int
    efc_D: int
    efc_KBIP: int
    efc_pos: int
    efc_margin: int
    efc_force: int
    # The offsets of mjContact's members.
    geom: int
    efc_address: int
    dim: int
    mu: int
    friction: int
    pos: int
    frame: int


_Bodies = Table[_Body]
_Surfaces = Table[_Surface]
_Contacts = Table[_Contact]


@helper
def _fetch(solver: _Solver, address: int, contact: _Contact) -> None:
    contact.first, contact.second = int_at(address + solver.geom), int_at(address + solver.geom + 4)
    contact.row, contact.rows = int_at(address + solver.efc_address), int_at(address + solver.dim)
    contact.acts = contact.row >= 0
    contact.mu = reals_at(address + solver.mu, 1)[0]
    copy_bytes(address_of(contact.friction), address + solver.friction, 8 * 5)
    copy_bytes(address_of(contact.point), address + solver.pos, 8 * 3)
    copy_bytes(address_of(contact.frame), address + solver.frame, 8 * 9)


@helper
def _choose_friction(contact: _Contact, first: _Surface, second: _Surface) -> None:
    """mu = the lowest of the coefficients that are set. Where neither is, MuJoCo's choice of the higher one stands."""
    if first.has_friction or second.has_friction:
        one = first.friction if first.has_friction else second.friction
        scale = min(one, second.friction if second.has_friction else one) / contact.friction[0]
        contact.mu *= scale
        for axis in range(5):  # all in proportion, because MuJoCo has worked their ratios into the rows
            contact.friction[axis] *= scale


@helper
def _facing(surfaces: _Surfaces, one: _Contact, other: _Contact) -> bool:
    """Whether two contacts are of one patch: between the same two owners, and pressing the same way."""
    first, second = surfaces[one.first].owner, surfaces[one.second].owner
    third, fourth = surfaces[other.first].owner, surfaces[other.second].owner
    order = 1.0 if first == third and second == fourth else -1.0 if first == fourth and second == third else 0.0
    return order * dot(load(one.frame, 0), load(other.frame, 0)) > _ALIGNED


@helper
def _meet_obstacle(
    solver: _Solver, bodies: _Bodies, surfaces: _Surfaces, contacts: _Contacts, contact: _Contact, twists: Array
) -> None:
    """v <- v + u and aref <- aref - B u in each row, and R <- R + n / M in the normal's.

    To MuJoCo furniture stands still, however it is moved. u is the row's speed that it thus leaves out, and B the row's
    damping. The n points of a patch share the obstacle's mass M, which gives way to their force.
    """
    first, second = bodies[surfaces[contact.first].body].root, bodies[surfaces[contact.second].body].root
    point = load(contact.point, 0)
    velocity = add(surface_velocity(twists, second, point), surface_velocity(twists, first, point), -1.0)
    turning = add(load(twists, 6 * second + 3), load(twists, 6 * first + 3), -1.0)
    if dot(velocity, velocity) + dot(turning, turning) == 0.0:
        return
    rows, row = int_at(solver.nefc), contact.row
    speed, aref = reals_at(word_at(solver.efc_vel), rows), reals_at(word_at(solver.efc_aref), rows)
    gains = reals_at(word_at(solver.efc_KBIP), 4 * rows)
    for axis in range(contact.rows):
        missing = dot(load(contact.frame, 3 * (axis % 3)), velocity if axis < 3 else turning)
        speed[row + axis] += missing
        aref[row + axis] -= gains[4 * (row + axis) + 1] * missing
    points = 0
    for i in range(len(contacts)):
        points += int(contacts[i].acts and _facing(surfaces, contact, contacts[i]))
    R, D = reals_at(word_at(solver.efc_R), rows), reals_at(word_at(solver.efc_D), rows)
    contact.mu *= math.sqrt(R[row] / (R[row] + points / MASS))
    R[row] += points / MASS
    D[row] = 1.0 / R[row]
    solver.reshaped = True


@helper
def _soften(
    solver: _Solver, surfaces: _Surfaces, contacts: _Contacts, contact: _Contact, speed: Array, aref: Array, R: Array
) -> None:
    """N = k x + d dx/dt for a whole patch, whose deepest point has sunk in by x. N is its normal force.

    k and d are the two surfaces' stiffnesses and dampings in series. The patch's points share them, however many there
    are. MuJoCo's own stiffness is per unit of mass and per point.
    """
    first, second = surfaces[contact.first], surfaces[contact.second]
    position, margin = reals_at(word_at(solver.efc_pos), len(R)), reals_at(word_at(solver.efc_margin), len(R))
    points = 0
    deepest = depths = 1e-12
    for i in range(len(contacts)):
        if contacts[i].acts and _facing(surfaces, contact, contacts[i]):
            depth = max(0.0, margin[contacts[i].row] - position[contacts[i].row])
            points += 1
            deepest = max(deepest, depth)
            depths += depth
    stiffness = deepest / depths / (first.give + second.give)
    resistance = 1.0 / (first.flow + second.flow) / max(points, 1) + TIMESTEP * stiffness
    softness = 1.0 / (TIMESTEP * resistance)  # an implicit spring and damper, as a MuJoCo row
    row = contact.row
    contact.mu *= math.sqrt(R[row] / softness)
    R[row] = softness
    aref[row] = -softness * (stiffness * (position[row] - margin[row]) + resistance * speed[row])


@helper
def _slide(contacts: _Contacts, contact: _Contact, last: Array, speed: Array, aref: Array, R: Array) -> None:
    """F = -mu L v / |v|, and L <- L + (N - L) dt / 50 ms. F is the friction, v the slip and N the normal force.

    The friction acts as a damper that gives F at the present slip. The points between two geoms share their load L.
    MuJoCo's convex friction would lift a sliding contact off its surface, so that a wipe hops, and friction that
    followed N at once would make a pushed finger chatter.
    """
    points = 0
    for i in range(len(contacts)):
        points += int(contacts[i].acts and contacts[i].first == contact.first and contacts[i].second == contact.second)
    total = 1e-9
    for at in range(0, len(last), 3):
        if last[at] == contact.first and last[at + 1] == contact.second:
            total += last[at + 2]
    contact.load = total / points
    row = contact.row
    force = contact.friction[0] * total / points
    softness = max(R[row + 1], math.hypot(speed[row + 1], speed[row + 2]) / (TIMESTEP * force))
    for axis in range(1, 3):
        R[row + axis] = softness
        aref[row + axis] = -speed[row + axis] / TIMESTEP
        contact.friction[axis - 1] = _WIDE_CONE
    contact.mu = _WIDE_CONE * math.sqrt(softness / R[row])


@helper
def _stick(contact: _Contact, aref: Array) -> None:
    """aref_0 <- aref_0 - sqrt(sum (mu_i aref_i)^2), over the rows i of friction. Row 0 is the normal's.

    That takes off the lift that MuJoCo's convex friction gives to a contact that is about to slip.
    """
    lift = 0.0
    for axis in range(1, contact.rows):
        lift += (contact.friction[axis - 1] * aref[contact.row + axis]) ** 2
    aref[contact.row] -= math.sqrt(lift)


@helper
def _drift(bodies: _Bodies, body: int, point: Vector, com: Array, cvel: Array, cdof_dot: Array, qvel: Array) -> Vector:
    """a = dJ/dt qvel: the acceleration of a point of the body, with the Jacobian J, while no joint accelerates.

    MuJoCo leaves it out of a contact's rows. Friction then lags behind the centripetal acceleration of a swinging hand,
    and a held object slips by millimetres in each fast move.
    """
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
def _apply(
    solver: _Solver,
    room: _Contacts,
    last: Extent,
    bodies: _Bodies,
    surfaces: _Surfaces,
    twists: Array,
    com: Array,
    cvel: Array,
    cdof_dot: Array,
    qvel: Array,
) -> None:
    contacts = room[: int_at(solver.ncon)]
    rows = int_at(solver.nefc)
    speed, aref = reals_at(word_at(solver.efc_vel), rows), reals_at(word_at(solver.efc_aref), rows)
    R, D = reals_at(word_at(solver.efc_R), rows), reals_at(word_at(solver.efc_D), rows)
    solver.reshaped = False
    for i in range(len(contacts)):
        _fetch(solver, word_at(solver.contact) + i * solver.contact_size, contacts[i])
    for i in range(len(contacts)):
        contact = contacts[i]
        if not contact.acts:
            continue
        row = contact.row
        first, second = surfaces[contact.first], surfaces[contact.second]
        _choose_friction(contact, first, second)
        _meet_obstacle(solver, bodies, surfaces, contacts, contact, twists)
        if first.give + second.give > 0.0:
            _soften(solver, surfaces, contacts, contact, speed, aref, R)
            D[row] = 1.0 / R[row]
            solver.reshaped = True
        contact.slides = contact.rows == 3 and speed[row + 1] ** 2 + speed[row + 2] ** 2 > _SLIDING**2
        if contact.slides:
            _slide(contacts, contact, reals_at(last.address, last.count), speed, aref, R)
            D[row + 1] = D[row + 2] = 1.0 / R[row + 1]
            solver.reshaped = True
        else:
            _stick(contact, aref)
        point = load(contact.point, 0)
        drift = _drift(bodies, second.body, point, com, cvel, cdof_dot, qvel)
        drift = add(drift, _drift(bodies, first.body, point, com, cvel, cdof_dot, qvel), -1.0)
        for axis in range(1, 3):
            aref[row + axis] -= (0.5 if contact.slides else _SHARE) * dot(load(contact.frame, 3 * axis), drift)
        original = word_at(solver.contact) + i * solver.contact_size
        reals_at(original + solver.mu, 1)[0] = contact.mu
        copy_bytes(original + solver.friction, address_of(contact.friction), 8 * 5)


@kernel
def _read(solver: _Solver, contacts: _Contacts, last: Extent, log: Extent) -> None:
    count = int_at(solver.ncon)
    last.count, log.count = 3 * count, ROW * count
    loads, rows = reals_at(last.address, last.count), reals_at(log.address, log.count)
    forces = reals_at(word_at(solver.efc_force), int_at(solver.nefc))
    for i in range(count):
        contact = contacts[i]
        force = ZERO
        pressing = 0.0
        if contact.acts:
            pressing = forces[contact.row]
            if contact.slides:
                pressing = contact.load + _LOAD_GAIN * (pressing - contact.load)
            for axis in range(3):
                force = add(force, load(contact.frame, 3 * axis), forces[contact.row + axis])
        store(loads, 3 * i, (float(contact.first), float(contact.second), pressing))
        rows[ROW * i], rows[ROW * i + 1] = contact.first, contact.second
        store(rows, ROW * i + 2, load(contact.point, 0))
        store(rows, ROW * i + 5, force)


class ContactLaws:
    """The laws on one model. `applying` runs between mj_step1 and mj_step2, and `reading` after them."""

    REMEMBERED = ("last",)

    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData, stage: Stage, most: int) -> None:
        """A step has `most` contacts at most."""
        self._model = model
        self._data = data
        self._has_friction = stage.has_friction
        in_data, in_contact = layout("mjData"), layout("mjContact")
        self._solver = _Solver(
            contact_size=ctypes.sizeof(in_contact),
            **{name: data._address + getattr(in_data, name).offset for name in _OF_DATA},
            **{name: getattr(in_contact, name).offset for name in _OF_CONTACT},
        )
        self._contacts = table(_Contact, most)
        self.last = Buffer(3 * most)
        """For each contact of the last step, its two geoms and its load L."""
        bodies = table(_Body, model.nbody)
        bodies["parent"], bodies["root"] = model.body_parentid, model.body_rootid
        bodies["first_dof"], bodies["dofs"] = model.body_dofadr, model.body_dofnum
        self._surfaces = surfaces = table(_Surface, model.ngeom)
        surfaces["body"] = model.geom_bodyid
        surfaces["owner"] = np.unique(stage.owners, return_inverse=True)[1]
        self.read_frictions()
        surfaces["give"], surfaces["flow"] = stage.give, stage.flow
        motion = (data.subtree_com, data.cvel, data.cdof_dot, data.qvel)
        self._scene = (bodies, surfaces, stage.twists, *(each.ravel() for each in motion))

    def read_frictions(self) -> None:
        """Takes the geoms' coefficients from the model. Call it after they have changed."""
        self._surfaces["has_friction"] = self._has_friction
        self._surfaces["friction"] = np.maximum(self._model.geom_friction[:, 0], mujoco.mjMINMU)

    def applying(self, fail: Callable[[Exception], None]) -> Step:
        # The solver reads the islands' own copies of R and D, so those are made again.
        return [
            call(_apply, self._solver, self._contacts, self.last.extent, *self._scene),
            when(field(self._solver, "reshaped"), call_mujoco("mj_island", self._model, self._data, fail)),
        ]

    def reading(self, log: Buffer) -> Step:
        """Keeps the step's loads for the next one, and writes the rows of a `ContactLog`."""
        return call(_read, self._solver, self._contacts, self.last.extent, log.extent)
