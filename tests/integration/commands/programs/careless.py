"""A program for `eval`, with one bad habit for each seed."""

import contextlib
import os
import sys

from franka_sim.client import SimClient, SimError

sim, seed = SimClient(), int(os.environ["FRANKA_SIM_SEED"])
if seed == 0:  # crashes with an episode open
    sim.record_start("d", "lost", cameras=[])
    sim.step(200)
    sys.exit(1)
elif seed == 1:  # saves whatever is open
    with contextlib.suppress(SimError):
        sim.record_stop()
    sim.record_start("d", "kept", cameras=[])
    sim.record_stop()
elif seed == 2:  # buries its reflexes under other events, and resets the rig
    for error in ("joint_reflex", "cartesian_reflex"):
        sim.reflex("arm", error)
        sim.reset()
        for _ in range(1001):
            sim.guide("arm", False)
else:  # recovers from a reflex, and leaves its cause
    from pylibfranka import RealtimeConfig, Robot

    Robot(os.environ["FRANKA_SIM_ARM"], RealtimeConfig.kIgnore).automatic_error_recovery()
