"""Runs a test in a pytest of its own, in a network namespace that has only loopback."""

import functools
import os
import subprocess
import sys

from support.netns import isolated
from support.process import ROOT

_INSIDE = "FRANKA_TEST_OWN_NETWORK"


def in_own_network(test):
    @functools.wraps(test)
    def run(**arguments):
        if os.environ.get(_INSIDE):
            return test(**arguments)
        name = os.environ["PYTEST_CURRENT_TEST"].removesuffix(" (call)")
        command = isolated(sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", name)
        subprocess.run(command, env=os.environ | {_INSIDE: "1"}, cwd=ROOT, check=True, timeout=170)

    return run
