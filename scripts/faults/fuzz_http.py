"""Fuzzes the control API and the spine's API with schemathesis, from their OpenAPI documents.

It leaves out the camera streams and the start of teleoperation. It sends only invalid bodies to /sim/step,
/sim/advance, the lift's move and a camera's video, because valid ones can take minutes.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import check, serving, verdict

from franka_sim.health_check import check_server

PROTOCOLS = Path(__file__).parents[2] / "protocols"
CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
GUARDED = "/sim/step|/sim/advance|/motion-mm:start|/video"  # a valid request may rightly take long, so none is sent
LEFT_OUT = "/teleop/sim/start|/stream"  # one would dial whatever host the fuzzer makes up, and the other never ends
REFUSALS = 'checks.negative_data_rejection.expected-statuses = ["4xx", "5xx"]\n'  # its own list lacks 413
NAMES = {"^/cameras/": "head", "^/lidars/": "front"}  # which no fuzzer would guess


def fuzz(document: str, url: str, examples: int, *flags: str) -> bool:
    command = [str(Path(sys.executable).with_name("schemathesis")), "run", str(PROTOCOLS / document), "--url", url]
    command += ["--checks", f"{CHECKS},negative_data_rejection", "--max-examples", str(examples), "--seed", "1"]
    command += ["--tls-verify", "false", "--request-timeout", "60", "--phases", "coverage,fuzzing"]
    command += ["--suppress-health-check", "all", "--continue-on-failure", *flags]
    with tempfile.TemporaryDirectory() as folder:
        rule = '[[operations]]\ninclude-path-regex = "{}"\nparameters.name = "{}"\n'
        Path(folder, "schemathesis.toml").write_text(REFUSALS + "".join(rule.format(*each) for each in NAMES.items()))
        return subprocess.run(command, cwd=folder, env=os.environ | {"NO_PROXY": "*"}).returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--examples", type=int, default=100, help="for each route")
    examples = parser.parse_args().examples
    with (
        tempfile.TemporaryDirectory() as folder,
        serving("--scene", "fetch", "--spine", "--dataset-dir", folder) as server,
    ):
        for document, url in (
            ("spine.openapi.yaml", f"https://{server.spine}/spine/api"),
            ("control.openapi.json", server.api.url),
        ):
            passed = fuzz(document, url, examples, "--exclude-path-regex", f"{GUARDED}|{LEFT_OUT}")
            passed &= fuzz(document, url, examples, "--include-path-regex", GUARDED, "--mode", "negative")
            check(passed, f"{document}: every answer is as documented, and every invalid request is refused")
        server.api.reset()
        check(check_server(server.hosts["left"], timeout=10), "after a reset, a client is served")


if __name__ == "__main__":
    main()
    sys.exit(verdict())
