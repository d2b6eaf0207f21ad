"""The centre of mass over the support polygon, and incidents, in Chromium: live and in a replay."""

import io
import re

import numpy as np
import pytest
from browser import CHROMIUM, browser_page
from PIL import Image
from playwright.sync_api import expect
from support.process import Process, Server, script, wait_until

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")]
expect.set_options(timeout=60_000)


def green(page):
    """The pixels of the support's marks."""
    picture = page.screenshot(clip=page.locator("#scene").bounding_box())
    red, green, blue = np.array(Image.open(io.BytesIO(picture)).convert("RGB"), int).T
    return int(((green > red + 50) & (green > blue + 40)).sum())


def show_support(page, process):
    page.goto(process.expect(r"(?:viewer|ready:) +(http\S+)")[1])
    page.get_by_label("Centre of mass").click()
    expect(page.locator("#rows")).to_contain_text(re.compile(r"above the wheels, \d+ mm \w+ the support polygon"))


def test_a_tip_is_shown_live_and_in_a_replay(tmp_path):
    recording = tmp_path / "run.mcap"
    with browser_page(880, 440) as page:
        cards = page.locator(".incident-card")
        with Server("--mobile-duo", "--web", "--lockstep", "--record", recording) as server:
            server.api.step(300)
            show_support(page, server)
            page.get_by_label("Camera").select_option("none")
            expect(page.locator(".robot").first).to_contain_text(re.compile(r"tipping\d+%"))
            wait_until(lambda: green(page) > 60, 60)
            server.api.push("left", (400, 180, 110), duration=1.5)  # ahead, in the frame of its tilted mount
            server.api.step(1500)
            expect(cards).to_contain_text(["wheel_lifted", "tipped"])
            expect(page.locator("#rows")).to_contain_text("outside the support polygon")
            wait_until(lambda: green(page) < 10, 60)
            server.api.reset()
            expect(cards).to_have_count(0)
            server.api.step(300)

        with Process([script("franka-sim"), "replay", recording, "--web-port", "18082"]) as replay:
            show_support(page, replay)
            expect(page.locator("#marks .incident")).to_have_count(2)
            page.locator("#marks .incident").first.dispatch_event("click")
            expect(cards).to_contain_text(["wheel_lifted"])
            expect(cards).to_have_count(1)
            wait_until(lambda: green(page) > 60, 60)
            page.get_by_role("button", name="Next reflex or incident").click()
            expect(cards).to_have_count(2)
