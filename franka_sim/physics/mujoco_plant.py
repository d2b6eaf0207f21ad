"""The plant on MuJoCo."""

import functools
from collections.abc import Mapping
from typing import Any

import mujoco
import numpy as np

from franka_sim.physics.description import Description
from franka_sim.physics.model_plant import ModelPlant
from franka_sim.physics.mujoco_grip import GripStepper
from franka_sim.physics.plant import Drive
from franka_sim.physics.props import Props


class MujocoPlant(ModelPlant):
    def __init__(self, description: Description, drives: Mapping[str, Drive], floor: float, props: Props) -> None:
        super().__init__(description, drives, floor, props)
        loose = np.any(self.model.jnt_type == mujoco.mjtJoint.mjJNT_FREE)
        step = GripStepper(self.model, self.data) if loose else mujoco.mj_step
        self._step = functools.partial(step, self.model, self.data)

    def _advance(self) -> None:
        self._step()

    def contacts(self) -> Any:
        return self.data.contact.geom
