"""Teleoperation from each kind of leader."""

import asyncio
import io
import json
import re
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from urllib.parse import urlsplit

import numpy as np
import pytest
from browser import CHROMIUM, browser_page
from PIL import Image
from support.calls import ask
from support.process import ROOT, Server, needs_gl, wait_until
from websockets.asyncio.client import connect as open_socket
from websockets.exceptions import InvalidStatus

from franka_sim.api.requests import Leader, TeleopStart
from franka_sim.apps.teleop.session import Teleop
from franka_sim.client import SimClient, SimError
from franka_sim.server.ipc.messages.drive import AimTeleop, GizmoPose, Observe, StartTeleop
from franka_sim.server.ipc.messages.teleop import BeginTeleop, StepTeleop, VrController
from franka_sim.server.realtime.handlers.drive import DriveHandlers
from franka_sim.server.rig.rig import SimulatedRig
from franka_sim.world.scene.export import export_rig
from franka_sim.world.scene.loader import load_scene

pytestmark = pytest.mark.slow

IWER = next(iter(sorted((ROOT / ".venv").glob("iwer/package/build/iwer.min.js"))), None)
needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")


def robot(server, role="arm"):
    return server.api.state()["robots"][role]


def come_to_rest(server):
    """For 0.4 s of robot time."""
    history = []

    def rests():
        state = server.api.state()
        history.append((state["time"], state["robots"]["arm"]["q"]))
        recent = [q for time, q in history if time > state["time"] - 0.4]
        return len(recent) < len(history) and np.ptp(recent, axis=0).max() < 0.001

    wait_until(rests, 60)


@pytest.mark.parametrize("scene", ["single", "handover"])
def test_a_jumpy_hand_causes_no_reflex(scene):
    config = load_scene(scene)
    rig = SimulatedRig(replace(config, scene=replace(config.scene, objects={}, task=None, randomize={})))
    server, teleop = DriveHandlers(rig).handlers(), Teleop(export_rig(rig.config)).handlers()
    dice, roles = np.random.default_rng(0), ask(teleop, BeginTeleop(TeleopStart(Leader("vr")), ask(server, Observe())))
    ask(server, StartTeleop(roles, leader=None, gizmo=False))
    first, travel = {role: each.state["q"].copy() for role, each in rig.robots.items()}, 0
    hands = dict.fromkeys(("left", "right"), VrController((0, 0, 0), (0, 0, 0, 1), True, False, (0, 0), (False, False)))
    for cycle in range(1500):
        ask(server, AimTeleop(ask(teleop, StepTeleop(ask(server, Observe()), hands)).targets))
        if cycle % 100 in (0, 3, 7):  # into the table, the floor, each other, themselves and out of reach
            for side, hand in hands.items():
                position, orientation = tuple(dice.uniform(-0.8, 0.8, 3)), (*dice.normal(0, 0.4, 3), 1)
                hands[side] = replace(hand, position=position, orientation=orientation)
        for _ in range(17):
            rig.tick()
        travel = max(travel, *(np.abs(each.state["q"] - first[role]).max() for role, each in rig.robots.items()))
    assert [event["message"] for event in rig.journal.since(0)["events"] if event["kind"] == "reflex"] == []
    assert travel > 1


def test_an_arm_follows_one_that_a_client_drives_and_refuses_clients_of_its_own(franka, connect):
    with Server("--duo", "--hands") as server:
        api = server.api
        for leader, follower, message in (
            ({"source": "arm", "arm_name": "left"}, "left", "follower: it must be an arm other"),
            ({"source": "arm"}, "right", "leader.arm_name"),
            ({"source": "mirror", "arm_name": "left"}, "right", "mirrors nothing"),
            ({"source": "vr"}, "right", "needs a server with --vr"),
            ({"source": "replay", "dataset_path": "nowhere"}, "right", "leader.dataset_path"),
            ({"source": "glove"}, "right", "leader.source: it must be 'arm'"),
        ):
            with pytest.raises(SimError, match=message):
                api.teleop_start(leader, follower)
        assert api.teleop_start({"source": "arm", "arm_name": "left"}, "right")["running"]
        follower = connect(server.hosts["right"])
        with pytest.raises(franka.CommandException):
            follower.set_joint_impedance([100.0] * 7)
        server.expect("right is owned by teleop")
        franka.Gripper(server.hosts["left"]).move(0.03, 0.1)
        mover = connect(server.hosts["left"])
        control = mover.start_joint_velocity_control(franka.ControllerMode.JointImpedance)
        for cycle in range(1001):
            control.readOnce()
            command = franka.JointVelocities([0, 0, 0, 0.6 * np.sin(np.pi * cycle / 1000) ** 2, 0, 0, 0])
            command.motion_finished = cycle == 1000
            control.writeOnce(command)
        wait_until(lambda: follower.read_once().q == pytest.approx(mover.read_once().q, abs=3e-3))
        assert robot(server, "right")["hand_width"] == pytest.approx(0.03, abs=1e-3)
        api.teleop_stop()
        wait_until(lambda: robot(server, "right")["owner"] is None)
        api.home("right")
        wait_until(lambda: robot(server, "right")["q"][3] == pytest.approx(-3 * np.pi / 4, abs=1e-3))


def test_a_pulled_leader_gives_way():
    rig = SimulatedRig(load_scene("duo"))
    ask(DriveHandlers(rig).handlers(), StartTeleop(["right"], leader="left", gizmo=False))
    start = rig.plant.pose("left_fr3v2_link7")[:3, 3]
    for target in [np.add(start, (0, 0, 0.1)).tolist()] * 5 + [None]:
        rig.pushes.pull("left_fr3v2_link7", (0, 0, 0), target)
        for _ in range(300):
            rig.tick()
    assert rig.plant.pose("left_fr3v2_link7")[2, 3] > start[2] + 0.07 and rig.robots["left"].mode.name == "Idle"


@needs_chromium
def test_dragging_the_gizmo_moves_the_hand_and_the_clearance_shows():
    with Server("--web") as server, browser_page(900, 640) as page:
        page.goto(server.expect(r"viewer +(\S+)")[1])
        page.get_by_label("Camera").select_option("none")
        page.get_by_role("button", name="Start teleoperation").click()
        page.get_by_text("grip or let go").first.wait_for()
        page.get_by_label("Clearances").click()

        def blue_arrow():
            red, green, blue = np.array(Image.open(io.BytesIO(page.screenshot())).convert("RGB"), int)[:, :455].T
            columns, rows = np.nonzero((blue > 200) & (red < 110) & (green < 190))
            return len(rows) > 20 and (int(np.median(columns[rows > rows.max() - 12])), int(rows.max()) - 10)

        (x, y), before = wait_until(blue_arrow, 60), robot(server)["end_effector"]["position"]
        page.mouse.move(x, y)
        page.mouse.down()
        page.mouse.move(x, y + 130, steps=4)
        page.mouse.up()

        def straight_below():  # on the way there the joints move, and the hand follows an arc
            *across, height = robot(server)["end_effector"]["position"]
            return height < before[2] - 0.1 and across == pytest.approx(before[:2], abs=0.01)

        wait_until(straight_below, 40)
        page.get_by_text("mm to floor").wait_for()

        come_to_rest(server)
        (x, y), before = wait_until(blue_arrow, 60), robot(server)["end_effector"]["position"]
        page.mouse.move(x, y)
        page.mouse.down()
        server.api.user_stop("arm")
        page.mouse.move(x, y - 60, steps=4)
        wait_until(lambda: not blue_arrow())
        server.api.user_stop("arm", False)
        wait_until(blue_arrow, 60)
        page.mouse.move(x, y - 70, steps=2)
        page.mouse.up()
        page.wait_for_timeout(1000)
        assert robot(server)["end_effector"]["position"] == pytest.approx(before, abs=0.005)


@needs_chromium
def test_the_viewers_keys_drive_the_base_the_lift_and_each_hand_and_none_outlasts_a_reset():
    with Server("--scene", "fetch", "--web") as server, browser_page(700, 500) as page:
        page.goto(server.expect(r"viewer +(\S+)")[1])
        server.api.teleop_start({"source": "gizmo"})
        page.get_by_text("turn left").first.wait_for()
        for key, done in (
            ("s", lambda state: state["robots"]["base"]["base"]["position"][0] < -0.02),
            ("r", lambda state: state["spine"]["position"] > 0.02),
        ):
            page.keyboard.down(key)
            wait_until(lambda: done(server.api.state()), 60)  # noqa: B023
            page.keyboard.up(key)
        page.keyboard.press("1")
        wait_until(lambda: robot(server, "left")["hand_width"] < 0.01)
        assert robot(server, "right")["hand_width"] > 0.07

        page.keyboard.down("s")
        page.get_by_role("button", name="Reset", exact=True).click()
        page.get_by_text("turn left").wait_for(state="detached")
        page.get_by_role("button", name="Start teleoperation").click()
        page.get_by_text("turn left").wait_for()
        page.keyboard.down("s")  # a repeat
        page.wait_for_timeout(1000)
        assert abs(robot(server, "base")["base"]["position"][0]) < 1e-3 and robot(server, "left")["hand_width"] > 0.07


@needs_chromium
def test_a_tab_without_vr_leaves_the_link_free_fits_a_phone_and_learns_of_a_headset():
    with Server("--vr") as server, browser_page(360, 640) as page:
        page.goto(address := server.expect(r"VR +(\S+)")[1])
        page.get_by_text("teleoperation is off").wait_for()
        assert page.get_by_role("button", name=re.compile("No headset was found|This browser has no VR")).is_disabled()
        assert page.get_by_text("A headset with two controllers").is_visible()
        assert page.get_by_text("Start it again with --web").is_visible()
        assert page.get_by_text("Open the console").is_hidden()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        trust = ssl.create_default_context(cafile=server.expect(r"certificate +(\S+)")[1])
        seen = threading.Event()

        async def wear_headset():
            async with open_socket(f"wss{address[5:]}/socket", ssl=trust, proxy=None, max_queue=None):
                await asyncio.to_thread(seen.wait, 60)

        with ThreadPoolExecutor() as pool:  # Playwright has this thread's event loop
            wearing = pool.submit(asyncio.run, wear_headset())
            page.get_by_text("A headset is connected").wait_for()
            seen.set()
            wearing.result()
        page.get_by_text("teleoperation is off").wait_for()


@needs_chromium
def test_the_vr_page_sends_a_bad_token_to_the_printed_link_and_a_visitor_without_a_headset_to_the_console():
    with browser_page(360, 640) as page:
        with Server("--vr", "--web", "--lockstep", "--api-token", "first") as server:
            link = server.expect(r"VR +(\S+)")[1]
            for query in ("", "?token=", "?token=wrong"):
                assert page.goto(link.partition("?")[0] + query).status == 401
                assert page.get_by_role("heading", name="Open the printed link").is_visible()
            page.goto(link)
            with page.expect_navigation(wait_until="commit") as followed:
                page.get_by_role("link", name="Open the console").click()
            assert (followed.value.url, followed.value.status) == (server.expect(r"viewer +(\S+)")[1], 200)
            page.goto(link)
            page.get_by_text("teleoperation is off").wait_for()
        page.get_by_text("The server cannot be reached").wait_for()
        with Server("--vr", "--vr-host", urlsplit(link).hostname, "--lockstep", "--api-token", "second"):
            page.get_by_text("restarted with another token").wait_for()
            page.reload()
            assert page.get_by_role("heading", name="Open the printed link").is_visible()


@needs_gl
def test_the_vr_buttons_say_what_they_have_done_and_are_refused_in_the_pages_words(tmp_path):
    hand = {"position": [0, 0, 0], "orientation": [0, 0, 0, 1], "squeeze": False, "trigger": False, "stick": [0, 0]}
    steps = (("B", "no episode is open: A"), ("A", "recording episode 0"), ("B", "saved episode 0; A records"))

    async def operate(address, trust):
        async with open_socket(f"wss://{address}/socket", ssl=trust, proxy=None, max_queue=None) as headset:
            for button, words in steps:
                for buttons in ([button == "A", button == "B"], [False, False]):
                    await headset.send(json.dumps({"right": hand | {"buttons": buttons}}))
                async with asyncio.timeout(60):
                    while not (isinstance(text := await headset.recv(), str) and words in text):
                        pass
                if button == "A":  # an episode needs frames
                    await asyncio.to_thread(wait_until, lambda: server.api.record_status()["frames"] > 2)

    with Server("--scene", "pick-place", "--vr", "--dataset-dir", tmp_path) as server:
        record = {"repo_id": "demo", "cameras": ["front"], "width": 64, "height": 48}
        server.api.teleop_start({"source": "vr", "record": record})
        trust = ssl.create_default_context(cafile=server.expect(r"certificate +(\S+)")[1])
        asyncio.run(operate(server.expect(r"VR +https://(\S+)")[1], trust))
        assert server.api.record_status()["saved"]


def test_a_goal_from_before_or_during_a_user_stop_is_forgotten():
    rig = SimulatedRig(load_scene("single"))
    handlers, pose = DriveHandlers(rig).handlers(), np.eye(4).tolist()
    ask(handlers, StartTeleop(["arm"], leader=None, gizmo=True))
    for pressed, begins, kept in (
        (False, True, True),
        (True, False, False),
        (True, True, False),
        (False, False, False),
    ):
        rig.robots["arm"].press_stop(pressed)
        ask(handlers, GizmoPose("arm", pose, begins))
        assert bool(ask(handlers, Observe()).gizmo.poses) == kept


def test_the_vr_socket_needs_the_token_and_a_silent_link_stops_the_base():
    """The client is asyncio's. The threaded one uses a TLS socket from two threads, and hangs 1 handshake in 1000."""
    hand = {"position": [0, 0, 0], "orientation": [0, 0, 0, 1], "squeeze": False, "trigger": False}
    sticks = json.dumps(
        {side: hand | {"stick": [0, y], "buttons": [False] * 2} for side, y in (("left", 1), ("right", -1))}
    )

    async def operate(api, address, trust):
        for query, origin, status in (("", None, 401), ("?token=key", "https://example.test", 403)):
            with pytest.raises(InvalidStatus, match=str(status)):
                await open_socket(f"wss://{address}/socket{query}", origin=origin, **trust)
        api.teleop_start({"source": "vr"})
        async with open_socket(f"wss://{address}/socket?token=key", max_queue=None, **trust) as headset:
            async with asyncio.timeout(60):
                while api.state()["robots"]["base"]["base"]["position"][0] >= -0.1:
                    await headset.send(sticks)
                    await asyncio.sleep(0.005)
            await asyncio.to_thread(wait_until, lambda: api.teleop_status()["state"] == "waiting for the headset")
            await asyncio.to_thread(wait_until, lambda: np.abs(api.state()["robots"]["base"]["dq"]).max() < 1e-3)
            assert api.state()["spine"]["position"] > 0.02

    with Server("--scene", "fetch", "--vr", "--api-token", "key") as server:
        trust = {"ssl": ssl.create_default_context(cafile=server.expect(r"certificate +(\S+)")[1]), "proxy": None}
        asyncio.run(operate(SimClient(server.api.url, "key"), server.expect(r"VR +https://([^/]+)")[1], trust))


@needs_chromium
@needs_gl
@pytest.mark.skipif(not IWER, reason="scripts/test.sh fetches Meta's headset emulator where npm is installed")
def test_vr_picks_the_cube_and_a_replay_of_that_episode_does_too(tmp_path):
    with Server("--scene", "pick-place", "--vr", "--dataset-dir", tmp_path, "--seed", 2) as server:
        api = server.api
        cube, tray = api.scene()["objects"]["cube"], api.scene()["furniture"]["tray"]
        tcp = lambda: np.array(robot(server)["end_effector"]["position"])  # noqa: E731
        api.teleop_start(
            {"source": "vr", "record": {"repo_id": "demo", "cameras": ["front"], "width": 64, "height": 48}}
        )
        with browser_page(320, 240) as page:
            page.add_init_script(
                IWER.read_text()
                + ";(window.quest = new IWER.XRDevice(IWER.metaQuest3)).installRuntime({forceInstall: true})"
            )
            page.goto(server.expect(r"VR +(\S+)")[1])
            page.locator("#status", has_text="A records").wait_for()
            page.get_by_role("button", name="Enter VR").click()
            hand, held = lambda code: page.evaluate(f"quest.controllers.right.{code}"), np.zeros(3)

            def press(button, shown):
                hand(f"updateButtonValue('{button}', 1)")
                page.get_by_text(shown).wait_for()
                hand(f"updateButtonValue('{button}', 0)")

            def reach(point, above, yaw):
                """As an operator does: move, look, and correct."""
                hand(f"quaternion.set(0, {np.sin(yaw / 2)}, 0, {np.cos(yaw / 2)})")
                for _ in range(60):
                    if np.linalg.norm(gap := np.add(point, (0, 0, above)) - tcp()) < 0.003:
                        return
                    held[:] += gap
                    hand(f"position.set({-held[1]}, {held[2]}, {-held[0]})")
                    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
                    come_to_rest(server)
                pytest.fail(f"it stays {gap} away")

            hand("position.set(0, 0, 0)")
            hand("quaternion.set(0, 0, 0, 1)")
            press("a-button", "recording episode 0")
            hand("updateButtonValue('squeeze', 1)")
            wait_until(lambda: robot(server)["mode"] == "Move")
            yaw = np.remainder(cube["rpy"][2] + np.pi / 4, np.pi / 2) - np.pi / 4
            reach(cube["position"], 0.08, yaw)
            reach(cube["position"], 0.003, yaw)
            hand("updateButtonValue('trigger', 1)")
            wait_until(lambda: robot(server)["grasped"])
            reach(cube["position"], 0.08, yaw)
            reach(tray["position"], 0.1, yaw)
            reach(tray["position"], 0.032, yaw)
            hand("updateButtonValue('trigger', 0)")
            wait_until(lambda: api.task_status()["success"])
            press("b-button", "saved episode 0")
            assert page.evaluate("view.getContext('2d').getImageData(320, 200, 1, 1).data[3]") == 255

            wait_until(lambda: hand("position.y += 0.3") and tcp()[2] > 0.12)
            page.evaluate("quest.controllers.right.connected = false")
            come_to_rest(server)
            assert tcp()[2] < 0.8  # far short of where it was going
        assert api.record_status()["success"]

        api.teleop_stop()
        api.reset(2)
        api.teleop_start({"source": "replay", "dataset_path": str(tmp_path / "demo")})
        wait_until(lambda: api.teleop_status()["state"] == "finished", 120)
        wait_until(lambda: api.task_status()["success"])
        assert "reflex" not in server.log
