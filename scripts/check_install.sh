#!/usr/bin/env bash
# Installs the project outside the checkout, on Python 3.11 and the lowest versions that pyproject.toml allows.
# It runs the whole rig from a wheel and from a git URL, and then the quick tests. --no-tests leaves those out.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/environment.sh"
[[ "$*" =~ ^(--no-tests)?$ ]] || { echo "usage: $0 [--no-tests]" >&2 && exit 2; }
work=$(mktemp -d)
server=
status=0
finish() {
  [ -z "$server" ] || { kill "$server" || true; cat "$work/server.log"; }
  rm -rf "$work"
}
trap finish EXIT
cd "$work"
export XDG_CACHE_HOME=$work/cache
python3.11 -m venv env # the lowest versions have no wheels for later Pythons
source env/bin/activate
python "$root/scripts/lowest_versions.py" >lowest.txt
pip install --quiet --disable-pip-version-check 'uv>=0.8,<1'
install() { uv pip install --quiet --constraints "$work/lowest.txt" "$@"; }

# Starts the README's rig with these further flags, and drives it.
drive_rig() {
  run-franka-sim-server --mobile-duo --spine --spine-port 8443 "$@" &>server.log &
  server=$!
  franka-sim-check --host 127.0.0.10 --timeout 120
  timeout 60 python "$root/examples/drive_rig.py" --spine 127.0.0.13:8443
}

stop_rig() {
  kill "$server"
  wait "$server"
  if grep --quiet Traceback server.log; then return 1; fi
  server=
}

echo "== A wheel, without the extras that could hide a missing dependency"
uv build --quiet --wheel --build-constraints lowest.txt --out-dir . "$root"
wheel=$(echo "$work"/franka_rig_sim-*.whl)
install "${wheel}[examples]"
drive_rig
stop_rig
franka-sim plant --scene pick-place --for 1ms --csv /dev/null
diff --recursive "$(franka-sim ros-package)" "$root/franka_sim/apps/recording/franka_sim_msgs"

echo "== The last commit by its git URL, with every extra that the tests use"
install "${wheel}[test]"
uv pip uninstall --quiet franka-rig-sim
pip install --quiet --disable-pip-version-check --constraint lowest.txt "git+file://$root"
drive_rig --web --record run.mcap
timeout 60 python "$root/examples/exception_log.py" 127.0.0.11
python -c 'import urllib.request as web; web.build_opener(web.ProxyHandler({})).open("http://127.0.0.1:8080").read()'
stop_rig
grep "the commanded .* of joint 1 is" server.log
franka-sim explain run.mcap | grep "the commanded .* of joint 1 is"
franka-sim eval --scene pick-place --seeds 0:2 --min-rate 1 -- python "$root/examples/pick_place.py"

install --editable "$root"
if [ $# -eq 0 ]; then
  echo "== The quick tests"
  cd "$root"
  quick=(-m "not slow" --numprocesses auto --maxprocesses 4 --dist loadfile)
  pytest --ignore tests/unit "${quick[@]}" || status=$?
  # Bounds checks need a run of the unit tests anyway, so this one serves both ends. The test that is left out compares
  # the OpenAPI file with pydantic's output, whose descriptions depend on its release.
  FRANKA_SIM_CHECKED=1 pytest tests/unit "${quick[@]}" \
    --deselect tests/unit/robot/fci/test_wire.py::test_the_published_layouts_are_current || status=$?
fi

echo "== The developers' tools" # last, because they bring pytest plugins
install --editable "${root}[test,figures,fuzz,lint]"
exit "$status"
