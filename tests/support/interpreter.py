"""Calls a function of a Python file in a fresh interpreter.

It is for code that needs a process of its own: franky, pylibfranka and their older versions cannot share one, and some
programs are there to be killed. Only that file is loaded there, and the test does not import it.
"""

import json
import runpy
import sys


def python_call(path, function, *arguments):
    """The command line that calls the function of that name. The arguments travel as JSON."""
    return [sys.executable, "-P", __file__, str(path), function, json.dumps(arguments)]


def spin():
    while True:
        pass


CPU_HOG = python_call(__file__, "spin")

if __name__ == "__main__":
    runpy.run_path(sys.argv[1])[sys.argv[2]](*json.loads(sys.argv[3]))
