"""Drives the mobile rig's three robots by the wall clock beside CPU hogs, and ends each with a real step."""

import argparse
import contextlib
import re
import subprocess
import sys
import time

from harness import Mover, check, serving, verdict

RAMPS = {"translation_acceleration": 0.566, "rotation_acceleration": 0.3}  # the norms of asynchronous.py's limits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--hogs", type=int, default=1)
    parser.add_argument("--roles", nargs="+", default=["base", "left", "right"])
    args = parser.parse_args()
    with serving("--mobile-duo") as server:
        with contextlib.ExitStack() as stack:
            for _ in range(args.hogs):
                hog = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
                stack.callback(hog.kill)
            movers = {role: stack.enter_context(Mover(server, role, program="asynchronous.py")) for role in args.roles}
            time.sleep(args.minutes * 60)
            health, state, margins = server.api.health(), server.api.state(), server.api.margins()
        log = server.log_path.read_text()
        for role, mover in movers.items():
            skips = re.search(rf"{role}: .*; (\d+) jumps", log)
            timing = f"{health['packets'][role]}, {skips[1] if skips else 0} jumps excused"
            check(state["robots"][role]["mode"] == "Move", f"{role}: no reflex in {args.minutes:g} minutes: {timing}")
            if role == "base":
                peaks = {each["rule"]: each["value"] for each in margins[role]}
                for rule, ramp in RAMPS.items():
                    claim = f"base: its margins show {peaks[rule]:.4f} of {rule}, for a ramp of {ramp}"
                    check(abs(peaks[rule] / ramp - 1) < 0.04, claim)
            (ended,) = mover.motions
            check(ended.get("stepped") and "discontinuity" in ended["error"], f"{role}: the real step tripped")
        print(f"the clock: {health['clock']}")


if __name__ == "__main__":
    main()
    sys.exit(verdict())
