#!/usr/bin/env bash
# Sets up .venv if need be, and runs run-franka-sim-server with these arguments.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/environment.sh"
set_up_environment datasets,examples,plot,teleop,viewer
exec "$venv/bin/run-franka-sim-server" "$@"
