"""The part of the plant that both engines share.

The scene is composed once, as a MuJoCo model, which is also what Genesis reads. That model's data holds the state and
answers questions of geometry, so a seed gives the same layout on any engine. The engine works out what happens next.
"""

import ctypes
import logging
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence

import mujoco
import numpy as np

from franka_sim._util.compiled.program import Step, call, copy_array, unless, when
from franka_sim._util.compiled.structs import Switch, field, table
from franka_sim._util.jit import bind
from franka_sim._util.memory import remember
from franka_sim._util.rigid import Inertial, Matrix
from franka_sim.robot.description.robots import WHEEL_JOINTS, Description
from franka_sim.robot.joints import ArmJoint, ArmJoints, Joints
from franka_sim.world.physics.accelerometers import ACCELEROMETERS
from franka_sim.world.physics.contacts import ContactLog
from franka_sim.world.physics.cup import Cup
from franka_sim.world.physics.drives import Drive, Wheels, apply_drives, apply_traction, place_motor, read_drives, watch
from franka_sim.world.physics.gears import Gear, noise_samples, set_mechanics, set_real_sensors
from franka_sim.world.physics.mujoco.calls import call_mujoco
from franka_sim.world.physics.mujoco.internals import check_mujoco
from franka_sim.world.physics.mujoco.layouts import layout
from franka_sim.world.physics.mujoco.props import add_props, body_name
from franka_sim.world.physics.mujoco.scene import CHASSIS_JOINT, MujocoScene
from franka_sim.world.physics.mujoco.stage import MujocoStage, copy_positions, position_names
from franka_sim.world.physics.plant import Diverged, Drives, Frame, Ids, Pull
from franka_sim.world.physics.props import Props

log = logging.getLogger(__name__)

_PULLED_MASS, _PULL_RATE, _MOST_PULL = 2.0, 10.0, 40.0  # kg, rad/s and m/s^2: on a robot, 200 N/m and up to 80 N


class ModelPlant(ABC):
    """The state, drives, pushes, payloads and resets of a `Plant`. A subclass adds an engine's step and contacts."""

    REMEMBERED: tuple[str, ...] = (
        *("_q", "_dq", "_tau_J", "_tau", "_gears", "_arms", "_wheels", "_calm"),
        *("stage", "contact_log"),
    )

    def __init__(self, description: Description, drives: Drives, floor: float, props: Props) -> None:
        check_mujoco()
        # By default MuJoCo writes its warnings to a file in the working directory.
        mujoco.set_mju_user_warning(lambda text: log.warning("MuJoCo: %s", text))
        scene = MujocoScene(description, drives.armatures, floor, visuals=False)
        add_props(scene, props)
        self._spec = scene.spec
        self._frames = scene.frames
        self.model = model = scene.compile()
        self.data = data = mujoco.MjData(model)
        self._probe = mujoco.MjData(model)
        self.stage = MujocoStage(model, data, self._probe, description, props, self.contacts)
        links, owners = {geom.id: link for geom, link in scene.solids}, self.stage.owners
        loose = [
            *props.objects,
            *(joint.child for joint in description.urdf.joints.values() if joint.kind == "floating"),
        ]
        self._most_contacts = data.narena // ctypes.sizeof(layout("mjContact"))
        bodies = [links.get(geom, owner) for geom, owner in enumerate(owners)]
        self.contact_log = ContactLog(bodies, owners, loose, self._most_contacts)
        self._payloads: dict[str, Inertial] = {}
        self.positions = self._qpos = data.qpos
        self._qvel = data.qvel
        self._addresses: dict[str, tuple[int, int]] = {}
        self._pull: Pull | None = None
        self._names = description.driven_joints()
        self._q, self._dq, self._tau_J, self._tau = np.zeros((4, len(self._names)))
        self._pushes: dict[str, tuple[Matrix, Matrix]] = {}

        self._drives = table(Drive, len(self._names))
        for index, name in enumerate(self._names):
            joint = model.joint(name)
            self._drives[index] = (joint.qposadr[0], joint.dofadr[0], drives.armatures[name])
        self._followers: dict[str, list[tuple[int, int, float, float]]] = {name: [] for name in self._names}
        """For each driven joint, those that mimic it: their two addresses, their ratio and their offset."""
        for name, leader, ratio, offset in description.followers.values():
            joint = model.joint(name)
            self._followers[leader].append((int(joint.qposadr[0]), int(joint.dofadr[0]), ratio, offset))
        geared = [joint.name for arm in description.arms.values() for joint in arm.joints[:7]]
        self._gear_of = {name: index for index, name in enumerate(geared)}
        self._gears, self._arms = table(Gear, len(geared)), table(ArmJoint, len(geared))
        self._gears["drive"] = [self._names.index(name) for name in geared]
        self._arm_parts = {role: slice(7 * index, 7 * index + 7) for index, role in enumerate(description.arms)}
        for role, part in self._arm_parts.items():
            set_mechanics(self._gears[part], drives.arms[role])
        self._real_sensors = drives.arms if drives.real_sensors else {}
        self._wheels = None
        if description.base:
            self._wheels = wheels = Wheels()
            chassis = model.joint(CHASSIS_JOINT)
            wheels.qpos, wheels.dof = chassis.qposadr[0], chassis.dofadr[0]
            wheels.first = self._names.index(WHEEL_JOINTS[0])
            wheels.radius, wheels.modules = description.base.wheel_radius, description.base.modules
        self._noise = noise_samples()
        self._place_motor = bind(place_motor, self._gears, self._arms, self._noise)
        self._calm = np.zeros(model.nq)
        self._state = (data.qpos, data.qvel, data.mocap_pos, data.mocap_quat)
        self._pushed, self._failed, self._failure = Switch(), Switch(), ""
        self._as_built, self._stage_as_built = remember(self), remember(self.stage)
        self._built = model.body_mass.copy(), model.body_inertia.copy(), model.geom_friction[:, 0].copy()

    @abstractmethod
    def preparing(self) -> Step: ...

    @abstractmethod
    def _advancing(self) -> Step:
        """Takes `data` one step on, under its applied forces, and writes the contact log's rows; or calls `_fail`.

        It leaves accelerations and sensors as mj_step does.
        """

    @abstractmethod
    def _forget_state(self) -> None:
        """The model or the state has been changed, so nothing that the engine has worked out still holds."""

    @abstractmethod
    def contacts(self) -> Ids:
        """The pairs of geoms that touch, by their ids."""

    def suction(self, role: str) -> Cup:
        return Cup(self.model, self.data, role)

    def position_names(self) -> dict[str, int]:
        return position_names(self.model)

    def base_motion(self) -> list[float]:
        first = self.model.joint(CHASSIS_JOINT).dofadr[0]
        return [*self.data.qvel[first : first + 3].tolist(), *self.data.qacc[first : first + 3].tolist()]

    def pin(self, joints: Mapping[str, tuple[float, float]]) -> None:
        for name, (q, dq) in joints.items():
            if name not in self._addresses:
                joint = self.model.joint(name.replace("base.", "chassis_"))
                self._addresses[name] = (int(joint.qposadr[0]), int(joint.dofadr[0]))
            position, velocity = self._addresses[name]
            self._qpos[position], self._qvel[velocity] = q, dq
            self._place_followers(name, q, dq)
            if (gear := self._gear_of.get(name)) is not None:
                self._dq[self._gears[gear].drive] = dq
                self._place_motor(gear, q, dq, self._gears[gear].spring)

    def pull(self, pull: Pull | None) -> None:
        self._pull, self._pushed.on = pull, True
        self.data.xfrc_applied[:] = 0

    def joints(self, names: Sequence[str]) -> Joints:
        first = self._names.index(names[0])
        part = slice(first, first + len(names))
        assert self._names[part] == list(names)
        return Joints(self._q[part], self._dq[part], self._tau_J[part], self._tau[part])

    def arm_joints(self, role: str) -> ArmJoints:
        return self._arms[self._arm_parts[role]]

    def accelerometers(self, role: str) -> Matrix:
        first = self.model.sensor(f"{role}_accelerometer_0").adr[0]
        return np.asarray(self.data.sensordata[first : first + 3 * len(ACCELEROMETERS)])

    def stepping(self, diverged: Callable[[Diverged], None]) -> Step:
        data, q, dq, qpos, qvel = self.data, self._q, self._dq, self._qpos, self._qvel
        drives, applied, failed = (self._drives, self._gears, self._arms), data.qfrc_applied, field(self._failed, "on")

        def give_up() -> None:
            self._failed.on = False
            self._fall_back()
            diverged(Diverged(self._failure))

        return [
            call(apply_drives, *drives, dq, self._tau, applied),
            call(apply_traction, self._wheels, q, dq, qpos, qvel, applied) if self._wheels else (),
            when(field(self._pushed, "on"), self._apply_pushes),
            self._advancing(),
            unless(failed, call(watch, qpos, qvel, self._calm, then=self._name_runaway)),
            unless(
                failed, call(read_drives, *drives, self._noise, qpos, qvel, data.qacc, self._tau, q, dq, self._tau_J)
            ),
            when(failed, give_up),
        ]

    def pose(self, link: str) -> Matrix:
        name, offset = self._frames[link]
        body = copy_positions(self.model, self.data, self._probe).body(name)
        pose = np.eye(4)
        pose[:3, :3], pose[:3, 3] = body.xmat.reshape(3, 3), body.xpos
        return pose @ offset

    def frame(self, link: str) -> Frame:
        name, offset = self._frames[link]
        body = self._probe.body(name)
        return Frame(body.xpos, body.xquat, offset)

    def posing(self) -> Step:
        names = ("qpos", "mocap_pos", "mocap_quat")
        copies = [(getattr(self._probe, name).ravel(), getattr(self.data, name).ravel()) for name in names]
        return [
            [call(copy_array, *copy) for copy in copies],
            call_mujoco("mj_kinematics", self.model, self._probe, self._fail),
        ]

    def push(self, link: str, force: Sequence[float], torque: Sequence[float] = (0, 0, 0)) -> None:
        self._pushes[link], self._pushed.on = (np.array(force, float), np.array(torque, float)), True
        if not (any(force) or any(torque)):
            del self._pushes[link]
            self.data.xfrc_applied[:] = 0

    def attach_payload(self, role: str, payload: Inertial) -> None:
        self._payloads[role] = payload
        body = self.model.body(f"{role}_payload")
        body.mass, body.ipos, body.inertia = payload.mass, payload.com, np.diag(payload.inertia)
        mujoco.mj_setConst(self.model, self._probe)
        self._forget_state()

    def vary(self, name: str, mass: float | None, friction: float | None) -> None:
        model, (masses, inertias, frictions), geoms = self.model, self._built, self.stage.geoms(name)
        own = model.body_rootid == model.body(body_name(name)).id
        scale = mass / masses[own].sum() if mass else 1.0
        model.body_mass[own], model.body_inertia[own] = scale * masses[own], scale * inertias[own]
        model.geom_friction[geoms, 0] = friction or frictions[geoms]
        mujoco.mj_setConst(model, self._probe)
        self._forget_state()

    def rewind_props(self) -> None:
        model, data = self.model, self.data
        roots = [body for body in range(model.nbody) if model.body(body).name.startswith(body_name(""))]
        moving = np.isin(model.body_rootid[model.dof_bodyid], roots)
        data.qvel[moving] = data.qacc_warmstart[moving] = 0
        self._stage_as_built()
        self._forget_state()

    def payload_mass(self, role: str) -> float:
        return self._payloads[role].mass if role in self._payloads else 0.0

    def rewind(self, joints: Mapping[str, float], base: Sequence[float], seed: int) -> None:
        self._as_built()
        self._set_payloads({})
        self._pushes, self._pull = {}, None
        self._forget_state()
        mujoco.mj_resetData(self.model, self.data)  # the solver's warm start too
        self._qpos[self._drives["qpos"]] = [joints.get(name, 0.0) for name in self._names]
        for name in self._names:
            self._place_followers(name, joints.get(name, 0.0), 0.0)
        if self._wheels is not None:
            self._qpos[self._wheels.qpos :][:3] = base
        self._calm[:] = self._qpos
        for role, dynamics in self._real_sensors.items():
            set_real_sensors(self._gears[self._arm_parts[role]], dynamics, [seed, zlib.crc32(role.encode()), 1])
        self._rest()

    def remember(self) -> Callable[[], None]:
        data, payloads, recall_own = mujoco.MjData(self.model), dict(self._payloads), remember(self)
        mujoco.mj_copyData(data, self.model, self.data)
        data.xfrc_applied[:] = 0

        def recall() -> None:
            recall_own()
            self._set_payloads(payloads)
            self._pushes, self._pull = {}, None
            self._forget_state()
            mujoco.mj_copyData(self.data, self.model, data)

        return recall

    def _place_followers(self, leader: str, q: float, dq: float) -> None:
        for position, velocity, ratio, offset in self._followers.get(leader, ()):
            self._qpos[position], self._qvel[velocity] = offset + ratio * q, ratio * dq

    def _fail(self, error: BaseException) -> None:
        """Ends the step, which has diverged."""
        if not isinstance(error, Diverged | mujoco.FatalError):
            raise error
        self._failed.on, self._failure = True, str(error)

    def _name_runaway(self) -> None:
        joint = self.model.joint(self.model.dof_jntid[watch(self._qpos, self._qvel, self._calm) - 1])
        self._fail(Diverged(f"the speed of {joint.name.removeprefix(body_name(''))} has run away"))

    def _fall_back(self) -> None:
        """Puts everything at rest where it last moved at a sane speed."""
        data = self.data
        furniture = data.mocap_pos.copy(), data.mocap_quat.copy()
        self._pushes, self._pull = {}, None
        self._forget_state()
        mujoco.mj_resetData(self.model, data)
        data.qpos, (data.mocap_pos, data.mocap_quat) = self._calm, furniture
        self.contact_log.buffer.values = np.empty(0)
        if self._wheels is not None:
            self._wheels.spring[:] = 0
        self._rest()

    def _rest(self) -> None:
        """Brings the drives up to date with joints that stand still, and winds each gear up to carry its link."""
        model, probe, weights = self.model, copy_positions(self.model, self.data, self._probe), np.zeros(self.model.nv)
        mujoco.mj_comPos(model, probe)
        mujoco.mj_comVel(model, probe)
        mujoco.mj_rne(model, probe, 0, weights)
        self._q[:], self._dq[:], self._tau_J[:], self._gears["drag"] = self._qpos[self._drives["qpos"]], 0, 0, 0
        for gear, drive in enumerate(self._gears["drive"].tolist()):
            self._tau_J[drive] = weight = weights[self._drives[drive]["dof"]]
            self._place_motor(gear, self._q[drive], 0.0, weight)

    def _set_payloads(self, payloads: Mapping[str, Inertial]) -> None:
        for role in {*self._payloads, *payloads}:
            self.attach_payload(role, payloads.get(role, Inertial()))
        self._payloads = dict(payloads)

    def _apply_pushes(self) -> None:
        self._pushed.on = bool(self._pushes or self._pull)
        self.data.xfrc_applied[:] = 0
        for link, (force, torque) in self._pushes.items():
            point = self.pose(link)[:3, 3]
            name = self._frames[link][0]
            lever = point - self._probe.body(name).xipos
            self.data.body(name).xfrc_applied += np.concatenate([force, torque + np.cross(lever, force)])
        if self._pull:
            self._apply_pull(*self._pull)

    def _apply_pull(self, name: str, point: Sequence[float], target: Sequence[float]) -> None:
        """Softer and weaker on a light object, which would otherwise fly off."""
        body, twist = self.data.body(name), np.empty(6)
        mujoco.mj_objectVelocity(self.model, self.data, mujoco.mjtObj.mjOBJ_BODY, body.id, twist, 0)
        lever = body.xpos + body.xmat.reshape(3, 3) @ point - body.xipos
        mass = min(
            _PULLED_MASS, self.model.body_subtreemass[body.id if self.model.body(name).rootid[0] == body.id else 0]
        )
        force = (
            mass * _PULL_RATE * (_PULL_RATE * (target - body.xipos - lever) - twist[3:] - np.cross(twist[:3], lever))
        )
        force *= min(1.0, mass * _MOST_PULL / max(float(np.linalg.norm(force)), 1e-9))
        body.xfrc_applied += np.concatenate([force, np.cross(lever, force)])
