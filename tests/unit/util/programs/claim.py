"""Claims module a, and holds it until its input closes."""

import sys

from franka_sim._util.machine_code.turns import in_turn

for module in in_turn({"a": "entry-a"}, print):
    print(module, flush=True)
    sys.stdin.read()
