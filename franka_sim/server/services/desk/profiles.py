"""Named end effectors. The active profile is the robot's configured end effector."""

from dataclasses import dataclass, field

from aiohttp import web

from franka_sim.api.errors import Refused
from franka_sim.server.ipc.messages.desk import CheckEndEffector, SetEndEffector
from franka_sim.server.services.desk.state import DeskState
from franka_sim.server.services.http import read_json, read_json_as

_PATH = "/admin/api/end-effector/profiles"
_NONE, _FIRST = "ee-no-profile", "ee-0"
_MOST = 100


def _profile(params: dict[str, object]) -> dict[str, object]:
    return {
        "inertial": {key: params[key] for key in ("mass", "centerOfMass", "inertia")},
        "tcp": params["transformation"],
    }


def _params(profile: dict[str, object]) -> dict[str, object]:
    if not isinstance(profile["inertial"], dict):
        raise Refused(400, "BadRequest", "inertial must be an object")
    return profile["inertial"] | {"transformation": profile["tcp"]}


def _zeroed(values: dict[str, object]) -> dict[str, object]:
    return {key: _zeroed(each) if isinstance(each, dict) else 0.0 for key, each in values.items()}


@dataclass
class Profiles:
    """One robot's profiles by id, as Desk's JSON, and their routes."""

    _desk: DeskState
    _profiles: dict[str, dict[str, object]] = field(default_factory=dict)
    _active: str = _FIRST
    _added: int = 0

    def routes(self) -> list[web.RouteDef]:
        route = self._desk.route
        return [
            route("GET", _PATH, self._list),
            route("POST", _PATH, self._save, control=True),
            route("GET", f"{_PATH}/active", self._show_active),
            route("PUT", f"{_PATH}/active", self._activate, control=True),
            route("PUT", f"{_PATH}/{{id}}", self._save, control=True),
            route("DELETE", f"{_PATH}/{{id}}", self._delete, control=True),
        ]

    async def _list(self, _: web.Request) -> list[dict[str, object]]:
        """Every profile. The active one first takes in what the other API has configured meanwhile."""
        config = (await self._desk.status()).end_effector
        if "params" not in config:
            raise Refused(404, "NotFound", "the base has no end effector")
        current = _profile(config["params"])
        self._profiles.setdefault(_NONE, {"name": "No End Effector", "deviceId": "ee-no-gripper", **_zeroed(current)})
        if self._active == _NONE and current != _zeroed(current):
            self._active = _FIRST
        self._profiles.setdefault(self._active, {"name": config["name"], "deviceId": "ee-no-gripper"}).update(current)
        return [{**profile, "id": key, "active": key == self._active} for key, profile in self._profiles.items()]

    async def _show_active(self, request: web.Request) -> object:
        return next(profile for profile in await self._list(request) if profile["active"])

    async def _known(self, request: web.Request, key: str) -> str:
        await self._list(request)
        if key not in self._profiles:
            raise Refused(404, "NotFound", f"the profiles are {', '.join(self._profiles)}")
        return key

    async def _configure(self, profile: dict[str, object]) -> None:
        await self._desk.server.call(SetEndEffector(self._desk.role, {"name": "Other", "params": _params(profile)}))

    async def _activate(self, request: web.Request) -> None:
        key = await self._known(request, await read_json_as(request, str, "a string"))
        await self._configure(self._profiles[key])
        self._active = key

    async def _save(self, request: web.Request) -> object:
        body = await read_json(request)
        key = await self._known(request, request.match_info.get("id", _NONE))
        if "id" not in request.match_info and len(self._profiles) < _MOST:
            self._added += 1
            key = f"ee-{self._added}"
        if key == _NONE:
            reason = f"the built-in profile is fixed, and there can be {_MOST} profiles at most"
            raise Refused(400, "BadRequest", reason)
        profile = {name: body.get(name) for name in ("name", "deviceId", "inertial", "tcp")}
        await self._desk.server.call(CheckEndEffector(self._desk.role, _params(profile)))
        if key == self._active:
            await self._configure(profile)
        self._profiles[key] = profile
        return {**profile, "id": key}

    async def _delete(self, request: web.Request) -> None:
        key = await self._known(request, request.match_info["id"])
        if key in (_NONE, self._active):
            raise Refused(400, "BadRequest", "the built-in profile and the active one cannot be deleted")
        del self._profiles[key]
