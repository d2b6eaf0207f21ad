"""Runs the product's commands and servers, as a user would."""

import contextlib
import ctypes.util
import json
import os
import re
import ssl
import subprocess
import sys
import tempfile
import time
import tomllib
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from franka_sim.testing import start_server, stop_server

TESTS = Path(__file__).parents[1]
CHECKOUT = Path(os.environ.get("FRANKA_TEST_CHECKOUT", TESTS.parent))
PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]

needs_gl = pytest.mark.skipif(not ctypes.util.find_library("OSMesa"), reason="needs libosmesa6")


def command(name):
    """The words that start a command. A console script is called as pip's wrapper calls it, so it needs no install."""
    first, *rest = name.split()
    if first == "python":
        return [sys.executable, "-P", *rest]
    if first.startswith("scripts/"):
        return ["env", f"PYTHON={sys.executable}", CHECKOUT / first]
    module, function = PROJECT["scripts"][first].split(":")
    return [sys.executable, "-P", "-c", f"import sys, {module}; sys.exit({module}.{function}())", *rest]


def run(name, *words, status=0, **options):
    done = subprocess.run([*command(name), *map(str, words)], capture_output=True, text=True, timeout=170, **options)
    assert done.returncode == status, f"{name} exited with {done.returncode}:\n{done.stdout}{done.stderr}"
    return done


@contextlib.contextmanager
def started(name, *words):
    """Runs a command that serves, from its `ready:` line on."""
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen([*command(name), *map(str, words)], stdout=log, stderr=log)

        def output():
            return os.pread(log.fileno(), 1 << 20, 0).decode()

        try:
            wait_until(lambda: re.search("(?m)^ready: ", output()) or process.poll() is not None, 150)
            assert process.poll() is None, output()
            yield process
        finally:
            process.terminate()
            process.wait(30)


@contextlib.contextmanager
def serving(*flags):
    server = start_server(flags)
    try:
        yield server
    finally:
        stop_server(server)
        print(server.log_path.read_text())
        server.log_path.unlink()


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return result


def request(method, url, body=None, headers=None, tls=None):
    """Returns the open response, whatever its status. A body goes as JSON, unless it is bytes."""
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls or ssl._create_unverified_context())
    )
    if not isinstance(body, bytes | None):
        body, headers = json.dumps(body).encode(), {"Content-Type": "application/json", **(headers or {})}
    try:
        return opener.open(urllib.request.Request(url, body, headers or {}, method=method), timeout=120)
    except urllib.error.HTTPError as error:
        return error


def ask(*arguments, **options):
    """The status and the body of a `request`."""
    with request(*arguments, **options) as response:
        is_json = response.headers.get_content_type() == "application/json"
        return response.status, json.load(response) if is_json else response.read().decode()
