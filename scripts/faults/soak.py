"""Runs the mobile rig with three clients, the spine and a recording; then the same beside CPU hogs."""

import argparse
import contextlib
import itertools
import os
import subprocess
import sys
import tempfile
import threading
import time

import requests
import urllib3
from harness import Mover, check, check_undisturbed, footprint, serving, verdict

MOTION = 20.0  # s


def ride_the_lift(address: str, stop: threading.Event, answers: list[object]) -> None:
    urllib3.disable_warnings()
    for height in itertools.cycle((300, 0)):
        with requests.Session() as http:
            http.verify = http.trust_env = False
            http.post(f"https://{address}/spine/api/spine:switch-on", timeout=60)
            move = {"position": height, "velocity": 100, "acceleration": 200, "deceleration": 200}
            answers.append(http.post(f"https://{address}/spine/api/motion-mm:start", json=move, timeout=60).text)
        if stop.is_set():
            return


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20, help="the recording takes 130 MB for each")
    parser.add_argument("--hog-minutes", type=float, default=5)
    parser.add_argument("--hogs", type=int, default=4 * (os.cpu_count() or 1))
    args = parser.parse_args()
    stop, lifts = threading.Event(), list[object]()
    with (
        tempfile.TemporaryDirectory() as folder,
        serving("--mobile-duo", "--hands", "--spine", "--record", f"{folder}/soak.mcap") as server,
    ):
        lift = threading.Thread(target=ride_the_lift, args=(server.spine, stop, lifts), daemon=True)
        lift.start()
        with contextlib.ExitStack() as stack:
            movers = {role: stack.enter_context(Mover(server, role, MOTION)) for role in server.hosts}
            samples = []
            for _ in range(20):
                time.sleep(args.minutes * 3)
                samples.append(footprint(server))
            calm, dropped = (
                {role: len(mover.motions) for role, mover in movers.items()},
                server.api.health()["recording"],
            )
            for _ in range(args.hogs):
                hog = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
                stack.callback(hog.kill)
            time.sleep(args.hog_minutes * 60)
            for mover in movers.values():
                mover.finish()
        stop.set()
        check(
            lift.is_alive() and all("Finished" in str(each) for each in lifts), f"the lift finished {len(lifts)} moves"
        )
        lift.join(60)
        for role, mover in movers.items():
            check_undisturbed(role, mover.motions[: calm[role]])
            check_undisturbed(f"{role} beside {args.hogs} hogs", mover.motions[calm[role] :])
        memory, files = zip(*samples[1:], strict=True)
        check(memory[-1] < memory[0] + 10, f"memory went from {memory[0]:.1f} to {memory[-1]:.1f} MB")
        check(min(files[-5:]) <= max(files[:5]), f"open files stayed between {min(files)} and {max(files)}")
        health = server.api.health()
        check(not any(each["lost"] for each in health["packets"].values()), f"packets: {health['packets']}")
        assert dropped and health["recording"]
        check(not dropped["dropped"], f"the recorder dropped {dropped['dropped']} samples before the hogs")
        recording = health["recording"]
        check(not (recording["dropped"] or recording["error"]), f"and {recording['dropped']} in all, with no error")


if __name__ == "__main__":
    main()
    sys.exit(verdict())
