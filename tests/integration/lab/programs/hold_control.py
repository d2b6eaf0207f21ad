"""Takes Desk's control with franky, as the user admin, and holds it until its input ends."""

import sys

import franky

with franky.Desk(sys.argv[1], "admin", "admin") as desk:
    desk.take_control(wait_timeout=120)
    print("has control", flush=True)
    sys.stdin.read()
