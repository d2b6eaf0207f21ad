"""What an arm carried, in a scene's terms: a tool that the robot knows of, and a payload that it does not."""

import json
from dataclasses import dataclass

import numpy as np

from franka_sim._util.compiled.structs import Array
from franka_sim._util.rigid import Inertial
from franka_sim.api.requests import Payload
from franka_sim.apps.calibration.scale import body_of, parameters_of
from franka_sim.apps.recording.rigs import SAME_MASS


@dataclass(frozen=True)
class Flange:
    """All that was on a flange, beside the rig's tool. Bodies are in the flange's frame."""

    carried: Inertial
    tool: Inertial  # the rig's
    configured: tuple[Inertial, Array] | None  # Desk's end effector and its F_T_NE, if the run shows those

    @property
    def has_other_tool(self) -> bool:
        """Whether the robot was configured for another end effector than the rig's."""
        return self.configured is not None and abs(self.configured[0].mass - self.tool.mass) > SAME_MASS

    def desk_file(self) -> str:
        """The configured end effector as Desk's endeffector-config.json."""
        assert self.configured
        body, F_T_NE = self.configured
        table = {"mass": body.mass, "centerOfMass": body.com, "inertia": body.inertia.ravel(), "transformation": F_T_NE}
        return json.dumps({key: np.asarray(each).round(7).tolist() for key, each in table.items()}, indent=1) + "\n"

    def payload(self, tool: Inertial) -> Payload | None:
        """What was carried beyond that tool, if anything."""
        rest = body_of(parameters_of(self.carried) - parameters_of(tool))
        if rest.mass < SAME_MASS:
            return None
        x, y, z = (rest.com.round(4) + 0.0).tolist()
        xx, yy, zz = np.diag(rest.inertia).round(5).tolist()
        return Payload(round(rest.mass, 3), (x, y, z), (xx, yy, zz))
