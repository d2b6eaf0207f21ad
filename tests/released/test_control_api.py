"""The control API, by plain HTTP and through SimClient."""

import io
import urllib.parse

import pytest
from PIL import Image

from franka_sim.client import SimClient, SimError
from released.comparing import assert_kept
from released.running import ask, needs_gl, request, serving, wait_until
from released.schemas import at_bound, mismatches, narrowings, operations

# A route's name, the role or name in its path, and the least that it needs.
CALLS = [
    *((name, None, {}) for name in ("pause", "step", "resume", "state", "health", "scene", "task_status", "reset")),
    *((name, None, {}) for name in ("save_snapshot", "snapshots", "restore_snapshot", "delete_snapshot")),
    ("start_together", None, {"roles": []}),
    ("reset", None, {"seed": 1, "randomize": False, "home_arms": False, "keyframe": "home"}),
    ("save_snapshot", None, {"name": "n" * 64}),
    ("restore_snapshot", None, {"name": "n" * 64}),
    ("delete_snapshot", None, {"name": "n" * 64}),
    ("home", "right", {}),
    ("home", "right", {"keyframe": "home"}),
    ("reset", None, {}),
    *((name, "left", {"pressed": pressed}) for name in ("guide", "user_stop") for pressed in (True, False)),
    *(("link", "base", {"connected": connected}) for connected in (False, True)),
    ("push", "base", {"duration": 0.1}),
    ("payload", "left", {"mass": 1}),
    ("packets", "left", {}),
    ("reflex", "right", {"error": "joint_reflex"}),
    ("spine_fault", None, {}),
    ("events", None, {}),
    ("teleop_status", None, {}),
    ("record_status", None, {}),
]
SENSOR_CALLS = [
    ("cameras", None, {}),
    ("intrinsics", "head", {}),
    ("lidars", None, {}),
    ("lidar", "front", {}),
    ("lidar", "rear", {}),
    ("imu", None, {}),
]
LAB_CALLS = [
    ("record_start", None, {"repo_id": "owner/name", "task": "Wait.", "cameras": []}),
    ("record_status", None, {}),
    ("record_stop", None, {"save": False}),
    ("teleop_start", None, {"follower": "right", "leader": {"source": "arm", "arm_name": "left"}}),
    ("teleop_status", None, {}),
    ("teleop_stop", None, {}),
]
CALLED_ELSEWHERE = ("set_rate", "frame", "stream")


class Api:
    """Calls routes as the release described them, and checks each answer's fields."""

    def __init__(self, release, server):
        self.operations, self._client = release.pinned("control_api"), server.api

    def by_http(self, name, subject=None, /, **fields):
        operation = self.operations[name]
        url = self._client.url + operation["path"].format(role=subject, name=subject)
        if operation["method"] == "GET":
            status, answer = ask("GET", f"{url}?{urllib.parse.urlencode(fields)}")
        else:
            status, answer = ask(operation["method"], url, fields)
        assert status == 200, f"{name} {fields}: {answer}"
        return self.checked(name, answer)

    def by_client(self, name, subject=None, /, **fields):
        return self.checked(name, getattr(self._client, name)(*filter(None, [subject]), **fields))

    def checked(self, name, answer):
        assert not list(mismatches(self.operations[name]["answer"], answer, name))
        return answer

    def call_all(self, calls):
        """Both ways, and then with all numbers at either end of their ranges."""
        for way in (self.by_http, self.by_client):
            for name, subject, fields in calls:
                way(name, subject, **fields)
        for bound in ("minimum", "maximum"):
            for name, subject, fields in calls:
                ends = at_bound(self.operations[name]["request"], bound) or {}
                ends.pop("ticks", None)  # the most is an hour
                ends.pop("leader", None)  # its numbers are for other sources
                self.by_http(name, subject, **fields | ends)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("api")
    with serving("--scene", "fetch", "--spine", "--lockstep", "--dataset-dir", folder) as server:
        yield server


@pytest.fixture
def api(release, server):
    server.api.reset(0)
    server.api.resume()
    return Api(release, server)


def test_requests_keep_their_fields_ranges_and_defaults(release):
    pinned, now = release.pinned("control_api"), operations()
    assert_kept({name: {"method": each["method"], "path": each["path"]} for name, each in pinned.items()}, now)
    assert not [loss for name in pinned for loss in narrowings(pinned[name]["request"], now[name]["request"], name)]


def test_every_pinned_route_is_called_here(release):
    called = {name for name, _, _ in CALLS + SENSOR_CALLS + LAB_CALLS}
    assert release.pinned("control_api").keys() <= {*called, *CALLED_ELSEWHERE}


def test_routes_take_their_requests_and_answer_with_their_fields(api):
    api.call_all(CALLS)


def test_defaults_act_and_answers_are_filled(api):
    before = api.by_http("state")
    assert before["spine"] and before["objects"]["can"] and before["robots"]["left"]["end_effector"]
    assert api.by_http("step")["time"] == pytest.approx(before["time"] + 0.001)
    assert "default" in api.by_http("save_snapshot")["snapshots"]
    assert [api.by_http("reset", **fields)["seed"] for fields in ({"seed": 4}, {}, {"randomize": True})] == [4, 4, 5]
    api.by_http("pause")
    since = api.by_http("events")["last_id"]
    api.by_http("home", "left", keyframe="home")
    api.by_http("push", "left", force=[0, 0, 150], duration=0.5)
    api.by_http("step", ticks=500)
    reflex = next(each for each in api.by_http("events", since=since)["events"] if each["kind"] == "reflex")
    assert reflex["role"] == "left" and reflex["breach"] and reflex["errors"]
    assert api.by_http("state")["robots"]["left"]["mode"] == "Reflex"


def test_a_refusal_names_the_field(server):
    status, answer = ask("POST", f"{server.api.url}/sim/step", {"ticks": "many"})
    assert (status, answer["field"], type(answer["code"]), type(answer["message"])) == (400, "ticks", str, str)
    with pytest.raises(SimError) as refusal:
        server.api.step("many")
    assert (refusal.value.status, refusal.value.field) == (400, "ticks")


@pytest.mark.slow
def test_the_rate_the_recording_and_the_token(release, tmp_path, monkeypatch):
    with serving("--record", tmp_path / "run.mcap") as server:
        api = Api(release, server)
        for way, bound in ((api.by_http, "maximum"), (api.by_client, "minimum")):
            fields = at_bound(api.operations["set_rate"]["request"], bound)
            way("set_rate", **fields)
            assert way("health")["target_rate"] == fields["rate"]
        assert wait_until(lambda: api.by_http("health")["recording"])["path"].endswith("run.mcap")
    monkeypatch.setenv("FRANKA_SIM_API_TOKEN", "secret")
    with serving("--lockstep") as server:
        assert ask("GET", f"{server.api.url}/sim/state")[0] == 401
        assert ask("GET", f"{server.api.url}/sim/state", headers={"Authorization": "Bearer secret"})[0] == 200
        monkeypatch.setenv("FRANKA_SIM_API", server.api.url.removeprefix("http://"))
        assert SimClient().health()["lockstep"]


@pytest.mark.slow
def test_sensor_routes(api):
    api.call_all(SENSOR_CALLS)
    mounted = {"head", "left_wrist", "right_wrist", "base_front", "base_rear", "base_left", "base_right"}
    assert api.by_http("cameras")["cameras"].keys() >= {"room", *mounted}
    assert api.by_http("lidars")["lidars"].keys() >= {"front", "rear"}


@pytest.mark.slow
def test_dataset_and_teleoperation_routes(api):
    api.call_all(LAB_CALLS)


@pytest.mark.slow
@needs_gl
def test_images(server):
    def described(data):
        image = Image.open(io.BytesIO(data))
        return image.format, image.mode, image.size

    camera = f"{server.api.url}/cameras/head"
    with request("GET", f"{camera}/frame") as response:
        assert float(response.headers["X-Sim-Time"]) > 0 and described(response.read()) == ("JPEG", "RGB", (640, 480))
    with request("GET", f"{camera}/frame?depth=true&width=16&height=1080") as response:
        assert described(response.read()) == ("PNG", "I;16", (16, 1080))
    assert described(server.api.frame("head", 1920, 16, depth=False)) == ("JPEG", "RGB", (1920, 16))
    for query in ("", "?fps=0.1&width=16&height=16", "?fps=60&width=1920&height=1080"):
        with request("GET", f"{camera}/stream{query}") as response:
            assert response.headers.get_content_type() == "multipart/x-mixed-replace"
            assert b"image/jpeg" in response.read(100)
