"""Moves every control of a scene's rig through `Rig`, and prints all positions."""

import json
import sys

from franka_sim import Rig

scene, controls, ticks = json.loads(sys.argv[1])
rig = Rig(scene, seed=1)
rig.tick({next(name for name in rig.controls if part in name): value for part, value in controls.items()}, ticks)
state = rig.state()
values = [value for role in state["robots"] for field in ("q", "dq", "tau_J") for value in rig.read(role)[field]]
values += [joint["position"] for joint in state["joints"].values()]
print(json.dumps(values + [value for each in state["objects"].values() for value in each["position"]]))
