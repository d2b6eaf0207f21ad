"""The plant: the simulated mechanics. Joint torques go in, and positions, velocities and sensor readings come out.

The scene is composed once, as a MuJoCo model, which is also what Genesis reads. That model's data holds the state and
answers questions of geometry, so a seed gives the same layout on any engine. The engine works out what happens next.
"""

import ctypes
import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence

import mujoco
import numpy as np

from franka_sim._util.compiled.program import Step, call, copy_array, unless, when
from franka_sim._util.compiled.structs import Array, Switch, field
from franka_sim._util.jit import kernel
from franka_sim._util.memory import remember
from franka_sim._util.rigid import Inertial, Matrix
from franka_sim.robot.description.robots import START_POSE, Description
from franka_sim.world.physics.accelerometers import ACCELEROMETERS
from franka_sim.world.physics.binding.calls import call_mujoco
from franka_sim.world.physics.binding.internals import check_mujoco
from franka_sim.world.physics.binding.layouts import layout
from franka_sim.world.physics.chassis import Chassis
from franka_sim.world.physics.contacts import ContactLog
from franka_sim.world.physics.cup import Cup
from franka_sim.world.physics.drives import ArmVariation, Drives, JointDrives
from franka_sim.world.physics.forces import Forces
from franka_sim.world.physics.model.props import add_props, body_name
from franka_sim.world.physics.model.scene import POSED_BY, CompiledScene, MujocoScene
from franka_sim.world.physics.model.stage import Stage
from franka_sim.world.physics.obstacles import Obstacles
from franka_sim.world.physics.props import Props
from franka_sim.world.physics.terms import Diverged

log = logging.getLogger(__name__)

_SANE = 100.0  # m/s or rad/s
_RUNAWAY = 1e5  # m/s or rad/s


@kernel
def watch(qpos: Array, qvel: Array, calm: Array) -> bool:
    """Returns whether a speed has run away. While all speeds are sane, it copies the positions to `calm`."""
    fastest = 0.0
    for dof in range(len(qvel)):
        if not abs(qvel[dof]) < _RUNAWAY:
            return True
        fastest = max(fastest, abs(qvel[dof]))
    for i in range(len(qpos) if fastest < _SANE else 0):
        calm[i] = qpos[i]
    return False


class Plant(CompiledScene, ABC):
    """Joins the drives, the chassis, the props and the outside forces in one step, and resets them together.

    A subclass adds a physics engine. `positions` is a live view of every joint's position, loose objects' included.
    """

    REMEMBERED: tuple[str, ...] = ("drives", "chassis", "stage", "contact_log", "obstacles", "_calm")
    varies_props = True
    """Whether the engine takes `vary`."""

    def __init__(self, description: Description, drives: Drives, floor: float, props: Props) -> None:
        check_mujoco()
        # By default MuJoCo writes its warnings to a file in the working directory.
        mujoco.set_mju_user_warning(lambda text: log.warning("MuJoCo: %s", text))
        self._composed = scene = MujocoScene(description, drives.armatures, floor, visuals=False)
        add_props(scene, props)
        super().__init__(scene)
        model, data = self.model, self.data
        self.positions = data.qpos
        self.stage = Stage(scene, self, props)
        self.drives = JointDrives(model, data, description, drives)
        self.joints = self.drives.joints
        arms = description.arms.values()
        self.drives.place({arm.joints[i].name: q for arm in arms for i, q in enumerate(START_POSE)}, seed=0)
        self.chassis = Chassis(self, self.stage, description, drives.real_sensors) if description.base else None
        self._forces = Forces(self)
        self.push, self.pull = self._forces.push, self._forces.pull
        links = {geom.id: link for geom, link in scene.solids}
        bodies = [links.get(geom, owner) for geom, owner in enumerate(self.stage.owners)]
        self._most_contacts = data.narena // ctypes.sizeof(layout("mjContact"))
        self.contact_log = ContactLog(bodies, self.stage.owners, self.stage.loose, self._most_contacts)
        self.obstacles = Obstacles(self, self.stage, self.contact_log.buffer.extent)
        self._payloads: dict[str, Inertial] = {}
        self._varied: tuple[Mapping[str, float], Mapping[str, float]] = ({}, {})
        self._calm = np.zeros(model.nq)
        self._state = [getattr(data, name) for name in (*POSED_BY, "qvel")]
        self._failed = Switch()
        self._failure = ""
        self._as_built = remember(self.drives, self.stage, self.contact_log)

    @abstractmethod
    def preparing(self) -> Step:
        """May do ahead the part of the next step that no force can change, which brings contacts up to date."""

    @abstractmethod
    def _advancing(self) -> Step:
        """Takes `data` one step on, under its applied forces, and writes the contact log's rows; or calls `_fail`.

        It runs `_rolling` once MuJoCo has the step's poses, velocities and contacts, and leaves accelerations and
        sensors as mj_step does.
        """

    @abstractmethod
    def _forget_state(self) -> None:
        """Drops what the engine has worked out ahead, because the model or the state has been changed."""

    def stepping(self, diverged: Callable[[Diverged], None]) -> Step:
        """Advances by TIMESTEP, or calls `diverged`."""
        failed = field(self._failed, "on")

        def give_up() -> None:
            self._failed.on = False
            self._fall_back()
            diverged(Diverged(self._failure))

        return [
            self.drives.before_step(),
            self._forces.before_step(self.posing()),
            self._advancing(),
            unless(failed, call(watch, self.data.qpos, self.data.qvel, self._calm, then=self._name_runaway)),
            unless(failed, self.drives.after_step()),
            unless(failed, self.chassis.after_step(self.contact_log.buffer.extent)) if self.chassis else (),
            unless(failed, self.obstacles.after_step()) if self.model.nmocap else (),
            when(failed, give_up),
        ]

    def posing(self) -> Step:
        """`posed` as a step: it works out where the links and the props' shapes are, for `frame` and `Stage.boxes`."""
        copies = [
            call(copy_array, getattr(self.probe, name).ravel(), getattr(self.data, name).ravel()) for name in POSED_BY
        ]
        return [copies, call_mujoco("mj_kinematics", self.model, self.probe, self._fail)]

    def pinning(self, name: str, line: Array) -> Step:
        """Writes a driven joint from `line`: a live position and velocity.

        It writes the position one step short, because the step that follows adds that.
        """
        return self.drives.pinning(name, line)

    def displace(self, role: str, angles: Array, speeds: Array, torques: Array) -> None:
        """Adds these to an arm's joint angles, their speeds and the torques in its gears, in no time."""
        self.drives.displace(role, angles, speeds, torques)
        self._forget_state()

    def hold_base(self, held: bool) -> None:
        """While the base is held, only `Chassis.carrying` moves it: nothing can block it or tip it."""
        assert self.chassis
        self.chassis.weigh_down(held)
        if not held:  # a payload may have come meanwhile, and with it constants for that inertia
            mujoco.mj_setConst(self.model, self.probe)
        self._forget_state()

    def suction(self, role: str) -> Cup:
        return Cup(self.model, self.data, role)

    def accelerometers(self, role: str) -> Array:
        """A live view in m/s^2: x, y, z of an arm's six top sensors, then of its six bottom ones."""
        first = self.model.sensor(f"{role}_accelerometer_0").adr[0]
        return np.asarray(self.data.sensordata[first : first + 3 * len(ACCELEROMETERS)])

    def skip_accelerometers(self) -> None:
        """Stops working out the arms' accelerometers, which takes a twentieth of a tick. They act on nothing."""
        self.model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_SENSOR

    def payload(self, role: str) -> Inertial:
        return self._payloads.get(role, Inertial())

    def payload_mass(self, role: str) -> float:
        return self.payload(role).mass

    def payload_torques(self, role: str) -> Array:
        """The torques in Nm that the weight of an arm's payload puts on its joints."""
        model, probe = self.model, self.posed()
        jacobian = np.zeros((3, model.nv))
        mujoco.mj_comPos(model, probe)
        mujoco.mj_jacBodyCom(model, probe, jacobian, None, model.body(f"{role}_payload").id)
        dofs = [model.joint(joint.name).dofadr[0] for joint in self._composed.description.arms[role].joints[:7]]
        return np.asarray(self.payload_mass(role) * model.opt.gravity @ jacobian[:, dofs])

    def attach_payload(self, role: str, payload: Inertial) -> None:
        """Replaces the load on an arm's flange. Its inertia is diagonal."""
        self._payloads[role] = payload
        body = self.model.body(f"{role}_payload")
        body.mass, body.ipos, body.inertia = payload.mass, payload.com, np.diag(payload.inertia)
        mujoco.mj_setConst(self.model, self.probe)
        self._forget_state()

    def vary(self, masses: Mapping[str, float], frictions: Mapping[str, float]) -> None:
        """Gives these props other masses in kg and coefficients of friction, and all others those they were built with.

        `frictions` may name the floor.
        """
        if (masses, frictions) != self._varied:
            self._varied = (masses, frictions)
            self.stage.vary(masses, frictions)
            self._read_frictions()
            self._forget_state()

    def place(self, name: str, pose: Matrix) -> list[str]:
        """Puts a prop at rest at a 4x4 pose, unless it would lie inside something. Returns the owners in the way."""
        frame = self.stage.frame(name)
        before = frame.position.copy(), frame.quaternion.copy()
        self.stage.place(name, pose)
        overlaps = self.stage.overlaps(self.chassis.tyres["core"].tolist() if self.chassis else ())
        if inside := {owner for pair in overlaps if name in pair for owner in pair} - {name}:
            frame.position[:], frame.quaternion[:] = before
            return sorted(inside)
        self.stage.rest(name)
        self.stop(name)
        for work_out in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_comVel, mujoco.mj_collision):
            work_out(self.model, self.data)  # so that the new state can be read while time stands
        return []

    def move(
        self, name: str, waypoints: Sequence[tuple[Matrix, float | None]], speed: float, loops: bool, max_force: float
    ) -> None:
        """Sends furniture along a path, as `Obstacles.start` does."""
        self.obstacles.start(name, waypoints, speed, loops, max_force)
        self._forget_state()

    def stop(self, name: str) -> None:
        """Ends a prop's path, if it has one."""
        self.obstacles.stop(name)
        self._forget_state()

    def rewind_props(self) -> None:
        """Puts the props at rest, and takes their paint off. The robots are not disturbed."""
        self.obstacles.clear()
        self.stage.rewind()
        self._forget_state()

    def rewind(
        self,
        joints: Mapping[str, float],
        base: Sequence[float],
        seed: int,
        arms: Mapping[str, ArmVariation] | None = None,
    ) -> None:
        """Forgets all that has happened. The joints are at rest at these positions, and a base at that PLACEMENT.

        The seed draws the errors of real sensors. `arms` differ from the nominal ones.
        """
        self._as_built()
        arms = arms or {}
        self._set_payloads({role: arm.payload for role, arm in arms.items() if arm.payload})
        self._clear()
        self.drives.place(joints, seed)
        for role, arm in arms.items():
            self.drives.scale(role, arm)
        if self.chassis:
            self.chassis.draw_errors(seed)
        self.stand(base)

    def stand(self, base: Sequence[float]) -> None:
        """Stands a base, which is at rest, on whatever lies at that PLACEMENT now."""
        if self.chassis:
            self.chassis.place(base)
        self._calm[:] = self.positions
        self._rest()

    def remember(self) -> Callable[[], None]:
        """Returns a function that brings back this instant, bit for bit, but for the pushes."""
        data = mujoco.MjData(self.model)
        mujoco.mj_copyData(data, self.model, self.data)
        payloads = dict(self._payloads)
        recall_parts = remember(self)

        def recall() -> None:
            recall_parts()
            self._set_payloads(payloads)
            mujoco.mj_copyData(self.data, self.model, data)
            self._forces.clear()
            self._forget_state()

        return recall

    def _read_frictions(self) -> None:
        if self.chassis:
            self.chassis.read_frictions()

    def _rolling(self) -> Step:
        return self.chassis.before_step() if self.chassis else ()

    def _fail(self, error: Exception) -> None:
        """Ends the step, which has diverged."""
        self._failed.on = True
        self._failure = str(error)

    def _name_runaway(self) -> None:
        joint = self.model.joint(self.model.dof_jntid[np.argmin(np.abs(self.data.qvel) < _RUNAWAY)])
        self._fail(Diverged(f"the speed of {joint.name.removeprefix(body_name(''))} has run away"))

    def _fall_back(self) -> None:
        """Puts everything at rest where it last moved at a sane speed."""
        furniture = self.data.mocap_pos.copy(), self.data.mocap_quat.copy()
        self._clear()
        self.positions[:] = self._calm
        self.data.mocap_pos, self.data.mocap_quat = furniture
        if self.chassis:
            self.chassis.relax()
        self._rest()

    def _clear(self) -> None:
        """Forgets the state, the solver's warm start, the contacts, the pushes and the paths."""
        self.obstacles.clear()
        self._forces.clear()
        self._forget_state()
        mujoco.mj_resetData(self.model, self.data)
        self.contact_log.buffer.values = np.empty(0)

    def _rest(self) -> None:
        """Lets the drives take up the weight of the links, which stand still."""
        probe = self.posed()
        weights = np.zeros(self.model.nv)
        mujoco.mj_comPos(self.model, probe)
        mujoco.mj_comVel(self.model, probe)
        mujoco.mj_rne(self.model, probe, 0, weights)
        self.drives.rest(weights)

    def _set_payloads(self, payloads: Mapping[str, Inertial]) -> None:
        for role in {*self._payloads, *payloads}:
            self.attach_payload(role, payloads.get(role, Inertial()))
        self._payloads = dict(payloads)
