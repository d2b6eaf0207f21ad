"""tcpdump's captures of unmodified clients, against the server's own recording of the same session."""

import functools
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from browser import CHROMIUM, browser_page
from client_matrix import installed
from playwright.sync_api import expect
from support.netns import isolated
from support.process import ROOT, Process, script
from support.tcpdump import needs_tcpdump

from franka_sim.apps.recording.readers import open_run
from franka_sim.apps.recording.run import Wanted
from franka_sim.cli.main import main
from franka_sim.robot.fci.enums import RobotMode
from franka_sim.robot.fci.robot import COMMAND, STATE

pytestmark = [pytest.mark.slow, needs_tcpdump]

# Each session's robot, its client's requirement, its program, and the interface. All but `lo` are across a veth pair.
SESSIONS = {
    "franky-lo": ("fr3", "franky-control==2.0.0", "captured_franky.py", "lo"),
    "franky-veth": ("fr3", "franky-control==1.0.2", "captured_franky.py", "eth0"),
    "pylibfranka-lo": ("fr3", None, "captured_pylibfranka.py", "lo"),
    "pylibfranka-any": ("fr3", None, "captured_pylibfranka.py", "any"),
    "panda-lo": ("panda", "panda-python==1.1.1", "captured_panda.py", "lo"),
    "panda-veth": ("panda", "panda-python==1.1.1", "captured_panda.py", "eth0"),
    "mobile-veth": ("fr3v2", None, "captured_mobile.py", "eth0"),
}
SHORT = {  # only for their reflexes
    "async": ("fr3", None, "captured_async.py", "eth0"),
    "rules-8": ("fr3 --lockstep", None, "captured_rules.py 8", "any"),
    "rules-4": ("panda --lockstep", None, "captured_rules.py 4", "eth0"),
}


@pytest.fixture(scope="module")
def captured(tmp_path_factory):
    """Gives a session's capture and the recording that holds it. One server does all of a robot's sessions."""
    pytest.importorskip("pylibfranka")
    sessions = SESSIONS | SHORT
    pythons = {name: installed(each[1]) if each[1] else sys.executable for name, each in sessions.items()}

    @functools.cache
    def serve(robot):
        folder = tmp_path_factory.mktemp(robot.split()[0])
        own = [(name, each) for name, each in sessions.items() if each[0] == robot and pythons[name]]
        clients = [f"{name}={wire}={pythons[name]}={program}" for name, (_, _, program, wire) in own]
        command = isolated(
            sys.executable, Path(__file__).parent / "programs/capture_clients.py", folder, robot, *clients
        )
        subprocess.run(command, env=os.environ | {"PYTHONPATH": str(ROOT / "tests")}, check=True, timeout=170)
        return folder

    def captured(name):
        if not pythons[name]:
            pytest.skip(f"scripts/client_matrix.py has not installed {sessions[name][1]}")
        folder = serve(sessions[name][0])
        return folder / f"{name}.pcap", folder / "truth.mcap"

    return captured


def table(run, part, role=None):
    """Robot time and the values of all of a part's rows."""
    rows = [getattr(piece, part)[role] if role else getattr(piece, part) for piece in run.pieces()]
    ticks, values = (np.concatenate(each) for each in zip(*rows, strict=True))
    return ticks + round(run.timeline.robot_time(run.first)) - run.first, values


def beside(path, truth, **wanted):
    """The capture's run, and the same span of the recording."""
    run = open_run(path, Wanted(**wanted))
    start = open_run(truth, Wanted(last=10))
    offset = round(start.first - start.timeline.robot_time(start.first))
    first, last = (round(run.timeline.robot_time(at)) + offset for at in (run.first, run.last))
    return run, open_run(truth, Wanted(first - 1, last, **wanted))


def explained(path, capsys):
    capsys.readouterr()
    assert main(["explain", str(path)]) == 0
    return capsys.readouterr().out


@pytest.mark.parametrize("name", SESSIONS)
def test_a_capture_holds_what_the_server_recorded(captured, name):
    run, truth = beside(*captured(name))
    assert run.robots.keys() == truth.robots.keys()
    for role, robot in run.robots.items():
        assert robot.model == (None if role == "base" else SESSIONS[name][0])
        (times, states), (true_times, true_states) = (table(each, "states", role) for each in (run, truth))
        assert len(times) > 1500 and (states["robot_mode"] == RobotMode.Move).sum() > 900
        true_states = true_states[np.searchsorted(true_times, times)]
        for field in {*robot.state_fields} & {*STATE.names}:
            sent = true_states[field]
            sent = sent.astype("f4") if robot.protocol == 10 and sent.dtype == float else sent
            assert np.array_equal(states[field], sent), (role, field)
        (times, commands), (true_times, true_commands) = (table(each, "commands", role) for each in (run, truth))
        taken = np.searchsorted(commands["message_id"], true_commands["message_id"])
        for field in COMMAND.names:
            assert np.array_equal(commands[field][taken], true_commands[field]), (role, field)
        # The server does not wait for a motion's first answers. The wire cannot show which tick such a one has reached.
        races = 3 * sum(event["kind"] == "motion_started" for _, event in run.events)
        assert len(times) - len(taken) <= races and (times[taken] != true_times).sum() <= races

    def told(run, kind):
        events = (event for _, event in run.events if event["kind"] == kind)
        return [(each["role"], sorted(each["errors"]) or re.split(" after |;", each["message"])[0]) for each in events]

    for kind in ("command", "motion_started", "motion_ended", "reflex", "recovered"):
        assert told(run, kind) == told(truth, kind) != [], kind
    assert [event["time"] for _, event in run.reflexes] == [event["time"] for _, event in truth.reflexes]


@pytest.mark.parametrize("name", ["franky-veth", "pylibfranka-any", "panda-veth", "mobile-veth", *SHORT])
def test_a_capture_and_its_conversion_get_the_servers_own_explanation(captured, name, capsys, tmp_path):
    path, truth = captured(name)
    reflexes = beside(path, truth)[1].reflexes
    output = explained(path, capsys)
    assert len(reflexes) == (4 if "rules" in name else 1)
    for line in (line for _, reflex in reflexes for line in reflex["message"].splitlines()[1:]):
        # The wire cannot show which tick a first or an async command has reached, and lockstep shifts the states' time.
        line = re.sub(r" *command at [\d.]+ s", "", line)
        assert line.strip().startswith(("contact:", "note:")) or line in output, output
    assert main(["convert", str(path), "--out", str(tmp_path / "run.mcap")]) == 0
    assert explained(tmp_path / "run.mcap", capsys) == output


@pytest.mark.skipif(not shutil.which("editcap"), reason="needs Wireshark's editcap")
def test_wireshark_s_formats_give_the_same_explanation(captured, capsys, tmp_path):
    path = captured("rules-4")[0]
    expected = explained(path, capsys)
    for form in ("pcapng", "nsecpcap"):
        subprocess.run(["editcap", "-F", form, path, tmp_path / form], check=True)
        assert explained(tmp_path / form, capsys) == expected


@pytest.mark.parametrize("name", ["panda-veth", "mobile-veth"])
def test_the_inferred_rig_is_the_recorded_one_and_moves_as_it(captured, name):
    run, truth = beside(*captured(name), poses=True)
    assert run.world.joints == truth.world.joints and run.world.rig["rig"] == truth.world.rig["rig"]
    (_, poses), (_, true_poses) = (table(each, "poses") for each in (run, truth))
    ends = np.cumsum([*run.world.joints.values()])[:-1]
    shown, true = (np.split(each["positions"][-1], ends) for each in (poses, true_poses))
    for joint, own, other in zip(run.world.joints, shown, true, strict=True):
        if re.search(r"joint\d|chassis", joint) and "right_fr3v2_finger" not in joint:
            assert own == pytest.approx(other, abs=0.01), joint
    assert np.ptp(poses["positions"], axis=0).max() > 0.1


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_a_replay_of_a_capture_shows_its_rig_and_explains_its_reflex(captured):
    command = [script("franka-sim"), "replay", captured("mobile-veth")[0], "--web-port", "18083"]
    with Process(command) as replay, browser_page(1000, 700) as page:
        page.goto(replay.expect(r"ready: (\S+)")[1])
        expect(page).to_have_title("mobile-duo · franka-rig-sim", timeout=60_000)
        page.get_by_role("button", name="Next reflex").click()
        expect(page.locator(".reflex-card")).to_contain_text("a step of 2.5 m/s in one cycle", timeout=60_000)
        expect(page.locator(".robot")).to_have_count(3)
