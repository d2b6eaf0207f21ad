"""Stops in a kernel of a rig's tick, which then reads too far."""

from franka_sim._util.compiled.program import call
from franka_sim._util.jit import kernel
from franka_sim.robot.firmware.records import RobotState
from franka_sim.server.rig.rig import SimulatedRig
from franka_sim.world.scene.config import SINGLE, RigConfig


@kernel
def look(state: RobotState) -> None:
    breakpoint()
    state.q[7] = 0.0


class Looker:
    busy = False

    def before_step(self):
        return call(look, rig.robots["arm"].state)

    def clear(self):
        pass


rig = SimulatedRig(RigConfig(SINGLE))
rig.add_driver(Looker())
rig.tick()
