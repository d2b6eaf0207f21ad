"""The worker behind /teleop: from a leader's wish to targets for the robots' pilots."""

from typing import Any

from franka_sim._util.extras import require
from franka_sim._util.schema import Invalid, one_of
from franka_sim.scene.describe import describe
from franka_sim.scene.export import import_rig

_KEYS = {
    "arm": ["arm_name"],
    "mirror": ["arm_name"],
    "replay": ["dataset_path", "episode"],
    "vr": ["record"],
    "gizmo": [],
}


class Teleop:
    def __init__(self, rig: Any) -> None:
        require("teleop", "teleoperation")
        self._config = import_rig(rig)
        self._description = describe(self._config)

    def begin(self, request: Any, look: Any) -> list[str]:
        """Returns the roles that it needs."""
        from franka_sim.teleop.ik import Ik

        leader, arms, roles = request["leader"], self._description.arms, list(self._config.preset.hosts)
        source, named = leader["source"], leader["arm_name"]
        if stray := [key for key, value in leader.items() if value and key not in ("source", *_KEYS[source])]:
            raise Invalid(f"leader.{stray[0]}", f"the source {source} does not take it")
        one_of("follower", request["follower"], ["all", *roles])
        if source in ("arm", "mirror"):
            one_of("leader.arm_name", named, arms)
            if request["follower"] in (named, "base") or len(arms) == 1:
                raise Invalid("follower", "it must be an arm other than the leader")
            if source == "mirror" and look["robots"][named]["owner"] != "the mirror":
                raise Invalid("leader.arm_name", f"{named} mirrors nothing yet; start the server with --mirror")
            roles = [role for role in arms if role != named]
        if source == "replay" and not leader["dataset_path"]:
            raise Invalid("leader.dataset_path", "it is missing")
        self._roles = roles if request["follower"] == "all" else [request["follower"]]
        self._arms = [role for role in self._roles if role in arms]
        self._request = request
        self._ik = Ik(self._config, self._arms, 1 / request["hz"])
        self._lead()
        return self._roles

    def step(self, look: Any, controllers: Any) -> tuple[dict[str, Any], str]:
        """The body for the pilots, and a word for the status."""
        wish = self._leader.wish(look, controllers)
        robots: dict[str, Any] = dict.fromkeys(self._roles) | self._ik.step(look, wish.poses, wish.joints)
        drives = "base" in self._roles
        if drives and wish.twist and any(wish.twist):
            robots["base"] = wish.twist
        return {"robots": robots, "tools": wish.tools, "lift": wish.lift if drives else None}, wish.state

    def _lead(self) -> None:
        from franka_sim.teleop import leaders

        leader, ik, arms = self._request["leader"], self._ik, self._arms
        self._leader: leaders.Leader
        if leader["source"] == "replay":
            self._leader = leaders.ReplayLeader(ik, arms, leader["dataset_path"], leader["episode"])
        elif leader["source"] in ("vr", "gizmo"):
            self._leader = (leaders.VrLeader if leader["source"] == "vr" else leaders.GizmoLeader)(ik, arms)
        else:
            self._leader = leaders.ArmLeader(leader["arm_name"], arms)
