"""The calls with which viewers and sensors see the rig, pull at it with the mouse and recover its robots."""

from collections.abc import Mapping, Set

from franka_sim.api.errors import Refused
from franka_sim.robot.fci.enums import Command, RobotMode
from franka_sim.server.ipc.dispatcher import Handler
from franka_sim.server.ipc.messages import view
from franka_sim.server.rig import faults
from franka_sim.server.rig.film import FilmStrip
from franka_sim.server.rig.report import overview
from franka_sim.server.rig.rig import SimulatedRig


def view_handlers(rig: SimulatedRig, film: FilmStrip, closed_because: Mapping[str, Set[str]]) -> list[Handler]:
    """`closed_because` has, by role, the present reasons for which each robot's FCI port is closed."""

    def recover(_: view.RecoverAll) -> None:
        for role, robot in rig.robots.items():
            if role not in rig.desks and rig.safety[role].flags.holds:
                faults.recover_safety(rig, robot, lambda _: None)
            if robot.mode is RobotMode.Reflex:
                robot.request(Command.AutomaticErrorRecovery, None, lambda _: None, robot.owner)
        if stuck := [robot for robot in rig.robots.values() if robot.mode is RobotMode.Reflex]:
            why = "Release the stop first." if stuck[0].stop_pressed else "The server's log says why."
            raise Refused(409, "NotRecovered", f"{stuck[0].role} cannot recover now. {why}")

    return [
        view.GetInstant.handled_by(lambda _: rig.readout.instant()),
        view.GetCameraCapture.handled_by(lambda _: rig.senses.for_cameras()),
        view.GetLidarCapture.handled_by(lambda _: rig.senses.for_lidars()),
        view.ReadImu.handled_by(lambda _: (rig.elapsed, rig.senses.imu())),
        view.GetFilm.handled_by(lambda _: film.film()),
        view.GetOverview.handled_by(lambda _: overview(rig, closed_because)),
        view.Pull.handled_by(lambda pull: rig.pushes.pull(pull.body, pull.point, pull.target)),
        view.RecoverAll.handled_by(recover),
    ]
