"""The server, with episodes of one second at most."""

import sys

from franka_sim.cli.server.serve import main
from franka_sim.server.rig import episode_sampler

episode_sampler.MOST_SECONDS = 1
sys.exit(main())
