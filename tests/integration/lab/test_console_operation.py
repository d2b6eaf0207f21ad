"""The console on a phone and on a slow host, with no 3D view. Its tests share one server and one browser.

A button that a test presses twice is clicked, because two quick taps count as one double tap.
"""

import contextlib
import re

import psutil
import pytest
from browser import CHROMIUM, browser_page
from playwright.sync_api import expect
from support.console import button, card, frozen, other_visitor, visit
from support.process import Process, Server, needs_gl, script, wait_until

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")]
FINGER = 44  # px


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("console")


@pytest.fixture(scope="module")
def server(folder):
    with Server("--mobile-duo", "--hands", "--web", "--lockstep", "--dataset-dir", folder) as server:
        yield server


@pytest.fixture(scope="module")
def phone():
    with browser_page(360, 740, has_touch=True, is_mobile=True) as page:
        page.route("**/scene/", lambda route: route.fulfill(body=""))
        page.route("**/camera/*", lambda route: route.fulfill(status=404, body="not in this test"))
        yield page


@pytest.fixture
def page(phone, server):
    server.api.resume()
    server.api.reset()
    yield visit(phone, server)
    phone.goto("about:blank")


def expect_grey(page, name, why):
    expect(button(page, name)).to_have_attribute("title", re.compile(why))
    expect(button(page, name)).to_be_disabled()
    button(page, name).dispatch_event("click")
    expect(page.get_by_role("status")).to_contain_text(why)


def expect_targets_for_a_finger(page):
    boxes = page.locator("aside :is(button, select, label, summary, a, [type=range]):not(#marks *):visible")
    sizes = boxes.evaluate_all("all => all.map(each => [each.outerHTML, each.getBoundingClientRect()])")
    assert len(sizes) > 5 and not [name for name, box in sizes if min(box["width"], box["height"]) < FINGER]
    fits = "all => all.every(each => each.scrollWidth <= each.clientWidth)"
    assert page.locator("html, aside, .buttons button").evaluate_all(fits)


@contextlib.contextmanager
def held_up(*processes):
    """As a host that has no core for them."""
    for process in processes:
        process.suspend()
    try:
        yield
    finally:
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.resume()


def test_a_finger_works_the_grippers_the_base_and_the_lift(page, server):
    with held_up(server.child("services.host")):
        button(page, "Start teleoperation").tap()
        expect(page.locator("#teleop")).to_contain_text(re.compile(r"Starting teleoperation… \d+ s"))
        expect(page.locator("#teleop progress")).to_be_visible()
        for name in ("Start teleoperation", "Stop teleoperation"):
            expect_grey(page, name, "Starting teleoperation")
    expect(page.locator("#teleop")).to_contain_text("Handles and keys, leading")

    touch = page.context.new_cdp_session(page)
    for name, done in (
        ("back", lambda state: state["robots"]["base"]["base"]["position"][0] < -0.02),
        ("lift up", lambda state: state["spine"]["position"] > 0.02),
    ):
        box = button(page, name).bounding_box()
        point = {"x": box["x"] + 20, "y": box["y"] + 20}
        touch.send("Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": [point]})
        wait_until(lambda: done(server.api.state()))  # noqa: B023
        touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    button(page, "left: grip or let go").tap()
    expect(card(page, "left")).to_contain_text("gripper 0 mm, closed on nothing")
    expect(card(page, "right")).to_contain_text("gripper 80 mm, empty")
    expect_targets_for_a_finger(page)

    server.api.user_stop("left")
    expect(page.locator("#teleop")).to_contain_text("left cannot move in the mode UserStopped")
    server.api.user_stop("left", False)
    server.api.pause()
    expect(page.locator("#teleop")).to_contain_text("time is paused")


@needs_gl
def test_an_episode_shows_its_progress_and_nothing_else_is_offered_meanwhile(page, server, folder):
    for dataset, task, refusal in (("", "wave", "Dataset: "), ("a b", "wave", "Dataset: "), ("repo_id", "", "Task: ")):
        page.get_by_label("Dataset").fill(dataset)
        page.get_by_label("Task").fill(task)
        button(page, "Record").click()
        expect(page.get_by_role("status")).to_have_text(re.compile(f"^{refusal}"))
    page.get_by_label("Task").fill("wave")
    with held_up(*server.children("server.worker")):
        button(page, "Record").click()
        expect(page.locator("#episode")).to_contain_text(re.compile(r"Preparing the dataset.* \d+ s"))
        expect_grey(page, "Record", "Preparing the dataset")
    expect(page.locator("#episode")).to_contain_text("Episode 0 of repo_id: recording")

    with held_up(*server.children("server.worker")):
        server.api.step(100)
        expect(page.locator("#episode")).to_contain_text(re.compile(r"recording, [1-9]"))
        page.evaluate("for (const name of ['save', 'discard']) document.querySelector(`[data-do=${name}]`).click()")
        expect(page.locator("#episode")).to_contain_text(re.compile(r"Saving the episode… \d+ s, \d+ of \d+ frames"))
        for name in ("Record", "Save", "Discard"):
            expect_grey(page, name, "Saving the episode")
        status = server.api.record_status()
        assert status["saving"] and not status["recording"]
    expect(page.locator("#episode")).to_contain_text(f"saved in {folder}")


@needs_gl
def test_a_slow_camera_says_so_for_longer_than_a_request_may_last(page, server):
    page.get_by_label("Camera").select_option("none")
    page.route("**/camera/*", lambda route: route.continue_(), times=1000)
    with held_up(server.child("services.host")):
        page.get_by_label("Camera").select_option("head")
        expect(page.locator("#camera")).to_contain_text(re.compile(r"Starting the camera head… 1[1-9] s"))
        expect(page.locator("#episode")).to_contain_text("Waiting for the server")
    expect(page.locator("#camera img")).to_be_visible()
    with held_up(server.child("services.host")):
        expect(page.locator("#camera")).to_contain_text(re.compile(r"head, \d+ s old"))
    page.get_by_label("Camera").select_option("none")
    expect(page.locator("#camera")).to_be_hidden()


def test_recover_says_what_is_in_its_way(page, server):
    api = server.api
    for role in ("left", "right"):
        api.reflex(role, "joint_reflex")
    api.step(1000)
    api.pause()
    expect_grey(page, "Recover", "Resume first")
    api.resume()
    api.user_stop("left")
    button(page, "Recover").click()
    expect(page.get_by_role("status")).to_have_text("left cannot recover now. Release the stop first.")
    expect(card(page, "right")).to_contain_text("Idle")
    expect_grey(page, "Recover", "Release the stop first")
    api.user_stop("left", False)
    button(page, "Recover").click()
    expect(card(page, "left")).to_contain_text("Idle")


def test_a_safety_stop_shows_its_cause_until_recover_ends_it(page, server):
    present = page.locator(".reflex-card:not(.past)")
    server.api.emergency_stop("left")
    server.api.step(1000)
    expect(present.first).to_contain_text(re.compile("safety stop.*emergency stop.*with Recover"))
    expect(card(page, "left")).to_contain_text("Other")
    button(page, "Recover").click()
    expect(page.get_by_role("status")).to_contain_text("emergency stop")
    server.api.emergency_stop("left", False)
    button(page, "Recover").click()
    expect(present).to_have_count(0)
    expect(card(page, "left")).to_contain_text("Idle")


def test_a_slow_browser_skips_to_the_newest_view_and_an_old_one_fades(page, server):
    page.evaluate("""() => {
        window.shown = [];
        const clock = document.querySelector("#clock");
        new MutationObserver(() => shown.push(clock.textContent)).observe(clock, { childList: true });
    }""")
    with frozen(page), other_visitor(server) as ask:
        times = []
        for _ in range(8):
            times.append(f"{server.api.step(100)['time']:.3f} s")
            wait_until(lambda: ask()["clock"].startswith(times[-1]))
    expect(page.locator("#clock")).to_contain_text(times[-1])
    assert len({clock.partition(",")[0] for clock in page.evaluate("shown")} & set(times[:-1])) <= 1

    with held_up(server.child("observer")):
        server.api.user_stop("left")
        expect(page.locator("#old")).to_have_css("opacity", "1")
        expect(page.locator("#robots")).to_have_css("opacity", "0.5")
    expect(page.locator("#old")).to_have_css("opacity", "0")
    expect(card(page, "left")).to_contain_text("UserStopped")
    server.api.user_stop("left", False)


def test_a_replay_shows_its_file_its_length_and_its_seeds_and_the_console_links_to_desk(phone, folder):
    recording = folder / "run.mcap"
    flags = ("--web", "--lockstep", "--desk", "--desk-port", 8443, "--cold-start", "--record", recording)
    with Server(*flags) as server:
        page = visit(phone, server)
        expect(page.locator("#desks")).to_contain_text("arm: the brakes are locked")
        address = f"https://{server.hosts['arm']}:8443/"
        expect(page.get_by_role("link", name="on Desk's page")).to_have_attribute("href", address)
        expect_targets_for_a_finger(page)
        for seed in (41, 42):
            server.api.step(1000)
            server.api.reset(seed=seed)
        server.api.emergency_stop("arm")
        server.api.step(500)
        expect(page.locator("#desks")).to_contain_text("arm: a safety stop holds it")
        expect_grey(page, "Recover", "needs Desk")
    expect(page.get_by_role("alert")).to_contain_text("The server has stopped")
    expect(page.locator("header")).to_have_css("opacity", "1")

    with Process([script("franka-sim"), "replay", recording, "--web-port", "18084"]) as replay:
        visit(page, replay)
        expect(page.locator("#rows")).to_contain_text(re.compile(rf"file{recording}length2\.\d+ s"))
        expect(page.locator("#events button")).to_contain_text(["seed 41", "seed 42", "arm safety stop"])
        page.locator("#events button").last.tap()
        expect(page.locator(".reflex-card:not(.past)")).to_contain_text("emergency stop")
        page.locator("#events button").first.tap()
        expect(page.locator("#rows")).to_contain_text("last resetseed 41")
        expect(page.get_by_label("Position")).to_have_attribute(
            "aria-valuetext", re.compile(r"^1(\.\d+)? of 2\.\d+ seconds$")
        )
        expect_targets_for_a_finger(page)
        page.goto("about:blank")
