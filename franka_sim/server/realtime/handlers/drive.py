"""The calls of ROS, teleoperation and the mirror, which move robots without FCI."""

from franka_sim.api.answers import MirrorStatus
from franka_sim.api.errors import Refused
from franka_sim.robot.fci.enums import Command, RobotMode
from franka_sim.robot.firmware.arm.arm import Arm
from franka_sim.server.ipc.dispatcher import Handler, Respond
from franka_sim.server.ipc.messages import drive
from franka_sim.server.realtime.feed import Feed
from franka_sim.server.rig import report
from franka_sim.server.rig.drivers.owners import TELEOP
from franka_sim.server.rig.mirror import Mirror
from franka_sim.server.rig.rig import SimulatedRig

_KEYS_LAST = 400  # ticks for which held keys count, so that a page that dies lets go


class DriveHandlers:
    """Hands set-points to the rig's drivers, and keeps the state of teleoperation and of the mirror."""

    def __init__(self, rig: SimulatedRig, feed: Feed | None = None) -> None:
        self._rig = rig
        self._feed = feed
        self._mirror: Mirror | None = None
        self.mirror_status: MirrorStatus | None = None
        self._gizmo: drive.Gizmo | None = None
        self._dragged: set[str] = set()
        self._keys_until = 0
        self._teleop_since: int | None = None
        """The rig's count of resets and restored snapshots when teleoperation began, or None while it is off."""

    def handlers(self) -> list[Handler]:
        handlers = [
            drive.Observe.handled_by(lambda _: report.observation(self._rig, self._present_gizmo())),
            drive.Aim.handled_by(self._aim),
            drive.StartTeleop.handled_by(self._start_teleop),
            drive.AimTeleop.handled_by(self._aim_teleop),
            drive.StopTeleop.handled_by(lambda _: self.stop_teleop()),
            drive.IsTeleopRunning.handled_by(lambda _: self._teleop_since is not None),
            drive.GetGizmoRoles.handled_by(lambda _: self._movable()),
            drive.GizmoPose.handled_by(self._gizmo_pose),
            drive.GizmoKeys.handled_by(self._gizmo_keys),
            drive.StartMirror.handled_by(self._start_mirror),
            drive.Follow.handled_by(self._follow),
            drive.SourceStates.handled_by(lambda told: self._feed.show(told.role, told.states) if self._feed else None),
        ]
        return [self._after_jumps(handler) for handler in handlers]

    def _after_jumps(self, handler: Handler) -> Handler:
        """Wraps a handler, so that it first ends teleoperation if a reset or a restored snapshot has come."""

        def run(message: object, respond: Respond[object]) -> None:
            if self._teleop_since not in (None, self._rig.jumps):
                self.stop_teleop()
            handler.run(message, respond)

        return Handler(handler.key, run)

    def _aim(self, aim: drive.Aim) -> None:
        for role, target in aim.targets.robots.items():  # before the claim, which would bar a recovery
            if target is not None and (mode := self._rig.robots[role].mode) not in (RobotMode.Idle, RobotMode.Move):
                raise Refused(409, "NotReady", f"{role} is in {mode.name}, so {aim.owner} cannot move it")
        self._set_targets(aim.owner, aim.targets)

    def _aim_teleop(self, aim: drive.AimTeleop) -> None:
        if self._teleop_since is None:
            raise Refused(409, "Ended", "a reset or a restored snapshot has ended teleoperation")
        self._set_targets(TELEOP, aim.targets)
        self._rig.owners.lease(aim.lease)

    def _set_targets(self, owner: str, targets: drive.Targets) -> None:
        rig = self._rig
        base = rig.config.preset.base
        wanted = {*targets.robots, *targets.tools, *([base] if base and targets.lift is not None else [])}
        # A gripper or the lift is a device of its own, so it may move beside its robot's FCI motion.
        rig.owners.claim(owner, [role for role in wanted if role in targets.robots or rig.robots[role].owner])
        for role, target in targets.robots.items():
            robot = rig.robots[role]
            if target is not None and robot.mode is RobotMode.Reflex:
                robot.request(Command.AutomaticErrorRecovery, None, lambda _: None, owner)
            rig.owners.aim(role, target)
        for role, value in targets.tools.items():
            rig.owners.grip(role, value)
        if rig.lift and targets.lift is not None:
            rig.lift.head_for(targets.lift)

    def _start_teleop(self, start: drive.StartTeleop) -> None:
        self._rig.owners.claim(TELEOP, start.roles, start.gains)
        self._teleop_since = self._rig.jumps
        robot = self._rig.robots.get(start.leader or "")
        self._rig.pushes.guided = robot if isinstance(robot, Arm) else None
        self._gizmo = drive.Gizmo(start.roles) if start.gizmo else None
        self._dragged.clear()

    def stop_teleop(self) -> None:
        self._rig.owners.release(TELEOP)
        self._rig.pushes.guided = self._gizmo = self._teleop_since = None

    def _movable(self) -> list[str]:
        """The roles that can follow the handles now. A robot in a reflex can, because a new goal recovers it."""
        modes = (RobotMode.Idle, RobotMode.Move, RobotMode.Reflex)
        return [role for role in self._gizmo.roles if self._rig.robots[role].mode in modes] if self._gizmo else []

    def _present_gizmo(self) -> drive.Gizmo | None:
        """The handles and keys, less those of stopped robots, so that none sets off when it is released."""
        if gizmo := self._gizmo:
            movable = self._movable()
            gizmo.poses = {role: pose for role, pose in gizmo.poses.items() if role in movable}
            self._dragged.intersection_update(movable)
            if self._rig.elapsed >= self._keys_until or self._rig.config.preset.base not in movable:
                gizmo.held = []
        return gizmo

    def _gizmo_pose(self, given: drive.GizmoPose) -> None:
        if given.begins:
            self._dragged.add(given.role)
        if (gizmo := self._present_gizmo()) and given.role in self._dragged:
            gizmo.poses[given.role] = given.pose

    def _gizmo_keys(self, given: drive.GizmoKeys) -> None:
        if self._gizmo:
            self._gizmo.held = [name for name in given.held if name in drive.DRIVE_KEYS]
            self._keys_until = self._rig.elapsed + _KEYS_LAST
        if given.grip in self._movable() and (tool := self._rig.description.tools.get(given.grip)):
            goal = self._rig.readout.tools()[given.grip].goal
            is_open = abs(goal - tool.open) < abs(goal - tool.closed)
            self._rig.owners.grip(given.grip, tool.closed if is_open else tool.open)

    def _start_mirror(self, start: drive.StartMirror) -> None:
        self._mirror = mirror = Mirror(self._rig, start.kinematic)
        self._rig.add_driver(mirror)
        if self._feed:
            self._feed.start_mirroring(start.kinematic)

    def _follow(self, follow: drive.Follow) -> None:
        assert self._mirror
        self.mirror_status = follow.status
        self._mirror.follow(follow.positions, follow.ticks)
