# Sourced by the other scripts. `set_up_environment EXTRAS` leaves the project installed in $venv.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.venv

find_python() {
  # 3.12 and 3.11 come first, because Franka publishes pylibfranka for no later Python.
  local candidate
  for candidate in ${PYTHON:-python3.12 python3.11 python3 python}; do
    if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
      echo "$candidate"
      return
    fi
  done
  echo "error: Python 3.11 or later is needed; install it, or name it in \$PYTHON" >&2
  return 1
}

set_up_environment() {
  local stamp python
  stamp=$venv/.installed-$1-$(cksum <"$root/pyproject.toml" | cut -d' ' -f1)
  [ -e "$stamp" ] && return
  echo "Installing franka-rig-sim[$1] into $venv, once" >&2
  if [ ! -x "$venv/bin/pip" ]; then
    python=$(find_python)
    "$python" -m venv "$venv" >&2 || {
      echo "error: $python cannot make an environment; on Debian and Ubuntu its venv module is in python3-venv" >&2
      return 1
    }
  fi
  "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --editable "$root[$1]" >&2
  touch "$stamp"
}
