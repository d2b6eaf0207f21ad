"""The viewer's console in Chromium, as an operator uses it."""

import io
import re

import numpy as np
import pytest
from browser import CHROMIUM, browser_page
from PIL import Image
from playwright.sync_api import expect
from support.console import button, card, visit
from support.process import SERVER, Process, Server, free_block, needs_gl, script, wait_until

from franka_sim.client import SimClient

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")]


def picture(page):
    shot = page.locator("#scene").screenshot(style="#old, #hint { visibility: hidden }")
    return np.array(Image.open(io.BytesIO(shot)).convert("RGB"), int)


def marked(page):
    """The pixels of reflex marks."""
    red, green, blue = picture(page).transpose(2, 0, 1)
    return int(((red > green + 40) & (red > blue + 40)).sum())


def step_in_torque(franka, robot):
    with pytest.raises(franka.ControlException):
        control = robot.start_torque_control()
        for cycle in range(400):
            control.readOnce()
            control.writeOnce(franka.Torques([0, 0, 0, 0, 2.0 * (cycle > 300), 0, 0]))


@needs_gl
def test_it_shows_the_rig_and_records_an_episode_behind_a_token(tmp_path):
    flags = ("--scene", "fetch", "--web", "--desk", "--desk-port", 8443, "--cold-start", "--api-token", "key")
    flags += ("--lockstep",)
    with Server(*flags, "--seed", 7, "--dataset-dir", tmp_path) as server, browser_page(1000, 700) as page:
        api = SimClient(server.api.url, "key")
        visit(page, server)
        expect(page).to_have_title("fetch · franka-rig-sim")
        page.get_by_label("Camera").select_option("head")
        expect(page.locator("#camera figcaption")).to_have_text("head")
        wait_until(lambda: page.locator("#camera img").evaluate("image => image.naturalWidth") == 640)
        page.get_by_label("Camera").select_option("none")

        api.payload("left", 0.5)
        api.packets("right", drop=0.25)
        api.spine_fault()
        expect(card(page, "left")).to_contain_text(
            re.compile("brakes locked.*gripper 80 mm.*undeclared load of 0.5 kg")
        )
        expect(card(page, "right")).to_contain_text(re.compile("FCI was deactivated.*25% of commands lost"))
        expect(page.locator("#rows")).to_contain_text(re.compile(r"seed7.*lift\d+ mm, Fault"))

        button(page, "Save").click(force=True)
        expect(page.get_by_role("status")).to_have_text("No episode is open.")
        page.get_by_label("Dataset").fill("../<b>out")
        button(page, "Record").click()
        expect(page.get_by_role("status")).to_contain_text("Dataset: it must be NAME")
        page.get_by_label("Dataset").fill("lab/demo")
        button(page, "Record").click()
        page.get_by_text("0 of lab/demo: recording").wait_for()
        api.step(100)
        page.get_by_text(re.compile(r"0 of lab/demo: recording, [1-9]")).wait_for()
        button(page, "Save").click()
        page.get_by_text(f"saved in {tmp_path}").wait_for()


def test_every_reflex_is_shown_also_after_a_snapshot_and_in_a_replay_on_one_clock(tmp_path, franka, connect):
    recording = tmp_path / "run.mcap"
    with browser_page(1000, 700) as page:
        present, past = page.locator(".reflex-card:not(.past)"), page.locator(".reflex-card.past")
        with Server("--duo", "--web", "--lockstep", "--no-gripper", "--record", recording) as server:
            api, other = server.api, page.context.browser.new_page(viewport={"width": 300, "height": 400})
            api.step(2000)
            api.reset()
            visit(page, server)
            visit(other, server)
            page.get_by_label("Camera").select_option("none")
            step_in_torque(franka, connect(server.hosts["left"]))
            (reflex,) = (event for event in api.events()["events"] if event["kind"] == "reflex")
            title = f"left at {reflex['time']:.3f} s: controller_torque_discontinuity"
            expect(present).to_contain_text(title)
            expect(card(page, "left")).to_contain_text("torque_rate, joint 5200%")
            for each in (page, other):
                expect(each.locator("#charts")).to_contain_text("Measured velocity, in rad/s")
                assert [each.locator(name).input_value() for name in ("#role", "#joint")] == ["left", "5"]
            other.locator("#joint").select_option("all")
            expect(other.locator("#charts")).to_contain_text("% of the top speed")
            expect(page.locator("#charts .legend").nth(1)).to_have_text("joint 5commandedlimit")
            other.close()

            wait_until(lambda: marked(page) > 200, 60)
            api.reflex("right", "joint_reflex")
            api.step(1000)
            expect(present).to_have_count(2)
            api.save_snapshot()
            button(page, "Recover").click()
            expect(past).to_have_count(2)
            wait_until(lambda: marked(page) < 50, 60)
            api.step(500)
            api.reset()
            expect(past).to_have_count(0)
            api.step(500)
            api.restore_snapshot()
            expect(present).to_have_count(2)
            expect(present.first).to_contain_text("the commanded torque rate of joint 5")
            wait_until(lambda: marked(page) > 200, 60)
            api.step(500)

        with Process([script("franka-sim"), "replay", recording, "--web-port", "18081"]) as replay:
            visit(page, replay)
            assert (page.locator("#marks .reset").count(), page.locator("#marks .reflex").count()) == (3, 2)
            page.get_by_label(f"left reflex at {reflex['time']:.3f} s").dispatch_event("click")
            expect(page.locator("#clock")).to_have_text(f"{reflex['time']:.3f} s (after reset 1)")
            expect(present).to_contain_text(title)
            page.locator("#marks .reset").last.click()
            expect(present).to_have_count(2)
            page.get_by_label("Speed").select_option("0.1")
            button(page, "Play").click()
            for position, shown in ((100, r"^0\.\d+ s$"), (2010, r"after reset 1"), (1000, r"^1\.\d+ s$")):
                page.get_by_label("Position").fill(str(position))
                expect(page.locator("#clock")).to_have_text(re.compile(shown))


def test_a_double_click_keeps_the_stop_keys_leave_the_camera_and_buttons_say_why():
    with Server("--web", "--no-api") as server, browser_page(390, 800) as page:
        visit(page, server)
        button(page, "User stop").dblclick(delay=300)
        expect(card(page, "arm")).to_contain_text("UserStopped")
        for name, why in (("Recover", "Release the stop first"), ("Start teleoperation", "needs the control API")):
            button(page, name).click(force=True)
            expect(page.get_by_role("status")).to_contain_text(why)
        expect(card(page, "arm")).to_contain_text("UserStopped")
        expect(page.locator("#camera")).to_contain_text("needs the control API")

        box = page.locator("#scene").bounding_box()
        assert box["width"] == 390 and box["height"] > 300 and page.evaluate("document.body.scrollWidth") == 390
        wait_until(lambda: (picture(page)[120:300].max(axis=2) < 70).sum() > 20, 60)  # the arm's dark rings
        page.mouse.click(350, 40)
        page.wait_for_timeout(2000)
        before = picture(page)
        page.keyboard.press("q", delay=1000)
        assert np.abs(picture(page) - before).mean() < 0.5


def test_it_says_that_the_server_has_stopped_and_comes_back_without_focus():
    command = [*SERVER, "--web", "--no-api", "--address-block", free_block()]
    with browser_page(700, 700) as page:
        page.add_init_script("Document.prototype.hasFocus = () => false")
        with Process(command) as server:
            visit(page, server)
        expect(page.get_by_role("alert")).to_contain_text("The server has stopped")
        with page.expect_websocket(lambda socket: "/scene" in socket.url), Process([*command, "--duo"]) as server:
            expect(page.locator(".robot")).to_have_count(2)
            expect(page.get_by_role("alert")).to_be_hidden()
            page.wait_for_timeout(2000)
