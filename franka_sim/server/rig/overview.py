"""Each robot's mode, owner, faults and margins, as the viewer's console shows them."""

from collections.abc import Iterator, Mapping, Set

from franka_sim.server.ipc.messages.view import Overview, RobotOverview
from franka_sim.server.rig import report
from franka_sim.server.rig.rig import SimulatedRig

_MARGINS = 3


def overview(rig: SimulatedRig, closed_because: Mapping[str, Set[str]]) -> Overview:
    robots = {}
    for role, robot in rig.robots.items():
        desk, tool = rig.desks.get(role), rig.tools.get(role)
        robots[role] = RobotOverview(
            mode=robot.mode.name,
            owner=robot.owner,
            motion=str(robot.motion) if robot.motion else None,
            stop_pressed=robot.stop_pressed,
            brakes_locked=bool(desk and desk.status().locked),
            width=tool.width if tool else None,
            is_grasped=tool.is_grasped if tool else None,
            faults=[*sorted(closed_because[role]), *_faults(rig, role)],
            margins=robot.margins.since_reset(_MARGINS),
        )
    return Overview(rig.layout.seed, robots, report.spine(rig))


def _faults(rig: SimulatedRig, role: str) -> Iterator[str]:
    robot, desk, tool = rig.robots[role], rig.desks.get(role), rig.tools.get(role)
    if packets := robot.timing.faults_at(rig.time):
        yield str(packets)
    if mass := rig.plant.payload_mass(role):
        yield f"an undeclared load of {mass:g} kg"
    yield from rig.pushes.acting_on(role)
    if desk and desk.status().safety_error:
        yield "a safety error"
    if tool and not tool.powered:
        yield "the gripper has no power"
