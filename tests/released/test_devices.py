"""The routes of the spine, the battery, Desk and VR. A conversation with each must get the release's answers."""

import asyncio
import base64
import hashlib
import urllib.parse

import aiohttp
import pytest

from franka_sim.testing import free_tcp_port
from released.comparing import assert_kept, outline
from released.running import ask, needs_gl, serving, wait_until

pytestmark = pytest.mark.slow

_VARYING = ("message", "token", "serialNumber", "controlSerialNumber")
_LOGIN = {"Authorization": f"Basic {base64.b64encode(b'admin:admin').decode()}"}
_ANGLES = {"roll": 0.0, "pitch": 0.0, "yaw": 0.1}
_POINT = {"x": 0.0, "y": 0.0, "z": 0.1}
_INERTIAL = {
    "mass": 1.0,
    "centerOfMass": _POINT,
    "inertia": {"x11": 0.01, "x12": 0.0, "x13": 0.0, "x22": 0.01, "x23": 0.0, "x33": 0.01},
}
_TCP = {"translation": _POINT, "rotation": _ANGLES}


class Conversation:
    """Keeps an outline of each answer, under its request."""

    def __init__(self, url, headers=()):
        self.url, self.headers, self.answers = url, dict(headers), {}

    def __call__(self, line, body=None, *, when="", secret=False):
        """`when` tells apart the calls of one route."""
        method, path = line.split()
        status, answer = ask(method, self.url + path, body, self.headers)
        name = f"{line}, {when}" if when else line
        assert name not in self.answers
        self.answers[name] = {"status": status, "body": "<string>" if secret else outline(answer, _VARYING)}
        return answer

    def listen(self, path, prompt=lambda: None):
        async def first_message():
            async with (
                aiohttp.ClientSession(headers=self.headers) as session,
                session.ws_connect(self.url + path, ssl=False) as socket,
            ):
                await asyncio.to_thread(prompt)
                return await socket.receive_json(timeout=60)

        self.answers[f"WebSocket {path}"] = outline(asyncio.run(first_message()))


def talk_to_spine(url):
    say, move = Conversation(url), {"position": 5, "velocity": 100, "acceleration": 200, "deceleration": 200}
    say("GET /state")
    say("GET /parameters")
    say("POST /motion-mm:start", move, when="switched off")
    say("POST /spine:switch-on")
    say("POST /motion-mm:start", move | {"position": "high"}, when="a bad target")
    say("POST /motion-mm:start", move)
    assert say("GET /position-mm")["position"] == 5
    say("POST /motion:halt")
    say("POST /motion:quick-stop")
    say("POST /spine:switch-off")
    say("POST /spine:fault-reset")
    return say.answers


def talk_to_battery(url):
    say = Conversation(url)
    for when, command in (("charging", "try-start"), ("stopped", "stop")):
        say(f"POST /wireless-charging:{command}")
        for route in ("system-states", "is-charging", "mobile-charging-system-status", "system-info"):
            say(f"GET /{route}", when=when)
    return say.answers


def talk_to_desk(url):
    """The documented API."""
    say = Conversation(url)
    say("GET /api/system", when="logged out")
    say.headers |= _LOGIN
    say("POST /api/arm/joints:lock", when="no token")
    say.headers["X-Control-Token"] = "another"
    say("POST /api/arm/joints:lock", when="a wrong token")
    say.headers["X-Control-Token"] = say("POST /api/system/control-token:take", {"owner": "me"})["token"]
    say("POST /api/system/control-token:take", {"owner": "you", "timeout": 0}, when="taken")
    for route in ("system", "system/control-token", "arm", "arm/warnings", "safety/self-tests", "safety/recovery"):
        say(f"GET /api/{route}")
    for route, *commands in (
        ("arm/joints", "lock", "unlock"),
        ("fci", "deactivate", "activate"),
        ("end-effector/power", "off", "on"),
    ):
        for command in commands:
            say(f"POST /api/{route}:{command}")
            say(f"GET /api/{route}", when=f"after {command}")
    for mode in ("Programming", "Execution"):
        say("POST /api/system/operating-mode:change", {"desiredOperatingMode": mode}, when=mode)
        say("GET /api/system/operating-mode", when=mode)
    tool = {"name": "Other", "params": _INERTIAL | {"transformation": _TCP}}
    say("GET /api/configuration", when="at first")
    say("PATCH /api/configuration", {"endEffectorConfiguration": {"endEffector": tool}})
    assert say("GET /api/configuration")["endEffectorConfiguration"]["endEffector"]["params"]["mass"] == 1
    say("PUT /api/configuration/arm-mounting", {"orientation": _ANGLES})
    assert say("GET /api/configuration/arm-mounting")["orientation"] == pytest.approx(_ANGLES)
    say("POST /sim/desk", {"safety_error": True, "self_test_remaining": 0})
    say("GET /api/safety/self-tests", when="overdue")
    say("GET /api/safety/recovery", when="after an error")
    say("POST /api/safety/recovery:confirm", {"type": "SafetyError"})
    say("POST /api/safety/self-tests:execute")
    say("POST /api/system/control-token:release")
    say("GET /api/system/control-token", when="released")
    say("POST /api/system:reboot")
    return say.answers


def talk_to_desk_page(url, login=("admin", "admin"), brakes=("joints/unlock", "joints/lock")):
    """The API of Desk's web page."""
    say, (user, password) = Conversation(url), login
    digest = hashlib.sha256(f"{password}#{user}@franka".encode()).digest()
    hashed = base64.encodebytes(",".join(map(str, digest)).encode()).decode()
    session = say("POST /admin/api/login", {"login": user, "password": hashed}, secret=True)
    say.headers["Cookie"] = f"authorization={session}"
    token = say("POST /admin/api/control-token/request", {"requestedBy": "me"})["token"]
    for method in ("POST", "DELETE"):
        say(f"{method} /admin/api/control-token/fci", {"token": token})
        say("GET /admin/api/control-token", when=f"after {method}")
    say("POST /desk/api/system/fci", urllib.parse.urlencode({"token": base64.b64encode(token.encode())}).encode())
    say.headers["X-Control-Token"] = token
    for mode in ("programming", "execution"):
        say(f"POST /desk/api/operating-mode/{mode}")
    for route in reversed(brakes):
        say(f"POST /desk/api/{route}")
        say("GET /admin/api/system-status", when=f"after {route}")
    say("GET /admin/api/safety")
    say("POST /desk/api/gripper/homing")
    say("POST /admin/api/safety/recoverable-safety-errors/acknowledge")
    say("POST /admin/api/safety/td2-tests/execute")
    if "joints/lock" in brakes:
        _talk_of_profiles(say)
    say.listen("/desk/api/robot/configuration")
    buttons = dict.fromkeys(("circle", "cross", "check", "up", "down", "left", "right"), True)
    say.listen("/desk/api/navigation/events", lambda: say("POST /sim/desk", {"buttons": buttons}))
    say("DELETE /admin/api/control-token", {"token": token})
    forced = say("POST /admin/api/control-token/request?force", {"requestedBy": "me"})
    say.headers["X-Control-Token"] = forced["token"]
    say("POST /admin/api/reboot")
    say("POST /admin/api/logout")
    return say.answers


def _talk_of_profiles(say):
    path = "/admin/api/end-effector/profiles"
    profile = {"name": "Probe", "deviceId": "ee-no-gripper", "inertial": _INERTIAL, "tcp": _TCP}
    first, new = say(f"GET {path}/active")["id"], say(f"POST {path}", profile)["id"]
    say(f"PUT {path}/{new}", profile | {"name": "Renamed"})
    say(f"PUT {path}/active", new)
    say(f"GET {path}")
    say(f"PUT {path}/active", first, when="back")
    say(f"DELETE {path}/{new}")


def mobile_rig():
    with serving("--mobile-duo", "--hands", "--spine", "--desk", "--desk-port", 8443, "--lockstep") as server:
        base, left, right = (f"https://{server.hosts[role]}:8443" for role in ("base", "left", "right"))
        assert ask("POST", f"{base}/sim/desk", {"battery_level": 50}, _LOGIN)[0] == 200
        assert ask("GET", f"{base}/battery/api/system-states")[1]["battery_level_rsoc"] == 50
        assert ask("GET", f"https://{server.host}:{server.spine.split(':')[1]}/spine/api/state")[0] == 200
        return {
            "spine": talk_to_spine(f"https://{server.spine}/spine/api"),
            "battery": talk_to_battery(f"{base}/battery/api"),
            "desk": talk_to_desk(left),
            "desk page": talk_to_desk_page(right),
        }


def panda():
    flags = ("--desk", "--desk-port", 9443, "--desk-login", "me:a:b", "--cold-start")
    with serving("--robot", "panda", "--lockstep", *flags) as server:
        assert server.api.state()["robots"]["arm"]["mode"] == "Other"
        brakes = ("robot/open-brakes", "robot/close-brakes")
        return talk_to_desk_page(f"https://{server.host}:9443", ("me", "a:b"), brakes)


def test_the_spine_the_battery_and_desk(release):
    assert_kept(release.pinned("devices"), mobile_rig())


def test_desk_on_a_panda_after_a_cold_start(release):
    assert_kept(release.pinned("panda_desk"), panda())


@needs_gl
def test_the_vr_page_takes_controllers_and_sends_a_camera_and_a_status():
    hand = {"position": [0, 1, 0], "orientation": [0, 0, 0, 1], "stick": [0, 0], "buttons": [False, False]}
    hand |= {"squeeze": False, "trigger": True}

    async def close_the_hand(url):
        heard = {}
        async with aiohttp.ClientSession() as session, session.ws_connect(url, ssl=False) as socket:
            while len(heard) < 2 or server.api.state()["robots"]["arm"]["hand_width"] > 0.07:
                await socket.send_json({"left": hand, "right": hand})
                message = await socket.receive()
                heard[message.type] = message.data
        return heard

    port = free_tcp_port()
    with serving("--vr", "--vr-host", "127.0.0.1", "--vr-port", port, "--api-token", "secret") as server:
        status, page = ask("GET", f"https://127.0.0.1:{port}/?token=secret")
        assert status == 200 and "immersive-vr" in page
        server.api.teleop_start({"source": "vr", "record": {"repo_id": "mine", "fps": 10}})
        wait_until(lambda: server.api.state()["robots"]["arm"]["owner"])
        heard = asyncio.run(asyncio.wait_for(close_the_hand(f"https://127.0.0.1:{port}/socket?token=secret"), 100))
    assert heard[aiohttp.WSMsgType.BINARY].startswith(b"\xff\xd8") and heard[aiohttp.WSMsgType.TEXT]
