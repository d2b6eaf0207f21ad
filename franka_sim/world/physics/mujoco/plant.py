"""The plant on MuJoCo."""

from typing import Annotated

import numpy as np

from franka_sim._util.compiled.pointers import compare_bytes, copy_bytes
from franka_sim._util.compiled.program import Step, call, unless, when
from franka_sim._util.compiled.structs import Ints, Struct, field, struct
from franka_sim._util.jit import kernel
from franka_sim.robot.description.robots import Description
from franka_sim.world.physics.binding.calls import call_mujoco
from franka_sim.world.physics.drives import Drives
from franka_sim.world.physics.mujoco.contact_laws import ContactLaws
from franka_sim.world.physics.plant import Plant
from franka_sim.world.physics.props import Props

_PARTS = 4


@struct
class _Known(Struct):
    """A copy of the state on which the step's first half has run. It `holds` until the state is written or stepped."""

    holds: bool
    parts: Annotated[Ints, _PARTS]  # the addresses of the state's arrays
    copies: Annotated[Ints, _PARTS]
    sizes: Annotated[Ints, _PARTS]  # in bytes


@kernel
def _compare(known: _Known) -> None:
    for i in range(_PARTS):
        known.holds = known.holds and compare_bytes(known.parts[i], known.copies[i], known.sizes[i]) == 0


@kernel
def _note(known: _Known, holds: bool) -> None:
    known.holds = holds
    for i in range(_PARTS if holds else 0):
        copy_bytes(known.copies[i], known.parts[i], known.sizes[i])


class MujocoPlant(Plant):
    """Steps the model in MuJoCo's two halves, with the contact laws between them. The first half may run ahead."""

    REMEMBERED = (*Plant.REMEMBERED, "_laws")

    def __init__(self, description: Description, drives: Drives, floor: float, props: Props) -> None:
        super().__init__(description, drives, floor, props)
        self._laws = ContactLaws(self.model, self.data, self.stage, self._most_contacts)
        self._copies = [part.copy() for part in self._state]
        self._known = _Known(
            parts=[part.ctypes.data for part in self._state],
            copies=[part.ctypes.data for part in self._copies],
            sizes=[part.nbytes for part in self._state],
        )

    def _read_frictions(self) -> None:
        super()._read_frictions()
        self._laws.read_frictions()

    def preparing(self) -> Step:
        return [self._beginning(), when(field(self._failed, "on"), self._put_failure_off)]

    def _put_failure_off(self) -> None:
        """Drops a failure of the half that ran ahead. The step itself meets it again, and reports it."""
        self._failed.on = False

    def _beginning(self) -> Step:
        failed = field(self._failed, "on")
        first_half = [
            call_mujoco("mj_step1", self.model, self.data, self._fail),
            unless(failed, self._laws.applying(self._fail)),
            unless(failed, call(_note, self._known, True)),
        ]
        return [call(_compare, self._known), unless(field(self._known, "holds"), first_half)]

    def _advancing(self) -> Step:
        failed = field(self._failed, "on")
        return [
            self._beginning(),
            unless(failed, self._rolling()),
            unless(failed, call(_note, self._known, False), call_mujoco("mj_step2", self.model, self.data, self._fail)),
            unless(failed, self._laws.reading(self.contact_log.buffer)),
        ]

    def _forget_state(self) -> None:
        self._known.holds = False

    def _clear(self) -> None:
        super()._clear()
        self._laws.last.values = np.empty(0)
