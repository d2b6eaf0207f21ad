"""Finds the height, the tilt and the rocker's angle at which the base stands still on its tyres.

    J^T k x = G

x has how far each tyre is pressed in, J the derivatives of the hubs' heights by those four coordinates, and G the
weight's force on them. Newton's method solves it, so that a reset needs no time for the rig to stop rocking.
"""

from collections.abc import Sequence

import mujoco
import numpy as np

from franka_sim._util.compiled.structs import Array, Table
from franka_sim.world.physics.model.running_gear import MOST_SAG
from franka_sim.world.physics.model.scene import CompiledScene
from franka_sim.world.physics.model.stage import Stage
from franka_sim.world.physics.tyres import STIFFNESS, Tyre

_HIGHEST = 0.35  # m above the floor, the deck's height. Higher furniture is a roof or an obstacle, not ground
_UNEVEN = 0.25  # m between two wheels, from which the base is taken to be inside the furniture, not on it
_ROUNDS = 6
_SETTLED = 1e-6  # m or rad
_DOWN = np.array([0.0, 0.0, -1.0])
_GROUND = np.array([0, 1, 0, 0, 0, 0], np.uint8)  # the geom group that rays meet


def stand(scene: CompiledScene, stage: Stage, tyres: Table[Tyre], dofs: Sequence[int]) -> None:
    """Moves the base, which is level at the floor's height, along these degrees of freedom."""
    model = scene.model
    model.geom_group[:] = stage.is_fixed & (model.geom_contype != 0)
    move = np.zeros(model.nv)
    top = model.geom_pos[stage.floor, 2] + _HIGHEST
    if np.ptp([_ground(scene, hub, top)[0] for hub in scene.posed().xpos[tyres["body"]]]) > _UNEVEN:
        model.geom_group[:] = np.arange(model.ngeom) == stage.floor
    for _ in range(_ROUNDS):
        J, G = _balance(scene, tyres, dofs)
        hubs = scene.probe.xpos[tyres["body"]]
        heights, uprights = np.transpose([_ground(scene, hub, top) for hub in hubs])
        depths = heights + (tyres["radius"] + tyres["sag"]) / uprights - hubs[:, 2]
        move[dofs] = np.linalg.lstsq(J.T @ J, J.T @ depths - G / STIFFNESS)[0]
        mujoco.mj_integratePos(model, scene.data.qpos, move, 1.0)
        if np.abs(move).max() < _SETTLED:
            break


def fit_sags(scene: CompiledScene, tyres: Table[Tyre], dofs: Sequence[int]) -> None:
    """Sizes the tyres so that in its present posture the rig stands level on the floor, as in its description."""
    J, G = _balance(scene, tyres, dofs)
    tyres["sag"] = np.clip(np.linalg.lstsq(J.T, G / STIFFNESS)[0], 0, MOST_SAG)


def _balance(scene: CompiledScene, tyres: Table[Tyre], dofs: Sequence[int]) -> tuple[Array, Array]:
    """J and G at the present positions, which it leaves in the probe."""
    model, probe = scene.model, scene.posed()
    slopes = np.zeros((len(tyres), 3, model.nv))
    weights = np.zeros(model.nv)
    mujoco.mj_comPos(model, probe)
    mujoco.mj_comVel(model, probe)
    mujoco.mj_rne(model, probe, 0, weights)
    for body, slope in zip(tyres["body"], slopes, strict=True):
        mujoco.mj_jacBody(model, probe, slope, None, body)
    return slopes[:, 2, dofs], weights[dofs]


def _ground(scene: CompiledScene, hub: Array, top: float) -> tuple[float, float]:
    """The height of the highest ground below `top` at the hub's place, and the cosine of its slope."""
    normal = np.zeros(3)
    start = np.array([hub[0], hub[1], top])
    distance = mujoco.mj_ray(scene.model, scene.probe, start, _DOWN, _GROUND, True, -1, None, normal)
    return top - distance, max(abs(normal[2]), 0.5)
