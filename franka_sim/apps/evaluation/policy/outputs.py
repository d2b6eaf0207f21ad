"""What a policy commands: the columns of its chunks, by a mapping's `action`, as the rig's set-points."""

import numpy as np

from franka_sim._util.compiled.structs import Array
from franka_sim._util.schema import Invalid, one_of
from franka_sim.apps.actions import Actions
from franka_sim.apps.evaluation.policy.mapping import Mapping, keys_of
from franka_sim.apps.evaluation.policy.remote import Chunks, Key
from franka_sim.server.rig.controls import Controls
from franka_sim.server.rig.rig import SimulatedRig

_UNUSED = "unused"
_TWIST = ("base.vx", "base.vy", "base.wz")


class Outputs:
    """Hands a chunk's rows to the rig, clipped to their bounds. What the mapping does not name stands still."""

    def __init__(self, rig: SimulatedRig, controls: Controls, mapping: Mapping) -> None:
        """Raises Invalid if the mapping names what this rig does not have."""
        self._rig = rig
        self._controls = controls
        self._mapping = mapping
        self._arms = {role: Actions(rig, controls, mapping.control, only=role) for role in rig.description.arms}
        sizes = {role: len(actions.names) - (role in rig.tools) for role, actions in self._arms.items()}
        sizes |= {f"{role}.{name}": 1 for role in rig.tools for name in ("gripper", "gripper_closed")}
        sizes |= {"lift": 1, "base.twist": 3} if rig.description.base else {}
        sizes[_UNUSED] = 1
        self.widths: dict[Key, int] = {}
        """The number of columns of each of the answer's arrays."""
        self._columns: dict[str, tuple[Key, slice]] = {}
        for key, names in keys_of(mapping.action, "action").items():
            where = ".".join(["action", *key])
            end = 0
            for name in map(str, names):
                one_of(where, name, sizes)
                part = name.removesuffix("_closed")
                if name != _UNUSED and {part, f"{part}_closed"} & self._columns.keys():
                    raise Invalid(where, f"{part} is commanded twice")
                self._columns[name] = (key, slice(end, end := end + sizes[name]))
            self.widths[key] = end
        for role in rig.tools:
            if role not in self._columns and {f"{role}.gripper", f"{role}.gripper_closed"} & self._columns.keys():
                raise Invalid("action", f"{role}'s gripper is commanded without its arm; add {role}")

    def apply(self, chunks: Chunks, row: int) -> None:
        rig = self._rig
        controls = self._controls
        given = {name: chunks[key][row, columns] for name, (key, columns) in self._columns.items()}
        for role, actions in self._arms.items():
            if role in given:
                action = [*given[role], *([self._grip(role, given)] if role in rig.tools else [])]
                actions.apply(actions.checked(np.clip(action, actions.low, actions.high)))
        if "lift" in given and rig.lift and (base := rig.description.base):
            rig.lift.head_for(np.clip(given["lift"].item(), *controls.range_of(f"{base.lift.name}.position")))
        if "base.twist" in given:
            twist = zip(_TWIST, given["base.twist"], strict=True)
            controls.set({name: np.clip(value, *controls.range_of(name)) for name, value in twist})

    def _grip(self, role: str, given: dict[str, Array]) -> float:
        """The gripper's element of an action: a share of its stroke for DROID's own action, and else a width."""
        tool = self._rig.description.tools[role]
        stroke = tool.closed - tool.open
        if (share := given.get(f"{role}.gripper_closed")) is not None:
            closed = float(share.item() > 0.5) if self._mapping.round_gripper else share.item()
        else:
            width = given.get(f"{role}.gripper", np.array(self._rig.tools[role].telemetry()[2]))
            closed = (width.item() - tool.open) / stroke
        return float(closed if self._mapping.control == "droid" else tool.open + closed * stroke)
