"""A server whose start is in a C call that takes hours."""

import hashlib
import sys

from franka_sim.cli.server.serve import main
from franka_sim.server.rig import rig


def describe(config):
    print("stuck", flush=True)
    hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1, 6400)


rig.describe = describe
sys.exit(main())
