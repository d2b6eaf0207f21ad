"""The server, with episodes of one second at most."""

import sys

from franka_sim.cli.serve import main
from franka_sim.rig import episode_tap

episode_tap.MOST_SECONDS = 1
sys.exit(main())
