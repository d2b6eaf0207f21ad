#!/usr/bin/env bash
# Adds Genesis to .venv, and runs the conformance tests on it. Further arguments go to pytest.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/environment.sh"
set_up_environment test
# Any torch will do. Without one, pip would take the newest, with several GB of CUDA that these tests do not use.
"$venv/bin/python" -c 'import torch' 2>/dev/null ||
  "$venv/bin/python" -m pip install --quiet --disable-pip-version-check 'torch>=2.8,<2.14'
set_up_environment genesis
# Compiles once, in view, and not inside the first test of each worker.
"$venv/bin/franka-sim" plant --physics genesis --scene fetch --for 1ms --csv /dev/null
FRANKA_TEST_PHYSICS=genesis exec "$root/scripts/test.sh" -m conformance -o faulthandler_timeout=900 "$@"
