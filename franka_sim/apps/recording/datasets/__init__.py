"""LeRobot datasets: writing, checking and reading them. Importing this package needs the `datasets` extra."""

from franka_sim._util.extras import require

require("datasets", "recording a dataset")
