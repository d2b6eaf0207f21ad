#!/usr/bin/env bash
# Expands the Mobile FR3 Duo of a franka_description checkout, without ROS.
# Usage: generate_mobile_duo_urdf.sh [--force] [--hands] DESCRIPTION_DIR OUT.urdf
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/environment.sh"
python=${PYTHON:-python3}
if ! "$python" -P -c 'import franka_sim._util.paths, numpy, xacro' 2>/dev/null; then
  set_up_environment examples
  python=$venv/bin/python
fi
exec "$python" -P -m franka_sim.cli.generate_urdf "$@"
