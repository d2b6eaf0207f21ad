"""Draws the three built-in rigs side by side. Usage: MUJOCO_GL=osmesa python draw_rigs.py OUT.png"""

import sys

import mujoco
import numpy as np
from PIL import Image

from franka_sim.robot.description.robots import START_POSE
from franka_sim.world.physics.model.scene import MujocoScene
from franka_sim.world.scene.armatures import armatures
from franka_sim.world.scene.config import DUO, MOBILE_DUO, SINGLE, RigConfig
from franka_sim.world.scene.describe import describe

pictures = []
for preset, target, distance in (
    (SINGLE, (0.1, 0, 0.35), 1.4),
    (DUO, (0.15, 0, 0.0), 2.5),
    (MOBILE_DUO, (0.3, 0.1, 0.7), 3.1),
):
    description = describe(RigConfig(preset, tool="hand"))
    scene = MujocoScene(description, armatures(description), preset.floor, visuals=True)
    scene.spec.geom("floor").rgba = (0.42, 0.48, 0.56, 1)
    scene.spec.worldbody.add_light(
        pos=(1.5, 1, 4), dir=(-0.35, -0.25, -1), diffuse=(0.45, 0.45, 0.45), castshadow=False
    )
    scene.spec.visual.headlight.ambient = (0.25, 0.25, 0.25)
    model = scene.compile()
    data = mujoco.MjData(model)
    for arm in description.arms.values():
        for joint, q in zip(arm.driven_joints, (*START_POSE, 0.04, 0.04), strict=True):
            data.joint(joint.name).qpos = q
    if description.base:
        data.joint(description.base.lift.name).qpos = 0.35
    mujoco.mj_forward(model, data)
    camera = mujoco.MjvCamera()
    camera.lookat, camera.distance, camera.azimuth, camera.elevation = target, distance, 140, -24
    with mujoco.Renderer(model, 480, 420) as renderer:
        renderer.update_scene(data, camera)
        pictures.append(renderer.render())
Image.fromarray(np.hstack(pictures)).save(sys.argv[1], optimize=True)
