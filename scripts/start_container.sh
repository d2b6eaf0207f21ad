#!/usr/bin/env bash
# The GitHub Action's one step. action.yml passes its inputs as variables.
set -euo pipefail
: "${TAG:?}" "${PORT:?}" "${NAME:?}" "${WAIT:?}"

refuse() {
  echo "::error::$1"
  exit 1
}

[[ $WAIT =~ ^[1-9][0-9]{0,4}$ ]] || refuse "wait-timeout must be a whole number of seconds from 1 to 99999, not '$WAIT'"

# An action cannot clean up after its job, so on a runner that is reused, an earlier job's container may hold the name.
# A runner has one job at a time, so its own container can go. Another runner's on this machine may still be in use.
name_label=franka-rig-sim.action=$NAME
runner_label=franka-rig-sim.runner=${RUNNER_NAME:-}
if [ -n "$(docker ps --quiet --filter "label=$name_label" --filter "label=$runner_label")" ]; then
  echo "::notice::stopping the container $NAME, which this runner has left running"
  docker stop "$NAME" >/dev/null
elif [ -n "$(docker ps --quiet --filter "label=$name_label")" ]; then
  refuse "another runner's container $NAME is running; stop it, or choose another container-name and --address-block"
fi
if [ -n "$(docker ps --all --quiet --filter "label=$name_label")" ]; then
  docker rm "$NAME" >/dev/null
fi

if [ -z "${IMAGE:-}" ]; then
  IMAGE=franka-rig-sim
  echo "building the image $IMAGE:$TAG, which takes a few minutes the first time"
  docker build --tag "$IMAGE:$TAG" "$(dirname "${BASH_SOURCE[0]}")/.."
fi
read -r -d '' -a flags <<<"${ARGS:-}" || true
# The host's network, because states come back by UDP, and each robot has an address of its own.
# The runner's user, so that recordings and datasets can be written to the workspace, and belong to later steps.
# The stop timeout, because docker stop kills after 10 s, which may be too soon to save an episode.
docker run --detach --name "$NAME" --label "$name_label" --label "$runner_label" --stop-timeout 120 --network host \
  --user "$(id -u):$(id -g)" --volume "$PWD:/workspace" \
  --workdir /workspace "$IMAGE:$TAG" --port "$PORT" "${flags[@]}" >/dev/null

log=
shown=0
# Prints the log's new lines. The API's token is left out, since a workflow's log may be public.
follow() {
  local lines line
  log=$(docker logs "$NAME" 2>&1) || refuse "the container is gone: $log"
  mapfile -t -s "$shown" lines < <(grep . <<<"$log" | sed -E 's/(token=|^  API token +)[^ ]+/\1(hidden)/g')
  for line in "${lines[@]}"; do
    if [[ $line =~ ^[0-9:]*\ warning:\ (.*) ]]; then
      echo "::warning::${BASH_REMATCH[1]}"
    else
      echo "$NAME: $line"
    fi
    shown=$((shown + 1))
  done
}

fail() {
  follow
  docker rm --force "$NAME" >/dev/null
  refuse "$1"
}

# A starting server logs a line every few seconds while it works, so each new line restarts the wait.
SECONDS=0
while true; do
  waited=$SECONDS # before the log is read, so that a slow docker command is not held against the server
  before=$shown
  follow
  grep --quiet '^ready: ' <<<"$log" && break
  [ "$(docker inspect --format '{{.State.Running}}' "$NAME")" = true ] || fail "the server has exited; its log says why"
  if [ "$shown" -gt "$before" ]; then
    SECONDS=0
  elif [ "$waited" -gt "$WAIT" ]; then
    fail "the server has made no progress for $WAIT s; if this runner is that slow, raise wait-timeout"
  fi
  sleep 0.5
done
address=$(awk '/^  role +address$/ { getline; print $2; exit }' <<<"$log")
address=${address/0.0.0.0/127.0.0.1}
# After a cold start, FCI is off until Desk activates it.
if ! grep --quiet 'FCI is off' <<<"$log"; then
  docker exec "$NAME" franka-sim-check --host "${address%:*}" --port "${address#*:}" --timeout "$WAIT" ||
    fail "no state came from $address"
fi
printf 'host=%s\nport=%s\n' "${address%:*}" "${address#*:}" >>"$GITHUB_OUTPUT"
