"""The worker behind /teleop. In each cycle it asks the leader for goals, and turns them into the robots' set-points."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from franka_sim._util.extras import require
from franka_sim._util.schema import Invalid, one_of
from franka_sim.api import requests
from franka_sim.api.control import check_gains
from franka_sim.server.ipc.dispatcher import Handler
from franka_sim.server.ipc.messages.drive import Observation, Targets
from franka_sim.server.ipc.messages.teleop import BeginTeleop, StepTeleop, TeleopCycle
from franka_sim.world.scene.describe import describe
from franka_sim.world.scene.export import import_rig

if TYPE_CHECKING:
    from franka_sim.apps.teleop.leaders import Leader

_KEYS = {
    "arm": ["arm_name"],
    "mirror": ["arm_name"],
    "replay": ["dataset_path", "episode"],
    "vr": ["record"],
    "gizmo": [],
}
"""The keys of a request's `leader` that each source takes."""


class Teleop:
    """Runs one session of teleoperation at a time: `begin` makes its leader, and each `step` is one cycle."""

    def __init__(self, rig: dict[str, object]) -> None:
        require("teleop", "teleoperation")
        self._config = import_rig(rig)
        self._description = describe(self._config)

    def handlers(self) -> list[Handler]:
        return [BeginTeleop.handled_by(self.begin), StepTeleop.handled_by(self.step)]

    def begin(self, message: BeginTeleop) -> list[str]:
        """Starts a session, and returns the roles that follow."""
        from franka_sim.apps.teleop.ik import Ik

        request = message.request
        check_gains(request.gains, request.control)
        self._roles = self._followers(request, message.observation)
        arms = [role for role in self._roles if role in self._description.arms]
        self._ik = Ik(self._config, arms, 1 / request.hz)
        self._leader = self._new_leader(request.leader, arms)
        return self._roles

    def step(self, message: StepTeleop) -> TeleopCycle:
        goals = self._leader.goals(message.observation, message.controllers)
        robots: dict[str, Sequence[float] | None] = dict.fromkeys(self._roles)
        robots |= self._ik.step(message.observation, goals.poses, goals.joints)
        lift = None
        if (base := self._config.preset.base) and base in self._roles:
            robots[base] = goals.twist if goals.twist and any(goals.twist) else None
            lift = goals.lift
        return TeleopCycle(Targets(robots, goals.tools, lift), goals.state)

    def _followers(self, request: requests.TeleopStart, observation: Observation) -> list[str]:
        """The roles that are to follow. Raises Invalid if the request does not suit its source or this rig."""
        leader = request.leader
        preset = self._config.preset
        source = leader.source
        roles = list(preset.hosts)
        if stray := [key for key, value in vars(leader).items() if value and key not in ("source", *_KEYS[source])]:
            raise Invalid(f"leader.{stray[0]}", f"the source {source} does not take it")
        one_of("follower", request.follower, ["all", *roles])
        if "arm_name" in _KEYS[source]:
            one_of("leader.arm_name", leader.arm_name, preset.arms)
            roles = [role for role in preset.arms if role != leader.arm_name]
            if not roles or request.follower not in ("all", *roles):
                raise Invalid("follower", "it must be an arm other than the leader")
            if source == "mirror" and not observation.robots[str(leader.arm_name)].mirrored:
                problem = f"{leader.arm_name} mirrors nothing yet; start the server with --mirror"
                raise Invalid("leader.arm_name", problem)
        if source == "replay" and not leader.dataset_path:
            raise Invalid("leader.dataset_path", "it is missing")
        return roles if request.follower == "all" else [request.follower]

    def _new_leader(self, leader: requests.Leader, arms: list[str]) -> "Leader":
        from franka_sim.apps.teleop import leaders

        if leader.dataset_path:
            return leaders.ReplayLeader(self._description, arms, leader.dataset_path, leader.episode)
        if leader.arm_name:
            return leaders.ArmLeader(self._description, leader.arm_name, arms)
        if leader.source == "vr":
            return leaders.VrLeader(self._ik, arms)
        return leaders.GizmoLeader(self._description, arms)
