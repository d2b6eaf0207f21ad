#!/usr/bin/env bash
# Sets up .venv if need be, and runs pytest with these arguments. Without any, it runs all but the slow tests, in parallel.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/environment.sh"
set_up_environment test
# The libfranka generation that franka_ros2 pins cannot share an environment with the current one.
old=$venv/pylibfranka-0.20.2
if [ ! -d "$old" ] && "$venv/bin/python" -c 'import pylibfranka' 2>/dev/null; then
  "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --no-deps --target "$old" pylibfranka==0.20.2
fi
# Meta's headset emulator, for the test of the VR page.
if [ ! -d "$venv/iwer/package" ] && command -v npm >/dev/null; then
  mkdir -p "$venv/iwer"
  (cd "$venv/iwer" && tar --extract --file "$(npm pack --silent iwer@2)") ||
    echo "warning: npm cannot fetch iwer, so the VR test will skip" >&2
fi
cd "$root"
[ $# -gt 0 ] || set -- -m "not slow" --numprocesses auto --maxprocesses 4 --dist loadfile
exec "$venv/bin/python" -m pytest "$@"
