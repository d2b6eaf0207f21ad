"""Desk over HTTPS. tests/matrix/ runs its real clients; these are the paths that those do not take."""

import asyncio
import json
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor

import aiohttp
import pytest
import requests
from support.process import Server, wait_until
from support.wire_client import WireClient

from franka_sim.client import SimError
from franka_sim.robot.fci.gripper import GRIPPER, GripperCommand
from franka_sim.server.services.desk.access import Logins
from franka_sim.server.services.desk.current_api import current_routes
from franka_sim.server.services.desk.pilot import pilot_routes
from franka_sim.server.services.desk.profiles import Profiles
from franka_sim.server.services.desk.state import DeskState
from franka_sim.server.services.desk.system_api import system_routes
from franka_sim.server.services.desk.web_api import web_routes

TAKE = "/api/system/control-token:take"


@pytest.fixture(scope="module")
def rig():
    with Server(
        "--mobile-duo", "--hands", "--spine", "--desk", "--desk-port", 8443, "--desk-login", "lab:a:b", "--rate", 5
    ) as server:
        server.cert = server.expect(r"certificate +(.*)")[1]
        yield server


def desk(server, role, auth=("lab", "a:b")):
    def call(method, path, token=None, **options):
        with requests.Session() as session:
            session.trust_env = False
            url, headers = f"https://{server.hosts[role]}:8443{path}", {"X-Control-Token": token} if token else {}
            return session.request(method, url, headers=headers, auth=auth, verify=server.cert, timeout=30, **options)

    return call


def test_wrong_credentials_and_tokens_get_the_robot_s_statuses(rig):
    left = desk(rig, "left")
    assert desk(rig, "left", ("lab", "\xe4"))("GET", "/api/system").status_code == 401
    assert desk(rig, "left", None)("GET", "/admin/api/system-status").status_code == 401
    assert left("POST", "/admin/api/login", json={"login": "lab", "password": "a:b"}).status_code == 401
    missing = left("POST", "/api/arm/joints:lock")
    assert (missing.status_code, "Control-Token" in missing.text) == (400, True)
    assert left("POST", "/api/arm/joints:lock", "stale").status_code == 423
    assert "ControlTokenUnknown" in left("DELETE", "/admin/api/control-token", json={"token": "stale"}).text
    assert left("POST", "/desk/api/robot/open-brakes").status_code == 404
    assert left("POST", TAKE, json=[]).status_code == left("POST", "/sim/desk", json={"fuel": 1}).status_code == 400


def test_both_apis_share_one_state_and_fci_follows_it(rig):
    right = desk(rig, "right")
    token = right("POST", TAKE, json={"owner": "me"}).json()
    assert right("GET", "/admin/api/control-token").json()["activeToken"] == {"id": token["tokenId"], "ownedBy": "me"}
    right("POST", "/desk/api/joints/lock")
    assert right("GET", "/api/arm/joints").json()[0] == {"brakeStatus": "Locked"}
    with WireClient(rig.hosts["right"]) as wire:
        wire.response()
        right("POST", "/api/fci:deactivate", token["token"])
        with pytest.raises(ConnectionResetError):
            wire.response()
    for port in (1337, 1338):
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection((rig.hosts["right"], port))
    socket.create_connection((rig.hosts["left"], 1337)).close()
    assert right("POST", "/admin/api/control-token/fci", json={"token": token["token"]}).ok
    assert right("POST", "/desk/api/gripper/homing", token["token"]).ok
    right("POST", "/api/end-effector/power:off", token["token"])
    with socket.create_connection((rig.hosts["right"], 1338), 10) as hand, hand.makefile("rb") as responses:
        hand.send(
            GRIPPER.request(GripperCommand.Connect, 0, version=3, udp_port=9)
            + GRIPPER.request(GripperCommand.Homing, 1)
        )
        assert responses.read(14 + 12)[-2:] == b"\1\0"
    right("POST", "/api/system:reboot")
    assert right("GET", "/admin/api/control-token").json() == {"activeToken": None, "fciActive": False}


def test_a_take_waits_times_out_and_is_overridden(rig):
    left = desk(rig, "left")
    held = left("POST", TAKE, json={"owner": "a"}).json()["token"]
    assert left("POST", TAKE, json={"owner": "b", "timeout": 0.05}).json()["code"] == "Timeout"
    with ThreadPoolExecutor() as pool:
        takes = [pool.submit(left, "POST", TAKE, json={"owner": owner}) for owner in "cd"]
        loser = wait_until(lambda: next((take for take in takes if take.done()), None))
        assert (loser.result().status_code, loser.result().json()["code"]) == (424, "RequestOverride")
        left("POST", "/api/system/control-token:release", held)
        takes.remove(loser)
        assert left("POST", "/api/system/control-token:release", takes[0].result().json()["token"]).ok
    assert left("GET", "/api/fci").json() == {"status": "Active"}


def test_the_circle_button_reaches_the_websocket_and_confirms_a_forced_request(rig):
    left = desk(rig, "left")
    left("POST", TAKE, json={"owner": "holder"})
    forced = left("POST", "/admin/api/control-token/request?force", json={"requestedBy": "intruder"}).json()
    assert left("GET", "/api/system/control-token").json()["owner"] == "holder"

    async def listen():
        url, tls = f"wss://{rig.hosts['left']}:8443/desk/api", ssl.create_default_context(cafile=rig.cert)
        async with aiohttp.ClientSession(headers={"Authorization": "Basic bGFiOmE6Yg=="}) as session:
            async with session.ws_connect(f"{url}/navigation/events", ssl=tls) as events:
                left("POST", "/sim/desk", json={"buttons": {"circle": True}})
                pressed = await events.receive_json(timeout=10)
            async with session.ws_connect(f"{url}/robot/configuration", ssl=tls) as angles:
                return pressed, [await angles.receive_json(timeout=10) for _ in range(2)][-1]

    pressed, angles = asyncio.run(listen())
    assert (pressed, angles["jointAngles"][3]) == ({"circle": True}, pytest.approx(-2.356, abs=1e-3))
    assert left("DELETE", "/admin/api/control-token", json={"token": forced["token"]}).ok


def test_the_safety_status_and_the_requests_that_positronic_makes(rig):
    base = desk(rig, "base")

    def status():
        return base("GET", "/admin/api/safety/status").json()

    mine, other = (base("POST", "/admin/api/control-token/request", json={"requestedBy": n}).json() for n in "ab")
    withdrawals = [
        base("DELETE", f"/admin/api/control-token/request/{other['id']}", json=each) for each in (mine, other)
    ]
    assert [answer.status_code for answer in withdrawals] == [404, 200]
    assert status()["safetyControllerStatus"] == "Work" and status()["timeToTd2"] > 80_000
    base("POST", "/sim/desk", json={"safety_error": True})
    assert status()["recoverableErrors"]["genericJointError"] and set(status()["brakeState"]) == {"Locked"}
    acknowledge = "/admin/api/safety/recoverable-safety-errors/acknowledge?error_id=GenericJointError"
    assert base("POST", acknowledge, mine["token"]).ok and status()["safetyControllerStatus"] == "Work"
    assert base("POST", "/admin/api/reboot").ok
    assert base("GET", "/admin/api/control-token").json()["activeToken"] is None


def test_the_base_serves_desk_spine_and_battery_on_one_port(rig):
    base, anyone = desk(rig, "base"), desk(rig, "base", None)
    assert base("POST", "/sim/desk", json={"battery_level": 37}).ok
    assert anyone("GET", "/battery/api/system-states").json()["battery_level_rsoc"] == 37
    assert anyone("POST", "/battery/api/wireless-charging:try-start").ok
    assert anyone("GET", "/battery/api/is-charging").json() is True
    assert anyone("GET", "/spine/api/state").json() == "SwitchedOff"
    assert desk(rig, "left")("GET", "/battery/api/is-charging").status_code == 404


def test_after_a_reboot_the_spine_reads_switched_on_but_moves_only_once_desk_powers_it(rig):
    base, move = desk(rig, "base"), {"position": 5, "velocity": 100, "acceleration": 200, "deceleration": 200}
    assert base("POST", "/api/system:reboot").ok and base("GET", "/api/spine/power").json() == {"status": "Off"}
    assert base("POST", "/spine/api/spine:switch-on").json() == "SwitchedOn"
    assert base("POST", "/spine/api/motion-mm:start", json=move).status_code == 424
    assert base("GET", "/spine/api/state").json() == "SwitchedOn"
    rig.expect("refused with 424: .* POST /api/spine/power:on")
    with pytest.raises(SimError, match="power:on"):
        rig.api.advance(1, lift=0.1)
    assert base("POST", "/api/spine/power:on").status_code == 400
    token = base("POST", TAKE, json={"owner": "me"}).json()["token"]
    assert base("POST", "/api/spine/power:on", token).ok and base("POST", "/api/system/control-token:release", token).ok
    assert base("POST", "/spine/api/motion-mm:start", json=move).json() == "Finished"
    assert desk(rig, "left")("GET", "/api/spine/power").status_code == 404


@pytest.mark.parametrize("role", ["left", "base"])
def test_no_body_on_any_route_is_a_server_error(role):
    state = DeskState(role, False, Logins("", ""), None)
    routes = [*current_routes(state), *web_routes(state), *Profiles(state).routes(), *pilot_routes(state)]
    routes += system_routes(state)
    keys = "owner desiredOperatingMode type orientation token login password buttons battery_level inertial tcp name"
    odd = [None, [], {"x": [1]}, "\ud800", -1, 10**400, float("nan")]
    bodies = [b"\xff", b'"ee-0"', *(json.dumps(dict.fromkeys(keys.split(), value)) for value in odd)]
    bodies += [json.dumps({"endEffectorConfiguration": {"endEffector": {"params": value}}}) for value in odd]
    with Server("--mobile-duo", "--desk", "--desk-port", 8443, "--rate", 20) as server, requests.Session() as session:
        session.trust_env, session.auth, session.verify = (
            False,
            ("admin", "admin"),
            server.expect(r"certificate +(.*)")[1],
        )
        url = f"https://{server.hosts[role]}:8443"
        session.headers["X-Control-Token"] = session.post(url + TAKE, json={"owner": "me"}).json()["token"]
        for route in routes:
            if not route.path.endswith((":take", ":release", "reboot", "/request")):  # these would give the token away
                for body in bodies:
                    answer = session.request(
                        route.method, url + route.path.format(id="ee-0"), data=body[:4000], timeout=30
                    )
                    assert answer.status_code != 500, (route.path, body)


def test_a_script_that_searches_the_text_and_recovers_without_bodies(rig):
    right = desk(rig, "right")
    right("POST", "/admin/api/reboot")
    token = right("POST", TAKE, json={"owner": "lab"}).json()["token"]
    assert '"code":"Timeout"' in right("POST", TAKE, json={"owner": "other", "timeout": 0.0}).text
    assert '"owner":"lab"' in right("GET", "/api/system/control-token").text
    start, confirm = "/api/safety/recovery:start", "/api/safety/recovery:confirm"
    assert [right("POST", path, token).status_code for path in (start, confirm)] == [424, 424]
    right("POST", "/sim/desk", json={"safety_error": True})
    assert right("POST", start).status_code == 400
    assert right("POST", confirm, token, json={"type": "JointPositionError"}).status_code == 424
    assert right("POST", start, token).ok and right("GET", "/api/safety/recovery").json()
    assert right("POST", confirm, token).ok and right("GET", "/api/safety/recovery").json() == {}
    assert right("POST", "/api/arm/joints:unlock", token).ok and right("POST", "/api/fci:activate", token).ok
