"""Calls a function of a Python file in a fresh interpreter.

It is for code that needs a process of its own: franky, pylibfranka and their older versions cannot share one, and some
programs are there to be killed. Only that file is loaded there, and the test does not import it.
"""

import json
import os
import runpy
import sys


def python_call(path, function, *arguments):
    """The command line that calls the function of that name. The arguments travel as JSON."""
    return [sys.executable, "-P", __file__, str(path), function, json.dumps(arguments)]


def spin():
    """Takes a core, never at an inherited real-time priority, and ends with its parent."""
    os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
    parent = os.getppid()
    while os.getppid() == parent:
        sum(range(100_000))


CPU_HOG = python_call(__file__, "spin")

if __name__ == "__main__":
    runpy.run_path(sys.argv[1])[sys.argv[2]](*json.loads(sys.argv[3]))
