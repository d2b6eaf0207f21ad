#!/usr/bin/env bash
# Installs the project outside the checkout, from a wheel and from a git URL, and runs the whole rig from each.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/environment.sh"
work=$(mktemp -d)
server=
trap '[ -z "$server" ] || kill "$server"; rm -rf "$work"' EXIT
cd "$work"
export XDG_CACHE_HOME=$work/cache
"$(find_python)" -m venv env
pip=(env/bin/python -m pip --quiet --disable-pip-version-check)
"${pip[@]}" wheel --no-deps "$root"

for source in "$(echo "$work"/franka_rig_sim-*.whl)[examples]" "git+file://$root"; do
  echo "== $source"
  "${pip[@]}" install "$source"
  env/bin/run-franka-sim-server --mobile-duo --spine --spine-port 8443 &
  server=$!
  env/bin/franka-sim-check --host 127.0.0.10 --timeout 120
  timeout 60 env/bin/python "$root/examples/drive_rig.py" --spine 127.0.0.13:8443
  env/bin/franka-sim plant --scene pick-place --for 1ms --csv /dev/null
  kill "$server"
  wait "$server"
  server=
  "${pip[@]}" uninstall --yes franka-rig-sim
done
