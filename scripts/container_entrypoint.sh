#!/usr/bin/env bash
# The image's entry point: the server, with the right to bind port 443.
set -euo pipefail

https=false
for word; do
  case $word in --spine | --desk) https=true ;; esac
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
