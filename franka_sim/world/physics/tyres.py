"""The forces of the floor and the furniture on the base's wheels.

    N = k x + d dx/dt                                             along the normal of each contact
    s <- limit((s - k_t u dt) / (1 + |v| dt / L)),  F = limit(s - d_t u)   across the normal of their sum

x is how far the tyre is pressed in. u is the velocity of the tread over the ground, v that of the hub, and F the
friction. `limit` shortens a vector to mu N. The spring s holds a standing load without creeping, which a solver's soft
constraints cannot, and costs no solver time. It relaxes over the rolled length L, so a rolling tyre slips by
F / (k_t L) of its way, as a real one does. Two torques resist rolling and swivelling, up to a lever times N.

A wheel meets the ground as a ball of its radius. All figures are our guesses for polyurethane on a hard floor.
A rug has no pile, and does not slide.
"""

import ctypes
from collections.abc import Sequence

import mujoco
import numpy as np

from franka_sim._util.compiled.pointers import int_at, reals_at, word_at
from franka_sim._util.compiled.program import Step, call
from franka_sim._util.compiled.structs import Array, Ints, Reals3, Struct, Switch, Table, struct, table
from franka_sim._util.jit import helper, kernel
from franka_sim._util.spatial import ZERO, Vector, add, clamp, cross, dot, load, norm, store
from franka_sim.robot.description.running_gear import Wheel
from franka_sim.world.physics.binding.layouts import layout
from franka_sim.world.physics.contacts import ROW, Extent
from franka_sim.world.physics.model.running_gear import TREAD, core_name, wheel_armature
from franka_sim.world.physics.model.stage import Stage
from franka_sim.world.physics.obstacles import surface_velocity
from franka_sim.world.physics.terms import TIMESTEP

GRIP = 0.7
"""mu, on a surface whose friction the scene has not set."""
STIFFNESS = 1.5e6
"""k, in N/m."""
# d, in N s/m, by whether the wheel is on the rocker, which is too light for more in 1 ms steps. It stands for the
# frame's losses too. A wheel's contacts share it, and towards the level it falls to d_t, for the light casters' sake.
_DAMPING = {False: 1.6e4, True: 8e3}
_SHEAR = {True: (5e5, 5e3), False: (2e5, 400.0)}  # k_t and d_t, by whether the wheel is driven
# As shares of the wheel's radius.
_RELAXATION = 0.4  # L
_ROLLING_LEVER = 0.012
_SWIVEL_LEVER = 0.1
_DRAG_RATE = 0.2 / TIMESTEP  # 1/s: the slope of both torques at rest, over the wheel's inertia


@struct
class Tyre(Struct):
    """One wheel, and what the ground did to it in the last step. Vectors are in the world."""

    driven: bool
    on_rocker: bool
    load: float  # N, the normal force
    point: Reals3  # where the force acts
    force: Reals3  # N, on the wheel
    used: float  # the friction over its limit, from 0 to 1
    slip: float  # |u|, in m/s
    ground: int  # the geom that bears most of the load, while there is one
    radius_error: float  # the share by which it rolls farther than its radius says
    steering_error: float  # rad by which it rolls to the left of its heading
    spring: Reals3  # s
    radius: float  # under its usual load
    sag: float  # m by which that load presses it in
    damping: float  # d
    shear_stiffness: float  # k_t
    shear_damping: float  # d_t
    drag: float  # N m s/rad
    core: int  # its geom
    body: int
    root: int  # the body at whose subtree's centre of mass MuJoCo gives velocities
    dof: int  # its axle's


@struct
class _Surface(Struct):
    """A geom as a tyre meets it."""

    stiffness: float  # k, in series with its own. It is 0 for one that can move, which is left to the engine
    grip: float  # mu
    root: int  # the body whose path moves it


@struct
class _Contacts(Struct):
    """Where a kernel finds MuJoCo's contacts: two addresses in mjData, then an mjContact's size and three offsets."""

    ncon: int
    contact: int
    size: int
    geom: int
    dist: int
    frame: int


@helper
def _limit(vector: Vector, most: float) -> Vector:
    size = norm(vector)
    return vector if size <= most else add(ZERO, vector, most / size)


@helper
def _across(vector: Vector, normal: Vector) -> Vector:
    return add(vector, normal, -dot(vector, normal))


@helper
def _bear(
    tyre: Tyre, contacts: _Contacts, surfaces: Table[_Surface], twists: Array, hub: Vector, velocity: Vector
) -> tuple[Vector, float]:
    """The sum of the wheel's normal forces, and its mu: the mean of the surfaces', weighted by how they press."""
    elastic = viscous = ZERO
    total = grip = most = 0.0
    for index in range(int_at(contacts.ncon)):
        contact = word_at(contacts.contact) + index * contacts.size
        for side in range(2):
            ground = int_at(contact + contacts.geom + 4 * side)
            if int_at(contact + contacts.geom + 4 * (1 - side)) != tyre.core:
                continue
            normal = add(ZERO, load(reals_at(contact + contacts.frame, 3), 0), 1.0 - 2.0 * side)
            depth = TREAD + tyre.sag - reals_at(contact + contacts.dist, 1)[0]
            pressing = max(0.0, depth) * surfaces[ground].stiffness
            elastic = add(elastic, normal, pressing)
            parting = add(velocity, surface_velocity(twists, surfaces[ground].root, hub), -1.0)
            damping = 1.0 / (normal[2] ** 2 / tyre.damping + (1.0 - normal[2] ** 2) / tyre.shear_damping)
            viscous = add(viscous, normal, -pressing * damping * dot(parting, normal))
            total += pressing
            grip += pressing * surfaces[ground].grip
            if pressing > most:
                most = pressing
                tyre.ground = ground
    if total == 0.0:
        return ZERO, 0.0
    force = add(elastic, viscous, 1.0 / total)
    return force if dot(force, elastic) > 0.0 else ZERO, grip / total


@helper
def _rub(tyre: Tyre, normal: Vector, velocity: Vector, omega: Vector, most: float) -> Vector:
    """The friction F on a wheel whose hub has that velocity."""
    rim = add(ZERO, cross(normal, omega), tyre.radius)
    rim = add(add(rim, rim, tyre.radius_error), cross(normal, rim), tyre.steering_error)
    rolling = _across(velocity, normal)
    slip = add(rolling, rim, 1.0)
    spring = add(_across(load(tyre.spring, 0), normal), slip, -tyre.shear_stiffness * TIMESTEP)
    spring = _limit(add(ZERO, spring, 1.0 / (1.0 + norm(rolling) * TIMESTEP / (_RELAXATION * tyre.radius))), most)
    store(tyre.spring, 0, spring)
    force = _limit(add(spring, slip, -tyre.shear_damping), most)
    tyre.slip = norm(slip)
    tyre.used = norm(force) / most if most > 0.0 else 0.0
    return force


@helper
def _drag(tyre: Tyre, normal: Vector, omega: Vector) -> Vector:
    """The torque that resists rolling and swivelling."""
    moment = tyre.radius * tyre.load
    rolling = _limit(add(ZERO, _across(omega, normal), -tyre.drag), _ROLLING_LEVER * moment)
    return add(rolling, normal, clamp(-tyre.drag * dot(omega, normal), -_SWIVEL_LEVER * moment, _SWIVEL_LEVER * moment))


@kernel
def _apply(
    tyres: Table[Tyre],
    gliding: Switch,
    contacts: _Contacts,
    surfaces: Table[_Surface],
    twists: Array,
    passive: Ints,
    dof_parents: Ints,
    xpos: Array,
    com: Array,
    cvel: Array,
    cdof: Array,
    applied: Array,
) -> None:
    for i in range(len(passive)):
        applied[passive[i]] = 0.0
    for i in range(len(tyres)):
        tyre = tyres[i]
        hub, centre = load(xpos, 3 * tyre.body), load(com, 3 * tyre.root)
        omega = load(cvel, 6 * tyre.body)
        velocity = add(load(cvel, 6 * tyre.body + 3), cross(omega, add(hub, centre, -1.0)), 1.0)
        force, grip = _bear(tyre, contacts, surfaces, twists, hub, velocity)
        ground = surfaces[tyre.ground].root  # from here on, both velocities are over the ground
        velocity = add(velocity, surface_velocity(twists, ground, hub), -1.0)
        omega = add(omega, load(twists, 6 * ground + 3), -1.0)
        tyre.load = norm(force)
        normal = add(ZERO, force, 1.0 / tyre.load) if tyre.load > 0.0 else (0.0, 0.0, 1.0)
        force = add(force, _rub(tyre, normal, velocity, omega, 0.0 if gliding.on else grip * tyre.load), 1.0)
        point = add(hub, normal, -tyre.radius)
        store(tyre.point, 0, point)
        store(tyre.force, 0, force)
        moment = add(_drag(tyre, normal, omega), cross(add(point, centre, -1.0), force), 1.0)
        dof = tyre.dof
        while dof >= 0:
            applied[dof] += dot(load(cdof, 6 * dof), moment) + dot(load(cdof, 6 * dof + 3), force)
            dof = dof_parents[dof]
    gliding.on = False


@kernel
def _reconcile(tyres: Table[Tyre], geom_bodies: Ints, floor: int, log: Extent) -> None:
    """Adds each tyre's force on furniture to the contact log, and the engine's forces on a wheel to its tyre's."""
    logged = log.count
    for i in range(len(tyres)):
        tyre = tyres[i]
        if tyre.load > 0.0 and tyre.ground != floor:
            row = reals_at(log.address + 8 * log.count, ROW)
            log.count += ROW
            row[0], row[1] = tyre.ground, tyre.core
            store(row, 2, load(tyre.point, 0))
            store(row, 5, load(tyre.force, 0))
        rows = reals_at(log.address, logged)
        for at in range(0, logged, ROW):
            for side in range(2):
                force = add(ZERO, load(rows, at + 5), 2.0 * side - 1.0)
                if force[2] > 0.0 and geom_bodies[int(rows[at + side])] == tyre.body:
                    tyre.load += force[2]
                    store(tyre.force, 0, add(load(tyre.force, 0), force, 1.0))


class Tyres:
    """The wheels of a running model. `rows` has a `Tyre` for each. In a `gliding` step they have no grip."""

    REMEMBERED = ("rows",)

    def __init__(
        self, model: mujoco.MjModel, data: mujoco.MjData, stage: Stage, wheels: Sequence[Wheel], passive: Sequence[int]
    ) -> None:
        """`passive` has the base's degrees of freedom to which no drive applies a force."""
        self.gliding = Switch()
        self.rows = table(Tyre, len(wheels))
        for index, wheel in enumerate(wheels):
            tyre = self.rows[index]
            axle = model.joint(wheel.axle.name)
            tyre.driven = wheel.driven
            tyre.on_rocker = wheel.on_rocker
            tyre.radius = wheel.radius
            tyre.damping = _DAMPING[wheel.on_rocker]
            tyre.shear_stiffness, tyre.shear_damping = _SHEAR[wheel.driven]
            tyre.drag = _DRAG_RATE * wheel_armature(wheel)
            tyre.core = model.geom(core_name(wheel)).id
            tyre.body = axle.bodyid[0]
            tyre.root = model.body_rootid[tyre.body]
            tyre.dof = axle.dofadr[0]
        in_data, in_contact = layout("mjData"), layout("mjContact")
        contacts = _Contacts(
            size=ctypes.sizeof(in_contact),
            **{name: data._address + getattr(in_data, name).offset for name in ("ncon", "contact")},
            **{name: getattr(in_contact, name).offset for name in ("geom", "dist", "frame")},
        )
        self._stage = stage
        self._frictions = model.geom_friction[:, 0]
        self._surfaces = table(_Surface, model.ngeom)
        self._surfaces["stiffness"] = stage.is_fixed / (1 / STIFFNESS + stage.give)
        self._surfaces["root"] = model.body_rootid[model.geom_bodyid]
        self.read_frictions()
        dofs = (np.array(passive, np.int64), model.dof_parentid.astype(np.int64))
        state = (each.ravel() for each in (data.xpos, data.subtree_com, data.cvel, data.cdof, data.qfrc_applied))
        self.applying = call(_apply, self.rows, self.gliding, contacts, self._surfaces, stage.twists, *dofs, *state)
        """Adds the forces to those of the drives. It needs the step's poses, velocities and contacts."""
        self._geom_bodies = model.geom_bodyid.astype(np.int64)

    def read_frictions(self) -> None:
        """Takes the geoms' coefficients from the model. Call it after they have changed."""
        self._surfaces["grip"] = np.where(self._stage.has_friction, self._frictions, GRIP)

    def after_step(self, log: Extent) -> Step:
        """Runs when the engine has written the contact log's rows."""
        return call(_reconcile, self.rows, self._geom_bodies, self._stage.floor, log)
