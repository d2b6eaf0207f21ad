"""The control API over HTTP, beside real clients."""

import http.client
import json
import subprocess
import sys
import time
from pathlib import Path

import pytest
from pydantic import TypeAdapter
from support.netns import isolated
from support.process import SERVER, Process, Server, free_block, wait_until

from franka_sim.api.requests import ROUTES
from franka_sim.client import SimClient, SimError


@pytest.fixture(scope="module")
def running():
    with Server("--scene", "pick-place", "--rate", 2) as server:
        yield server


@pytest.fixture
def server(running):
    running.api.reset(0)
    running.api.resume()
    return running


def send(url, method, path, body=None, **headers):
    connection = http.client.HTTPConnection(url.removeprefix("http://"), timeout=10)
    connection.request(method, path, body, headers)
    response = connection.getresponse()
    answer = response.status, json.loads(response.read())
    connection.close()
    return answer


def hold(franka, robot, cycles, each=lambda cycle: None):
    control = robot.start_joint_velocity_control(franka.ControllerMode.JointImpedance)
    for cycle in range(cycles):
        state, _ = control.readOnce()
        command = franka.JointVelocities([0] * 7)
        command.motion_finished = cycle == cycles - 1
        control.writeOnce(command)
        each(cycle)
    return state


def test_the_client_has_every_route_and_answers_have_their_documented_shape(server):
    assert {name for name in vars(SimClient) if not name.startswith("_")} == set(ROUTES) - {"stream"}
    for name, route in ROUTES.items():
        if route.method == "GET" and route.path.startswith("/sim/"):
            answer = getattr(server.api, name)()
            assert TypeAdapter(route.answer).validate_python(answer, strict=True) == answer


def test_a_reset_answers_with_the_scene(server):
    server.api.pause()
    assert server.api.reset(3) == server.api.scene() != server.api.reset(4)


def test_pause_step_and_rate(server, franka, connect):
    api, robot = server.api, connect(server.hosts["arm"])
    with pytest.raises(SimError, match="pause first"):
        api.step()
    stopped = api.pause()["time"]
    assert robot.read_once().time.to_sec() < robot.read_once().time.to_sec()
    assert api.step(250)["time"] == api.state()["time"] == pytest.approx(stopped + 0.25)
    api.set_rate(3)
    api.resume()

    def pause_midway(cycle):
        if cycle == 100:
            api.pause()
            time.sleep(1.2)
            api.resume()

    assert hold(franka, robot, 300, pause_midway).control_command_success_rate == 1
    health = api.health()
    assert (health["target_rate"], health["paused"]) == (3, False) and health["tick_us"]["mean"] > 0


def test_a_push_ends_in_an_explained_reflex_that_a_reset_clears(server, franka, connect):
    api, robot, seen = server.api, connect(server.hosts["arm"]), server.api.events()["last_id"]
    with pytest.raises(franka.ControlException, match="cartesian_reflex"):
        hold(franka, robot, 5000, lambda cycle: cycle or api.push("arm", [0, 0, 35], duration=5))
    events = {event["kind"]: event for event in api.events(seen)["events"]}
    assert list(events) == ["motion_started", "fault", "reflex", "motion_ended"]
    assert "cartesian_reflex" in events["reflex"]["errors"] and "limit is -30 N" in events["reflex"]["message"]
    assert api.state()["robots"]["arm"]["mode"] == "Reflex"
    api.reset()
    hold(franka, robot, 200)


@pytest.mark.parametrize(
    ("cause", "message"),
    [
        (lambda api: api.reset(), "preempted"),
        (lambda api: (api.save_snapshot(), api.restore_snapshot()), "preempted"),
        (lambda api: api.user_stop("arm"), "User Stop"),
        (lambda api: api.reflex("arm", "power_limit_violation"), "power_limit_violation"),
        (lambda api: api.packets("arm", drop=1), "communication_constraints_violation"),
    ],
)
def test_a_running_motion_ends_with_the_clients_own_error(server, franka, connect, cause, message):
    robot = connect(server.hosts["arm"])
    with pytest.raises(franka.ControlException, match=message):
        hold(franka, robot, 5000, lambda cycle: cycle == 300 and cause(server.api))
    server.api.reset()
    hold(franka, robot, 50)


def test_a_cut_link_stays_cut_until_it_is_restored(server, franka, connect):
    robot = connect(server.hosts["arm"])
    with pytest.raises(franka.NetworkException):
        hold(franka, robot, 5000, lambda cycle: cycle == 10 and server.api.link("arm", False))
    with pytest.raises(franka.NetworkException):
        franka.Gripper(server.hosts["arm"])
    server.api.link("arm", True)
    assert connect(server.hosts["arm"]).read_once().current_errors.communication_constraints_violation


@pytest.mark.parametrize(
    ("path", "body", "status", "named"),
    [
        ("scene/reset", '{"seed": "7"}', 400, "seed"),
        ("scene/reset", '{"seed": -1}', 400, "seed"),
        ("scene/reset", '{"sead": 1}', 400, "did you mean seed"),
        ("scene/reset", '{"seed": 1, "keyframe": "x"}', 400, "keyframe"),
        ("scene/reset", '{"home_arms": 0}', 400, "home_arms"),
        ("scene/reset?seed=1", "", 400, "seed"),
        ("scene/reset", "seed=1", 400, "not JSON"),
        ("scene/reset", "[]", 400, "object"),
        ("robots/arm/push", '{"force": [1, 2], "duration": 1}', 400, "force"),
        ("robots/arm/push", '{"force": [1, 2, NaN], "duration": 1}', 400, "force[2]"),
        ("robots/arm/push", '{"force": [1, 2, 3]}', 400, "duration"),
        ("robots/left/push", '{"duration": 1}', 404, "valid: arm"),
        ("robots/arm/reflex", '{"error": "joint_reflx"}', 400, "did you mean joint_reflex"),
        ("robots/arm/packets", '{"delay": 0.0001}', 400, "delay"),
        ("snapshots/restore", '{"name": "never"}', 400, "name"),
        ("start-together", '{"roles": ["arm"]}', 409, "--lockstep"),
        ("spine/fault", "", 404, "no spine"),
        ("pause", '{"now": true}', 400, "now"),
        ("rate", '{"rate": 0}', 400, "rate"),
        ("state", "", 405, "GET"),
    ],
)
def test_a_bad_request_names_its_field_and_changes_nothing(server, path, body, status, named):
    server.api.pause()
    before = server.api.state(), server.api.events(), server.api.scene()
    answer = send(server.api.url, "POST", f"/sim/{path}", body)
    assert answer[0] == status and named in answer[1]["message"]
    assert (server.api.state(), server.api.events(), server.api.scene()) == before


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://example.test"},
        {"Origin": "null"},
        {"Host": "example.test:8337", "Origin": "http://example.test:8337"},
    ],
)
def test_a_page_from_another_origin_is_refused(server, headers):
    assert send(server.api.url, "POST", "/sim/pause", **headers)[0] == 403
    assert not server.api.health()["paused"]
    assert send(server.api.url, "GET", "/sim/health", Origin=server.api.url)[0] == 200


def test_a_token_is_needed_once_it_is_set():
    with Server("--api-token", "open-sesame") as server:
        for token in (None, "wrong"):
            with pytest.raises(SimError, match="Bearer") as refused:
                SimClient(server.api.url, token).pause()
            assert refused.value.status == 401
        assert not SimClient(server.api.url, "open-sesame").health()["paused"]


def test_a_taken_api_port_is_an_error_and_no_api_leaves_it_closed(server):
    taken = server.api.url.removeprefix("http://").partition(":")[0]
    with Process([*SERVER, "--address-block", free_block(), "--api-host", taken]) as second:
        assert second.process.wait(20) == 2 and "--no-api" in second.log
    with Server("--no-api") as quiet, pytest.raises(SimError, match="no answer"):
        quiet.api.state()


def test_a_long_list_of_events_arrives_whole_while_time_stands(server):
    server.api.pause()
    for _ in range(1100):
        server.api.guide("arm", False)
    answer = wait_until(server.api.events)
    assert len(answer["events"]) == 1000 and answer["missed"] == answer["last_id"] - 1000


def test_off_loopback_a_token_is_made_up():
    program = Path(__file__).with_name("programs") / "with_and_without_token.py"
    result = subprocess.run(isolated(sys.executable, program), capture_output=True, text=True, timeout=120)
    assert result.stdout == "with it: False\n" and "SimError: Authorization" in result.stderr
