"""The plant on MuJoCo."""

import mujoco
import numpy as np

from franka_sim.physics.description.robots import Description
from franka_sim.physics.model_plant import ModelPlant
from franka_sim.physics.mujoco.contact_laws import ContactLaws
from franka_sim.physics.plant import Drives, Ids
from franka_sim.physics.props import Props


class MujocoPlant(ModelPlant):
    REMEMBERED = (*ModelPlant.REMEMBERED, "_last_contacts")

    def __init__(self, description: Description, drives: Drives, floor: float, props: Props) -> None:
        self._last_contacts = np.empty(0)
        super().__init__(description, drives, floor, props)
        self._laws = ContactLaws(self.model, self.data, self.stage.owners, props)

    def vary(self, name: str, mass: float | None, friction: float | None) -> None:
        super().vary(name, mass, friction)
        self._laws.set_friction(self.stage.geoms(name), friction)

    def prepare(self) -> None:
        try:  # noqa: SIM105 (contextlib.suppress costs as much as a kernel)
            self._begin_step()
        except mujoco.FatalError:
            pass  # the step meets it again, and reports it

    def _begin_step(self) -> None:
        if (fingerprint := self._fingerprint()) != self._known:
            self._known = b""
            mujoco.mj_step1(self.model, self.data)
            self._laws.apply(self._last_contacts)
            self._known = fingerprint

    def _advance(self) -> None:
        self._begin_step()
        self._known = b""
        mujoco.mj_step2(self.model, self.data)
        self._last_contacts, self.contact_log.rows = self._laws.outcome()

    def _fall_back(self) -> None:
        super()._fall_back()
        self._last_contacts = np.empty(0)

    def contacts(self) -> Ids:
        pairs: Ids = self.data.contact.geom
        return pairs
