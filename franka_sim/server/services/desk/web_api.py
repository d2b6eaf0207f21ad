"""The undocumented API of Desk's own web page, under /admin/api and /desk/api. The Panda has only this one.

profiles.py has its routes for end effectors, and pilot.py its WebSockets.
"""

import time

from aiohttp import web

from franka_sim.api.answers import SAFE_INPUTS
from franka_sim.api.devices import DeskStatus
from franka_sim.server.ipc.messages import desk as messages
from franka_sim.server.services.desk.access import FORCE_TIMEOUT, decoded
from franka_sim.server.services.desk.state import DeskState, session_cookies
from franka_sim.server.services.http import read_json


def web_routes(desk: DeskState) -> list[web.RouteDef]:
    async def log_in(request: web.Request) -> web.Response:
        body = await read_json(request)
        return web.Response(text=desk.logins.log_in(body.get("login"), body.get("password")))

    async def log_out(request: web.Request) -> None:
        for session in (request.headers.get("Authorization", ""), *session_cookies(request)):
            desk.logins.log_out(session)

    async def request_token(request: web.Request) -> object:
        owner = str((await read_json(request)).get("requestedBy"))
        token = desk.token.request(owner, "force" in request.query, time.monotonic())
        return {"id": token.id, "token": token.secret}

    async def withdraw(request: web.Request) -> None:
        desk.token.withdraw(request.match_info["id"], (await read_json(request)).get("token"))

    async def release(request: web.Request) -> None:
        desk.token.check((await read_json(request)).get("token"))
        await desk.release()

    async def fci(request: web.Request) -> None:
        desk.token.check((await read_json(request)).get("token"))
        await desk.set_fci(request.method == "POST")

    async def fci_by_form(request: web.Request) -> None:
        in_form = decoded(str((await request.post()).get("token", "")))
        desk.token.check(in_form or request.headers.get("X-Control-Token"))
        await desk.set_fci(True)

    async def self_test(_: web.Request) -> object:
        await desk.server.call(messages.RunSelfTest(desk.role, wait=False))
        return {"code": "SuccessResponse"}

    async def acknowledge(request: web.Request) -> None:
        """Confirms a safety error. An overdue self-test is not cleared by this, but only by running it."""
        if request.query.get("error_id") == "GenericJointError":
            await desk.server.call(messages.ConfirmSafetyError(desk.role))

    def holder(status: DeskStatus) -> object:
        token = desk.token.active
        return {"activeToken": token and {"id": token.id, "ownedBy": token.owner}, "fciActive": status.fci}

    def system_status(status: DeskStatus) -> object:
        self_test = status.self_test
        working = "Idle" if status.locked else "Work"
        safety = {
            "brakeState": status.brakes,
            "safetyControllerStatus": "SelfTest" if self_test == "Running" else working,
            "recoverableErrors": {"td2Timeout": self_test == "Elapsed"},
        }
        return {"controlToken": holder(status), "derived": {"operatingMode": status.mode}, "safety": safety}

    # Clients tell the robots apart by which pair exists.
    unlock, lock = ("robot/open-brakes", "robot/close-brakes") if desk.is_panda else ("joints/unlock", "joints/lock")
    view, command, route = desk.view, desk.command, desk.route
    return [
        web.post("/admin/api/login", log_in),
        route("POST", "/admin/api/logout", log_out),
        view("/admin/api/control-token", holder),
        route("POST", "/admin/api/control-token/request", request_token),
        route("DELETE", "/admin/api/control-token/request/{id}", withdraw),
        route("DELETE", "/admin/api/control-token", release),
        route("POST", "/admin/api/control-token/fci", fci),
        route("DELETE", "/admin/api/control-token/fci", fci),
        route("POST", "/desk/api/system/fci", fci_by_form),
        command(f"/desk/api/{unlock}", messages.SetBrakes(desk.role, False)),
        command(f"/desk/api/{lock}", messages.SetBrakes(desk.role, True), control=False),  # panda-python sends no token
        command("/desk/api/operating-mode/execution", messages.SetMode(desk.role, "Execution")),
        command("/desk/api/operating-mode/programming", messages.SetMode(desk.role, "Programming")),
        view("/admin/api/system-status", system_status),
        view("/admin/api/safety", lambda _: {"tokenForceTimeout": FORCE_TIMEOUT}),
        view("/admin/api/safety/status", _safety_status),
        route("POST", "/admin/api/safety/recoverable-safety-errors/acknowledge", acknowledge, control=True),
        route("POST", "/admin/api/safety/td2-tests/execute", self_test, control=True),
        command("/desk/api/gripper/homing", messages.HomeTool(desk.role)),
        route("POST", "/admin/api/reboot", desk.reboot),
        desk.unsupported("/admin/api/shutdown", "shutdown; stop the server instead"),
        desk.unsupported("/desk/api/execution", "Desk tasks"),
    ]


def _safety_status(status: DeskStatus) -> object:
    """The safety error of a test counts as a generic joint error. A safe input is Active while it is closed."""
    errors = {"td2Timeout": status.self_test == "Elapsed", "genericJointError": status.safety_error}
    testing = status.self_test == "Running"
    recovers = any(errors.values()) or status.safety["stop"]
    opened = status.safety["open_inputs"] + ["x31"] * status.safety["emergency_stop"]
    return {
        "brakeState": status.brakes,
        "timeToTd2": 0 if testing else status.self_test_remaining,  # clients take its rise for the test's end
        "safetyControllerStatus": "SelfTest" if testing else "Recovery" if recovers else "Work",
        "safeInputState": {name: "Inactive" if name in opened else "Active" for name in ("x31", *SAFE_INPUTS)},
        "safetyControllerStatusReason": {},
        "recoverableErrors": errors | {"jointPositionError": False},
        "demandedRecoveries": {"jointPositionError": [False] * len(status.brakes)},
    }
