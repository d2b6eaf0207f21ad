#!/usr/bin/env bash
# The image's entry point: the server, with the right to bind port 443, after a check of where it would record.
set -euo pipefail

# Usage: check_output FLAG PATH
check_output() {
  local folder=$2
  # shellcheck disable=SC2016 # for the user to paste
  local fix='give docker run --user "$(id -u):$(id -g)" --volume "$PWD:/workspace" --workdir /workspace, and a relative path'
  until [ -d "$folder" ]; do folder=$(dirname -- "$folder"); done
  if [ ! -w "$folder" ]; then
    echo "error: $1 $2: user $(id -u) cannot write to $(realpath -- "$folder") in the container; $fix" >&2
    exit 2
  elif [ "$(stat --format %m -- "$(realpath -- "$folder")")" = / ]; then
    echo "warning: $1 $2 is not on a volume, so it is deleted with the container; $fix" >&2
  fi
}

https=false previous=
for word; do
  case $word in
    --spine | --desk) https=true ;;
    --record=* | --dataset-dir=*) check_output "${word%%=*}" "${word#*=}" ;;
  esac
  case $previous in --record | --dataset-dir) check_output "$previous" "$word" ;; esac
  previous=$word
done

# On the host's network, ports below 1024 need a capability, which Docker gives to root only, even with --cap-add.
# As an ambient capability it passes from setpriv to the server.
bind=(setpriv-bind --inh-caps +net_bind_service --ambient-caps +net_bind_service)
if $https; then
  if "${bind[@]}" true 2>/dev/null; then
    exec "${bind[@]}" run-franka-sim-server "$@"
  fi
  echo "note: port 443 may be refused, because this container has no-new-privileges or lacks NET_BIND_SERVICE" >&2
fi
exec run-franka-sim-server "$@"
