"""franka-sim-check: waits until a robot is ready, for scripts and container health checks."""

import argparse
import sys
from collections.abc import Sequence

from franka_sim.cli import values
from franka_sim.health_check import HealthCheckError, check_server


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        "franka-sim-check", description="Waits until a robot completes a handshake and sends a state."
    )
    parser.add_argument("--host", type=values.host, default="127.0.0.1", help="the robot's address (%(default)s)")
    parser.add_argument("--port", type=values.port, default=1337, help="its command port (%(default)s)")
    wait = "seconds to keep trying, which start anew whenever a starting server makes progress (30)"
    parser.add_argument("--timeout", type=values.number(0, 1e6), default=30, help=wait)
    args = parser.parse_args(argv)
    try:
        report = check_server(
            args.host, args.port, args.timeout, lambda doing: print(f"waiting: {doing}", file=sys.stderr)
        )
    except HealthCheckError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    print(f"{args.host}:{args.port} is ready: protocol {report.server_version}, states of {report.state_bytes} bytes")
    return 0
