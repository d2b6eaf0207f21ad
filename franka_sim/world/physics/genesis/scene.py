"""Builds a Genesis scene from the composed model, or says what in it Genesis would get wrong."""

import contextlib
import logging
import math
import sys

import genesis as gs
import mujoco
import numpy as np

from franka_sim._util.errors import SetupError
from franka_sim.robot.description.running_gear import BASE_LINK
from franka_sim.world.physics.model.running_gear import CHASSIS_JOINT, HULL
from franka_sim.world.physics.model.scene import CONTACT_TIME, RUBBER
from franka_sim.world.physics.model.stage import Stage
from franka_sim.world.physics.props import Props
from franka_sim.world.physics.terms import GRAVITY, TIMESTEP, Ids

log = logging.getLogger(__name__)

NO_MASS = 1e-9  # kg
_SHAPES = [
    getattr(mujoco.mjtGeom, f"mjGEOM_{shape}")
    for shape in ("PLANE", "SPHERE", "CAPSULE", "ELLIPSOID", "CYLINDER", "BOX", "MESH")
]
# Frames and armatures stay as they are, and a mesh collides as its convex hull, as in MuJoCo.
_AS_WRITTEN = {
    "default_armature": None,
    "visualization": False,
    "align": False,
    "decimate": False,
    "decompose_object_error_threshold": math.inf,
}
_EQUALITIES = (mujoco.mjtEq.mjEQ_CONNECT, mujoco.mjtEq.mjEQ_WELD, mujoco.mjtEq.mjEQ_JOINT)


def refuse_unsupported(model: mujoco.MjModel) -> None:
    """Refuses what Genesis would drop without a word. Only a prop's MJCF file can bring any of it in."""
    ball = model.jnt_type == mujoco.mjtJoint.mjJNT_BALL
    found = {
        "tendons": model.ntendon,
        "actuators": np.any(model.actuator_trntype != mujoco.mjtTrn.mjTRN_BODY),
        "flexible bodies": model.nflex,
        "plugins": model.nplugin,
        "explicit contact pairs": model.npair,
        "height fields or signed distance fields": not np.isin(model.geom_type, np.array(_SHAPES, int)).all(),
        "limits on ball joints": np.any(model.jnt_limited[ball]),
        "gravity compensation": np.any(model.body_gravcomp),
        "equalities other than connect, weld and joint": not np.isin(model.eq_type, np.array(_EQUALITIES, int)).all(),
        "springs whose springref is not zero": np.any(model.qpos_spring[model.jnt_qposadr] * model.jnt_stiffness),
    }
    if names := [name for name, present in found.items() if present]:
        raise SetupError(
            f"Genesis cannot simulate {' or '.join(names)}; take them out of the props' MJCF files, "
            "or use --physics mujoco"
        )


def check_surfaces(props: Props, model: mujoco.MjModel, stage: Stage) -> None:
    """Refuses soft surfaces, and warns of low frictions: Genesis mixes two shapes' settings by rules of its own."""
    for name, prop in (*props.furniture.items(), *props.objects.items()):
        if prop.stiffness or prop.contact == "own":
            key = "stiffness" if prop.stiffness else "contact"
            raise SetupError(f"Genesis cannot simulate the {key} of {name}; leave it out, or use --physics mujoco")
    slippery = np.flatnonzero(stage.has_friction & (model.geom_friction[:, 0] < RUBBER[0]))
    if low := sorted({stage.owners[geom] for geom in slippery}):
        log.warning(
            "Genesis takes the higher friction of two shapes, so that of %s does not act against a rougher one, "
            "such as a finger; --physics mujoco applies it",
            ", ".join(low),
        )


def start_genesis(gpu: bool) -> None:
    """Starts Genesis unless it runs already, so a process's first plant chooses the backend."""
    if not gs._initialized:
        with contextlib.redirect_stdout(sys.stderr):  # its log would mix with the output of `franka-sim plant`
            gs.init(backend=gs.gpu if gpu else gs.cpu, precision="64", logging_level=logging.ERROR)
    if gpu and gs.backend == gs.cpu:
        raise SetupError(
            "FRANKA_SIM_BACKEND is gpu, but Genesis finds none; install a build of torch for your GPU, or set it to cpu"
        )


def _soften_hull(spec: mujoco.MjSpec, model: mujoco.MjModel) -> None:
    """Lets a mobile base's covers yield. Genesis has no springs in contacts, only a time constant T.

    A blow at the speed v starts with the force 2 m v / T, so T = 2 m / d gives that of the HULL's damper d. A contact
    takes the mean of its two shapes' T.
    """
    if spec.joint(CHASSIS_JOINT):
        time = 2 * model.body(BASE_LINK).subtreemass.item() / HULL["damping"]
        for geom in spec.body(BASE_LINK).geoms:
            geom.solref[0] = 2 * time - CONTACT_TIME


def build_scene(spec: mujoco.MjSpec, model: mujoco.MjModel, gpu: bool) -> tuple[gs.Scene, Ids]:
    """Returns the scene, and the model's id of each of its geoms."""
    for body in spec.bodies:
        if body.explicitinertial and not body.mass:  # a payload; Genesis would refuse to give it a mass later
            body.mass, body.inertia = NO_MASS, [NO_MASS / 1000] * 3
    _soften_hull(spec, model)
    # The options are the same for every scene, because Genesis compiles anew for each set of them.
    options = gs.options.RigidOptions(
        integrator=gs.integrator.Euler,
        enable_neutral_collision=True,  # the masks already say which links may meet
        friction_cone=gs.friction_cone.elliptic,
        impratio=float(model.opt.impratio),
        enable_torsional_friction=True,
        enable_rolling_friction=True,
        sparse_solve=not gpu,
        max_collision_pairs=max(150, 4 * model.nbody),
    )
    scene = gs.Scene(sim_options=gs.options.SimOptions(dt=TIMESTEP, gravity=(0, 0, -GRAVITY)), rigid_options=options)
    try:
        scene.add_entity(gs.morphs.MJCF(file=spec.to_xml(), **_AS_WRITTEN))
        scene.build()
    except (gs.GenesisException, ValueError) as error:
        raise SetupError(f"Genesis cannot simulate this scene: {error}") from None
    solver = scene.rigid_solver
    assert [link.name for link in solver.links] == [model.body(body).name for body in range(model.nbody)]
    ids: list[int] = []
    for link in solver.links:
        own = np.flatnonzero((model.geom_bodyid == link.idx) & (model.geom_contype | model.geom_conaffinity != 0))
        # Where Genesis has split or merged a body's shapes, the last stands for them all.
        ids += own.tolist() if len(own) == len(link.geoms) else own[-1:].tolist() * len(link.geoms)
    return scene, np.array(ids)
