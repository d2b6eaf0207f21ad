"""What ROS, teleoperation and the mirror ask of the real-time process. None of it is public."""

from typing import Any

from franka_sim.api.answers import MirrorStatus
from franka_sim.fci.enums import Command, RobotMode
from franka_sim.firmware.arm.arm import Arm
from franka_sim.ipc.channel import Answer, Refused, Respond, refusal
from franka_sim.rig import episode_sampler
from franka_sim.rig.drivers.mirror import Mirror
from franka_sim.rig.drivers.owners import TELEOP
from franka_sim.rig.rig import SimulatedRig


class PilotDevice:
    def __init__(self, rig: SimulatedRig) -> None:
        self._rig = rig
        self._joints = {name: rig.plant.joints([name]) for name in rig.description.driven_joints()}
        self._mirror: Mirror | None = None
        self.mirror_status: MirrorStatus | None = None
        self._gizmo: dict[str, Any] | None = None
        self._teleop_since: int | None = None
        """The rig's count of resets and restored snapshots when teleoperation began. The next one ends it."""

    def call(self, route: str, body: Any, respond: Respond) -> None:
        if self._teleop_since not in (None, self._rig.jumps):
            self._stop_teleop()
        try:
            respond(Answer(200, getattr(self, f"_{route}")(**body or {})))
        except Refused as refused:
            respond(refusal(refused.status, refused.code, str(refused), refused.field))

    def _look(self) -> Any:
        rig = self._rig
        robots = {
            role: {
                "mode": robot.mode.name,
                "owner": robot.owner,
                "q_d": robot.state["q_d"].tolist(),
                "q": robot.state["q"].tolist(),
            }
            for role, robot in rig.robots.items()
        }
        return episode_sampler.pose(rig) | {
            "elapsed": rig.elapsed,
            "jumps": rig.jumps,
            "robots": robots,
            "joints": {
                name: (joint.q.item(), joint.dq.item(), joint.tau_J.item()) for name, joint in self._joints.items()
            },
            "tools": {role: tool.telemetry()[2] for role, tool in rig.tools.items()},
            "gizmo": self._gizmo,
        }

    def _aim(
        self, owner: str, robots: dict[str, Any], tools: dict[str, float], lift: float | None, lease: int = 0
    ) -> None:
        """`robots` has joint positions or the base's twist, or None for a stop. It takes them if they are free."""
        rig, owners = self._rig, self._rig.owners
        if owner == TELEOP and not self._teleop_runs():
            raise Refused(409, "Ended", "a reset or a restored snapshot has ended teleoperation")
        wanted = {*robots, *tools, *(["base"] if lift is not None else [])}
        for role, target in robots.items() if owner != TELEOP else ():  # before the claim, which would bar a recovery
            if target is not None and (mode := rig.robots[role].mode) not in (RobotMode.Idle, RobotMode.Move):
                raise Refused(409, "NotReady", f"{role} is in {mode.name}, so {owner} cannot move it")
        # A gripper or the lift is a device of its own, so it may move beside its robot's FCI motion.
        owners.claim(owner, [role for role in wanted if role in robots or rig.robots[role].owner])
        for role, target in robots.items():
            robot = rig.robots[role]
            if target is not None and robot.mode is RobotMode.Reflex:
                robot.request(Command.AutomaticErrorRecovery, None, lambda _: None, owner)
            owners.aim(role, target)
        for role, value in tools.items():
            owners.grip(role, value)
        if rig.lift and lift is not None:
            rig.lift.head_for(lift)
        if owner == TELEOP:
            owners.lease(lease)

    def _start_teleop(self, roles: list[str], leader: str | None, gizmo: bool) -> None:
        self._rig.owners.claim(TELEOP, roles)
        self._teleop_since = self._rig.jumps
        robot = self._rig.robots.get(leader or "")
        self._rig.pushes.guided = robot if isinstance(robot, Arm) else None
        self._gizmo = {"roles": roles, "poses": {}, "keys": [0, None]} if gizmo else None

    def _stop_teleop(self) -> None:
        self._rig.owners.release(TELEOP)
        self._rig.pushes.guided = self._gizmo = self._teleop_since = None

    def _teleop_runs(self) -> bool:
        return self._teleop_since is not None

    def _gizmo_roles(self) -> Any:
        return self._gizmo["roles"] if self._gizmo else []

    def _gizmo_input(self, poses: dict[str, Any], key: str | None) -> None:
        if self._gizmo:
            self._gizmo["poses"] |= poses
            if key:
                self._gizmo["keys"] = [self._gizmo["keys"][0] + 1, key]

    def _start_mirror(self, kinematic: bool) -> None:
        self._mirror = mirror = Mirror(self._rig, kinematic)
        self._rig.add_driver(mirror)

    def _follow(self, positions: dict[str, float], ticks: int, status: MirrorStatus) -> None:
        assert self._mirror
        self.mirror_status = status
        self._mirror.follow(positions, ticks)
