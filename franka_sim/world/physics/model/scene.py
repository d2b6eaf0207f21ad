"""Builds and compiles a description's MuJoCo model. Links that cannot move against each other become one body."""

from collections.abc import Mapping

import mujoco
import numpy as np

from franka_sim._util.errors import SetupError
from franka_sim._util.rigid import Inertial, Matrix, combined
from franka_sim.robot.description.end_effectors.tool import ToolDescription
from franka_sim.robot.description.robots import Description
from franka_sim.robot.description.running_gear import BASE_LINK
from franka_sim.robot.description.urdf import Gear, Joint, Link, Shape
from franka_sim.world.physics.accelerometers import ACCELEROMETERS
from franka_sim.world.physics.collision_masks import FLOOR, GROUND, collision_masks
from franka_sim.world.physics.model.running_gear import CHASSIS_JOINT, add_core
from franka_sim.world.physics.terms import GRAVITY, TIMESTEP, Frame, Ids

CONTACT_TIME = 0.004  # s: the time constant of a hard contact
HARD = {"solref": (CONTACT_TIME, 1.0), "solimp": (0.98, 0.995, 0.001, 0.5, 2.0)}
# Our choices. Where a scene sets neither, a contact takes the higher of its two shapes' coefficients.
FRICTION = (0.5, 0.005, 0.0001)  # sliding, twisting and rolling
RUBBER = (1.0, 0.005, 0.0001)
_CUP_REACH = 0.002  # m over which a cup draws a surface in, as its soft lip would
_TOKEN = Inertial(1e-4, inertia=1e-9 * np.eye(3))  # for a link without mass that mimics a joint
POSED_BY = ("qpos", "mocap_pos", "mocap_quat")
"""The arrays of MuJoCo's data from which all poses follow."""


class MujocoScene:
    """An MjSpec of the floor and the robots, to which props and cameras can be added before it is compiled.

    A joint moves only if it floats or has an armature. `placed` has each link's body, and its 4x4 pose in that body.
    """

    def __init__(self, description: Description, armatures: Mapping[str, float], floor: float, visuals: bool) -> None:
        self.description = description
        self._armatures = armatures
        self._visuals = visuals
        self._tools = description.tools.values()
        self._masks, self.group_masks = collision_masks(description)
        self._meshes: dict[tuple[str, tuple[float, ...]], str] = {}
        self.placed: dict[str, tuple[mujoco.MjsBody, Matrix]] = {}
        self.solids: list[tuple[mujoco.MjsGeom, str]] = []
        """The links' collision geoms, each with its link."""
        self.with_friction: list[mujoco.MjsGeom] = []
        """The geoms of the props and the floor whose coefficient of friction the scene or an MJCF file has set."""
        self.spec = spec = mujoco.MjSpec()
        spec.compiler.degree = False
        spec.compiler.balanceinertia = True
        spec.option.timestep = TIMESTEP
        spec.option.gravity = (0, 0, -GRAVITY)
        spec.option.cone = mujoco.mjtCone.mjCONE_ELLIPTIC
        spec.option.impratio = 50  # a held object must not creep out of the fingers
        spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_AUTORESET
        plane = spec.worldbody.add_geom(name=FLOOR, size=(0, 0, 1), pos=(0, 0, floor), friction=FRICTION, **HARD)
        plane.type = mujoco.mjtGeom.mjGEOM_PLANE
        plane.contype, plane.conaffinity = self.group_masks[FLOOR]
        self._add_link(description.urdf.root(), None, spec.worldbody, np.eye(4))
        for wheel in description.base.wheels if description.base and not visuals else ():
            ground = sum(self.group_masks[group][0] for group in GROUND)
            link = wheel.axle.child
            self.solids.append((add_core(self.placed[link][0], wheel, ground, friction=FRICTION, **HARD), link))
        for role, arm in description.arms.items():
            for index, (number, origin) in enumerate(ACCELEROMETERS):
                body, pose = self.placed[arm.link(number)]
                name = f"{role}_accelerometer_{index}"
                body.add_site(name=name, group=5, **placement(pose @ origin))
                kind, site = mujoco.mjtSensor.mjSENS_ACCELEROMETER, mujoco.mjtObj.mjOBJ_SITE
                spec.add_sensor(name=name, type=kind, objtype=site, objname=name)
            # Massless until a payload is attached. The offset keeps MuJoCo from assuming that it has none.
            body, pose = self.placed[arm.link(8)]
            body.add_body(name=f"{role}_payload", explicitinertial=True, ipos=(0, 0, 0.1), **placement(pose))
            if arm.tool:
                self._add_tool(role, arm.tool)
        for gear in description.followers.values():
            self._add_gear(gear)

    def compile(self) -> mujoco.MjModel:
        try:
            return self.spec.compile()
        except ValueError as error:
            raise SetupError(f"MuJoCo cannot simulate this description: {error}") from None

    def add_shapes(self, body: mujoco.MjsBody, pose: Matrix, link: Link, **settings: object) -> list[mujoco.MjsGeom]:
        """Adds a link's shapes at that pose in the body. Returns the geoms that collide, which get the settings."""
        group = 3 if self._visuals and link.visuals else 0  # viewers hide group 3
        geoms = [self._add_geom(body, pose, shape, group=group, **settings) for shape in link.collisions]
        for shape in link.visuals if self._visuals else ():
            self._add_geom(body, pose, shape, contype=0, conaffinity=0, group=1)
        return geoms

    def _add_tool(self, role: str, tool: ToolDescription) -> None:
        if tool.cup:
            for geom in self.placed[tool.cup][0].geoms:
                geom.gap, geom.friction = _CUP_REACH, RUBBER
            pump = self.spec.add_actuator(name=f"{role}_pump", trntype=mujoco.mjtTrn.mjTRN_BODY, target=tool.cup)
            pump.set_to_adhesion(gain=1)
            pump.ctrlrange = (0, 1000)
        for gear in tool.gears:
            self._add_gear(gear)

    def _add_gear(self, gear: Gear) -> None:
        equality = self.spec.add_equality(type=mujoco.mjtEq.mjEQ_JOINT, name1=gear.joint, name2=gear.other, **HARD)
        equality.data[:5] = (gear.offset, gear.ratio, 0, 0, 0)

    def _add_link(self, name: str, joint: Joint | None, body: mujoco.MjsBody, pose: Matrix) -> list[Inertial]:
        """Adds the link and all below it. Returns the masses that `body` takes on."""
        chassis = name == BASE_LINK and self.description.base is not None
        moves = chassis or (joint is not None and (joint.name in self._armatures or joint.kind == "floating"))
        own_body = moves or any(name == tool.cup for tool in self._tools)  # adhesion acts on a whole body
        if own_body:
            body = body.add_body(name=name, **placement(pose))
            pose = np.eye(4)
        if chassis:
            body.add_freejoint(name=CHASSIS_JOINT)
        elif joint and moves:
            self._add_joint(body, joint)
        self.placed[name] = (body, pose)
        link = self.description.urdf.links[name]
        contype, conaffinity = self._masks[name]
        # The fingers of a user's own rigid tool are rubber too.
        friction = RUBBER if name.endswith("finger") or any(name in tool.pads for tool in self._tools) else FRICTION
        geoms = self.add_shapes(body, pose, link, contype=contype, conaffinity=conaffinity, friction=friction)
        self.solids += [(geom, name) for geom in geoms]
        masses = [link.inertial.moved(pose)]
        for child in self.description.urdf.children(name):
            masses += self._add_link(child.child, child, body, pose @ child.origin)
        if not own_body:
            return masses
        total = combined(masses)
        if total.mass <= 0 and joint and joint.name in self.description.followers:
            total = _TOKEN
        if total.mass <= 0:
            raise SetupError(f"link {name} moves but has no mass; give it an <inertial>")
        set_inertial(body, total)
        return []

    def _add_joint(self, body: mujoco.MjsBody, joint: Joint) -> None:
        if joint.kind == "floating":
            body.add_freejoint(name=joint.name)
        else:
            kind = mujoco.mjtJoint.mjJNT_SLIDE if joint.kind == "prismatic" else mujoco.mjtJoint.mjJNT_HINGE
            added = body.add_joint(name=joint.name, type=kind, axis=joint.axis, armature=self._armatures[joint.name])
            if joint.kind != "continuous" and joint.name not in self.description.followers:
                # The hard stop lies a little beyond the range, so that resting at an end costs no solver time.
                beyond = 0.0005 if joint.kind == "prismatic" else 0.01
                added.range = (joint.limits["lower"] - beyond, joint.limits["upper"] + beyond)
                added.solref_limit, added.solimp_limit = HARD["solref"], HARD["solimp"]

    def _add_geom(self, body: mujoco.MjsBody, pose: Matrix, shape: Shape, **settings: object) -> mujoco.MjsGeom:
        geom = body.add_geom(**placement(pose @ shape.origin), **HARD, **settings)
        geom.type = getattr(mujoco.mjtGeom, f"mjGEOM_{shape.kind.upper()}")
        geom.rgba = shape.colour or (0.9, 0.9, 0.9, 1)
        if shape.kind == "mesh":
            key = (shape.mesh, shape.size)
            if key not in self._meshes:
                self._meshes[key] = f"mesh{len(self._meshes)}"
                mesh = self.spec.add_mesh(name=self._meshes[key], file=shape.mesh, scale=shape.size)
                mesh.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL  # a flat visual part has no volume
            geom.meshname = self._meshes[key]
            if shape.texture:
                geom.material = name = f"texture{len(self.spec.textures)}"
                self.spec.add_texture(name=name, type=mujoco.mjtTexture.mjTEXTURE_2D, file=shape.texture)
                self.spec.add_material(name=name).textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = name
        elif shape.kind == "box":
            geom.size = np.divide(shape.size, 2)
        else:
            geom.size = (shape.size[0], shape.size[-1] / 2, 0)
        return geom


class CompiledScene:
    """A model, its state in `data`, and a `probe`: scratch data, so that working a pose out never disturbs a step."""

    def __init__(self, scene: MujocoScene) -> None:
        self.model = scene.compile()
        self.data = mujoco.MjData(self.model)
        self.probe = mujoco.MjData(self.model)
        self.frames: dict[str, tuple[int, Matrix]] = {link: (body.id, at) for link, (body, at) in scene.placed.items()}
        """For each link, its body's id and its 4x4 pose in that body."""

    def posed(self) -> mujoco.MjData:
        """The probe, with the present poses. A step leaves `data` with those from before it."""
        for name in POSED_BY:
            setattr(self.probe, name, getattr(self.data, name))
        mujoco.mj_kinematics(self.model, self.probe)
        return self.probe

    def pose(self, link: str) -> Matrix:
        """A link's true 4x4 pose in the world."""
        return self._pose_in(self.posed(), link)

    def frame(self, link: str) -> Frame:
        """A link's frame in the probe. `Plant.posing` brings it up to date."""
        body, offset = self.frames[link]
        return Frame(self.probe.xpos[body], self.probe.xquat[body], offset)

    def contacts(self) -> Ids:
        """The ids of the pairs of geoms that touch, with shape (pairs, 2)."""
        return np.asarray(self.data.contact.geom)

    def position_names(self) -> dict[str, int]:
        """The joints in the order of qpos, each with the count of its numbers there."""
        sizes = np.diff([*self.model.jnt_qposadr, self.model.nq]).tolist()
        return {self.model.joint(index).name or f"joint {index}": size for index, size in enumerate(sizes)}

    def _pose_in(self, data: mujoco.MjData, link: str) -> Matrix:
        body, offset = self.frames[link]
        pose = np.eye(4)
        pose[:3, :3], pose[:3, 3] = data.xmat[body].reshape(3, 3), data.xpos[body]
        return pose @ offset


def set_inertial(body: mujoco.MjsBody, inertial: Inertial) -> None:
    body.explicitinertial = True
    body.mass, body.ipos = inertial.mass, inertial.com
    body.fullinertia = inertial.inertia[(0, 1, 2, 0, 0, 1), (0, 1, 2, 1, 2, 2)]


def placement(pose: Matrix) -> dict[str, Matrix]:
    """A 4x4 pose as MuJoCo's keywords `pos` and `quat`."""
    quat = np.empty(4)
    mujoco.mju_mat2Quat(quat, pose[:3, :3].ravel())
    return {"pos": pose[:3, 3], "quat": quat}
