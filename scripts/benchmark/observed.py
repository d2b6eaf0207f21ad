"""Measures the mobile rig in the `fetch` scene while it is watched and recorded.

All three robots are driven, and the head camera streams at 640 by 480 through EGL without a GPU. The viewer is open in
Chromium on the same cores, at low priority. A rate above 1 is the clock catching up.
"""

import contextlib
import http.client
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
from servers import BLOCK, HERE, HOSTS, OURS, run_from_command_line, running, spread, start_clients

from franka_sim.client import SimClient
from franka_sim.health_check import check_server

API = f"{BLOCK}.1:8337"
CASES = {
    "one camera streaming": [],
    "the same, with the viewer open and a recording": ["--web", "--record", "run.mcap"],
}
_WATCH = f"""from browser import browser_page
with browser_page(1280, 800) as page:
    page.goto("http://{BLOCK}.1:8080")
    page.get_by_text("real time").wait_for()
    page.wait_for_timeout(5000)
    input("open\\n")"""


def frames_per_second(seconds: float) -> float:
    with contextlib.closing(http.client.HTTPConnection(API)) as connection:
        connection.request("GET", "/cameras/head/stream")
        stream = connection.getresponse()
        arrivals = list[float]()
        while not arrivals or arrivals[-1] < arrivals[0] + seconds:
            stream.readline()
            stream.read(int(http.client.parse_headers(stream)["Content-Length"]) + 2)
            arrivals.append(time.monotonic())
    return (len(arrivals) - 1) / (arrivals[-1] - arrivals[0])


def measure(flags: list[str], seconds: float) -> tuple[float, float, int]:
    """The worst client's rate, the stream's frames a second, and the dropped samples."""
    with running([*OURS, "--scene", "fetch", *flags]), contextlib.ExitStack() as stack:
        check_server(HOSTS["right"], timeout=60)
        SimClient(API).frame("head")
        if "--web" in flags:
            # At the lowest priority, because here it draws on the processor what a GPU would.
            watch = ["chrt", "--idle", "0", sys.executable, "-c", _WATCH]
            browser = stack.enter_context(
                subprocess.Popen(watch, cwd=HERE.parent, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            )
            assert browser.stdout and browser.stdout.readline() == b"open\n"
            for process in psutil.Process(browser.pid).children(recursive=True):
                with contextlib.suppress(OSError):  # Linux first shares time between sessions, and it has its own
                    if os.getsid(process.pid) != os.getsid(0):
                        Path(f"/proc/{process.pid}/autogroup").write_text("19")
            stack.callback(browser.communicate, b"\n")
        outputs = start_clients(stack, "base", seconds)
        time.sleep(1)
        fps = frames_per_second(seconds)
        rate = min(json.loads(output.readline() or '{"rate": 0}')["rate"] for output in outputs)  # 0 after a reflex
        recording = SimClient(API).health()["recording"]
        return rate, fps, recording["dropped"] if recording else 0


def report(seconds: float, rounds: int) -> None:
    print("| the `fetch` scene, three clients | rate | frames a second | dropped samples |\n|---|---|---|---|")
    for name, flags in CASES.items():
        rates, fps, dropped = zip(*(measure(flags, seconds) for _ in range(rounds)), strict=True)
        print(f"| {name} | {spread(rates, 4)} | {spread(fps, 1)} | {sum(dropped) if flags else ''} |")


if __name__ == "__main__":
    run_from_command_line(report, seconds=10)
