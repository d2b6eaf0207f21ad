"""The plant on MuJoCo."""

from collections.abc import Mapping

import mujoco
import numpy as np

from franka_sim.physics.description.robots import Description
from franka_sim.physics.model_plant import ModelPlant
from franka_sim.physics.mujoco.grip import GripCorrection
from franka_sim.physics.plant import Drive, Ids
from franka_sim.physics.props import Props


class MujocoPlant(ModelPlant):
    def __init__(self, description: Description, drives: Mapping[str, Drive], floor: float, props: Props) -> None:
        super().__init__(description, drives, floor, props)
        loose = np.any(self.model.jnt_type == mujoco.mjtJoint.mjJNT_FREE)
        self._correct_grips = GripCorrection(self.model, self.data) if loose else None

    def prepare(self) -> None:
        try:  # noqa: SIM105 (contextlib.suppress costs as much as a kernel)
            self._begin_step()
        except mujoco.FatalError:
            pass  # the step meets it again, and reports it

    def _begin_step(self) -> None:
        if (fingerprint := self._fingerprint()) != self._known:
            self._known = b""
            mujoco.mj_step1(self.model, self.data)
            if self._correct_grips:
                self._correct_grips(self.data)
            self._known = fingerprint

    def _advance(self) -> None:
        self._begin_step()
        self._known = b""
        mujoco.mj_step2(self.model, self.data)

    def contacts(self) -> Ids:
        pairs: Ids = self.data.contact.geom
        return pairs
