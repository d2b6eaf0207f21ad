"""Desk's page in Chromium, beside real clients."""

import contextlib
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
import requests
from browser import CHROMIUM, browser_page
from playwright.sync_api import expect
from support.process import ROOT, Process, Server
from support.rigs import scene_file

from franka_sim.client import SimError

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")]
expect.set_options(timeout=60_000)
DESK = ("--desk", "--desk-port", 8443)


@contextlib.contextmanager
def desk_page(server, width=900, height=900):
    """The page at the address that the server has printed. It must raise no error, and ask no other host."""
    with browser_page(width, height) as page:
        errors, asked = [], set()
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: asked.add(request.url.split("/")[2]))
        page.goto(server.expect(r"desk +(https://\S+)")[1])
        yield page
        assert not errors and asked <= {f"{host}:8443" for host in server.hosts.values()}


def log_in(page, user="admin", password="admin"):
    page.get_by_label("User").fill(user)
    page.get_by_label("Password").fill(password)
    page.keyboard.press("Enter")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def press(page, *names):
    for name in names:
        button(page, name).click()


def shows(page, section, text):
    expect(page.locator(f"#{section}")).to_contain_text(text)


def follow_the_advice(page, *causes):
    """Presses the button that the page marks as the next, for each cause in turn."""
    for cause in causes:
        shows(page, "summary", cause)
        page.locator("button.next").click()


def move_arm(server):
    pytest.importorskip("pylibfranka")
    command = [sys.executable, ROOT / "examples" / "move_arm.py", server.hosts["arm"]]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    return done.stdout + done.stderr


def post(server, path, login=("admin", "admin"), **body):
    with requests.Session() as session:
        session.trust_env = False
        url, cert = f"https://{server.hosts['arm']}:8443{path}", server.expect(r"certificate +(\S+)")[1]
        session.post(url, json=body, auth=login, verify=cert, timeout=60).raise_for_status()


def test_from_a_cold_start_the_printed_lines_and_a_keyboard_lead_to_where_the_example_runs():
    with Server(*DESK, "--cold-start", "--lockstep") as server, desk_page(server) as page:
        address, *login = server.expect(r"open (\S+) in a browser.* log in as (\w+), password (\w+)").groups()
        assert "Connection to FCI refused" in move_arm(server)
        page.goto(f"{address}/desk/")
        shows(page, "mark", "No real robot")
        log_in(page, login[0], "wrong")
        shows(page, "login", "The user or the password is wrong.")
        log_in(page, *login)
        shows(page, "brakes", "Take control first.")
        expect(button(page, "Unlock")).to_be_disabled()
        for name in ("Take control", "Unlock", "Activate FCI"):
            shows(page, "summary", f"Next: {name}.")
            for _ in range(10):
                if page.evaluate("document.activeElement.textContent") != name:
                    page.keyboard.press("Tab")
            page.keyboard.press("Enter")
        shows(page, "summary", f"python examples/move_arm.py {server.hosts['arm']}")
        page.reload()
        shows(page, "control", "This page has it. FCI ends when control passes on.")
        assert "done;" in move_arm(server)

        press(page, "Deactivate FCI", "Programming")
        shows(page, "fci", "Change to Execution first.")
        assert server.api.state()["robots"]["arm"]["mode"] == "UserStopped"
        press(page, "Execution", "Lock")
        shows(page, "brakes", "Locked.")
        press(page, "Release control", "Log out")
        expect(button(page, "Log in")).to_be_visible()


@pytest.fixture(scope="module")
def server():
    with Server(*DESK, "--lockstep") as server:
        yield server


def test_the_page_and_a_script_contend_for_control(server):
    if not find_spec("franky"):
        pytest.skip("needs franky")
    script = [sys.executable, Path(__file__).with_name("programs") / "hold_control.py", f"{server.hosts['arm']}:8443"]
    with desk_page(server) as page:
        log_in(page)
        press(page, "Take control")
        shows(page, "control", "This page has it.")
        with Process(script, stdin=subprocess.PIPE) as franky:
            shows(page, "control", "“admin” has asked for it")
            press(page, "Release control")
            franky.expect("has control")
            press(page, "Take control", "Withdraw the request", "Take control")
            shows(page, "control", "“admin” has it. This page has asked for it")
            franky.process.communicate()
        shows(page, "control", "This page has it.")

        post(server, "/admin/api/control-token/request?force", requestedBy="<img src=x>")
        press(page, "Press the robot's circle button")
        shows(page, "control", "“<img src=x>” has it.")
        assert not page.locator("img").count()
        shows(page, "brakes", "Take control first.")
        press(page, "Take by force")
        shows(page, "control", re.compile(r"if the circle button is pressed within \d+ s"))
        page.reload()
        press(page, "Press the robot's circle button", "Release control")
        shows(page, "control", "Nobody has it.")


def test_the_end_effector_is_set_and_bad_figures_are_refused_in_the_forms_words(server):
    pylibfranka = pytest.importorskip("pylibfranka")

    def configured():
        state = pylibfranka.Robot(server.hosts["arm"], pylibfranka.RealtimeConfig.kIgnore).read_once()
        return [state.m_ee, *state.F_x_Cee, *state.I_ee, *state.F_T_NE]

    at_first = configured()
    with desk_page(server) as page:
        log_in(page)
        press(page, "Take control")
        page.get_by_text("Change the end effector").click()
        for name, bad, good, words in (
            ("mass", "730", "1.25", "Mass must be a number from 0 to 3."),
            ("centerOfMass.z", "", "0.05", "Centre of mass (z) must be a number from -0.3 to 0.3."),
            ("inertia.x11", "-0.1", "0.002", "No body has this inertia"),
        ):
            page.locator(f"[name='{name}']").fill(bad)
            press(page, "Apply")
            shows(page, "tool", words)
            page.locator(f"[name='{name}']").fill(good)
        page.keyboard.press("Enter")
        shows(page, "tool", "Another tool, 1.25 kg.")
        assert configured()[:5] == pytest.approx([1.25, -0.01, 0, 0.05, 0.002])
        for preset, words, figures in (
            ("hand", "Franka Hand, 0.73 kg.", at_first),
            ("none", "None, 0 kg.", [0] * 13 + [float(n % 5 == 0) for n in range(16)]),
            ("simulated", "Franka Hand, 0.73 kg.", at_first),
        ):
            page.get_by_label("Fill in").select_option(preset)
            press(page, "Apply")
            shows(page, "tool", words)
            assert configured() == pytest.approx(figures, abs=1e-6)
        press(page, "Release control")
        shows(page, "control", "Nobody has it.")


def test_a_slow_request_a_pause_an_outage_and_a_restart_are_all_told(server):
    with desk_page(server) as page:
        log_in(page)
        held = []
        page.route("**/control-token/request", lambda route: held.append(route))
        press(page, "Take control")
        shows(page, "control", "Asking…")
        expect(button(page, "Take control")).to_be_disabled()
        while not held:
            page.wait_for_timeout(10)
        held[0].continue_()
        shows(page, "control", "This page has it.")

        server.api.pause()
        shows(page, "summary", "the simulation is paused")
        button(page, "Run the self-test").click(force=True)
        expect(page.locator("#test .said")).to_have_text("The simulation is paused.")
        server.api.resume()
        expect(page.locator("#test .said")).to_be_empty()

        page.context.set_offline(True)
        shows(page, "outage", "cannot be reached")
        expect(button(page, "Lock")).to_be_disabled()
        server.child("services.host").kill()  # its successor knows no login and no token
        page.context.set_offline(False)
        shows(page, "login", "Log in again.")
        log_in(page)
        shows(page, "control", "This page has lost control.")
        expect(page.locator("#outage")).to_be_hidden()


def test_a_safety_stop_shows_its_cause_and_the_page_leads_through_its_recovery(tmp_path):
    rules = 'safety.rules.roof = { robot = "arm", keep_inside = { size = [2, 2, 0.72], position = [0, 0, 0.36] } }'
    with Server(*DESK, "--scene", scene_file(tmp_path, rules), "--lockstep") as server, desk_page(server) as page:
        log_in(page)
        assert "safety function" in move_arm(server)
        shows(page, "safety", re.compile(r"roof.* \d+(\.\d+)? mm"))
        follow_the_advice(page, "Next: Take control")
        shows(page, "brakes", "Confirm the safety stop first.")
        expect(button(page, "Confirm")).to_be_disabled()
        press(page, "Open the brakes for guiding", "Lock")  # a change of mind must not be a dead end
        follow_the_advice(page, "Next: Open the brakes", "Next: Guide it back", "Next: Confirm")
        shows(page, "summary", "Ready")
        expect(page.locator("#safety")).to_be_hidden()
        assert server.api.state()["robots"]["arm"]["mode"] == "Idle"

        server.api.safe_input("arm", "x32")
        follow_the_advice(page, "a safe input is open (X3.2)", "Next: Confirm")
        shows(page, "summary", "Ready")

        press(page, "Press the emergency stop")
        shows(page, "brakes", "Release the emergency stop first.")
        follow_the_advice(page, "the emergency stop is pressed", "Next: Unlock", "the gripper has no power")
        shows(page, "summary", "Ready")


def test_a_panda_has_the_same_page_over_its_own_routes():
    flags = ("--robot", "panda", "--cold-start", "--lockstep", "--desk-login", "lab:pä:ss")
    with Server(*DESK, *flags) as server, desk_page(server) as page:
        assert "pä:ss" not in server.log
        log_in(page, "lab", "pä:ss")
        follow_the_advice(page, "Next: Take control", "Next: Unlock", "Next: Activate FCI")
        shows(page, "summary", "Ready")
        page.get_by_text("Change the end effector").click()
        page.locator("[name=mass]").fill("1")
        press(page, "Apply")
        shows(page, "tool", "Another tool, 1 kg.")
        post(server, "/sim/desk", ("lab", "pä:ss".encode()), safety_error=True, self_test_remaining=0)
        follow_the_advice(page, "the self-test is overdue", "Next: Confirm", "Next: Unlock")
        press(page, "Press the emergency stop")
        follow_the_advice(page, "the emergency stop is pressed", "Next: Unlock", "the gripper has no power")
        shows(page, "summary", "Ready")
        assert server.api.state()["robots"]["arm"]["mode"] == "Idle"


def test_on_a_phone_the_bases_desk_powers_the_spine_and_leads_to_the_arms():
    with Server(*DESK, "--mobile-duo", "--cold-start", "--lockstep") as server, desk_page(server, 320, 640) as page:
        page.get_by_role("link", name="Desk of left").click()
        expect(page.get_by_role("heading", level=1)).to_have_text("Desk of left (arm)")
        log_in(page)
        page.get_by_text("Change the end effector").click()
        sizes = "all => all.map(each => each.getBoundingClientRect().height).filter(Boolean)"
        assert min(page.locator("button, a, input, select, summary").evaluate_all(sizes)) >= 44
        assert page.evaluate("document.documentElement.scrollWidth") <= 320
        page.get_by_role("link", name="Desk of base").click()
        expect(page.get_by_role("heading", level=1)).to_have_text("Desk of base (mobile base)")
        log_in(page)
        follow_the_advice(page, "Next: Take control", "Next: Unlock", "Next: Activate FCI")
        shows(page, "summary", "the spine has no power")
        expect(page.locator("#tool")).to_be_hidden()
        with pytest.raises(SimError, match="power"):
            server.api.advance(1, lift=0.1)
        press(page, "Power on")
        shows(page, "summary", "Ready")
        server.api.advance(1, lift=0.1)
