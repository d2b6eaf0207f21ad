#!/usr/bin/env bash
# The GitHub Action's one step. action.yml passes its inputs as variables.
set -euo pipefail
: "${TAG:?}" "${PORT:?}" "${NAME:?}" "${WAIT:?}"

if [ -z "${IMAGE:-}" ]; then
  IMAGE=franka-rig-sim
  docker build --quiet --tag "$IMAGE:$TAG" "$(dirname "${BASH_SOURCE[0]}")/.."
fi
read -r -d '' -a flags <<<"${ARGS:-}" || true
# An action cannot clean up after its job, so on a runner that is reused, an earlier one's container may hold the name.
label=franka-rig-sim.action
for old in $(docker ps --all --quiet --filter "label=$label=$NAME" --filter status=exited); do
  docker rm "$old" >/dev/null
done
# The host's network, because states come back by UDP, and each robot has an address of its own.
# The runner's user, so that recordings and datasets can be written to the workspace, and belong to later steps.
# The stop timeout, because docker stop kills after 10 s, which may be too soon to save an episode.
docker run --detach --name "$NAME" --label "$label=$NAME" --stop-timeout 120 --network host \
  --user "$(id -u):$(id -g)" --volume "$PWD:/workspace" \
  --workdir /workspace "$IMAGE:$TAG" --port "$PORT" "${flags[@]}"

fail() {
  docker logs "$NAME"
  echo "::error::$1"
  docker stop "$NAME" >/dev/null
  docker rm "$NAME" >/dev/null
  exit 1
}

SECONDS=0
until log=$(docker logs "$NAME" 2>&1) && grep --quiet '^ready: ' <<<"$log"; do
  [ "$(docker inspect --format '{{.State.Running}}' "$NAME")" = true ] || fail "the server has exited; its log says why"
  [ "$SECONDS" -lt "$WAIT" ] || fail "the server was not ready after $WAIT s"
  sleep 0.5
done
sed -n 's/^[0-9:]* warning: /::warning::/p' <<<"$log"
address=$(awk '/^  role +address$/ { getline; print $2; exit }' <<<"$log")
address=${address/0.0.0.0/127.0.0.1}
# After a cold start, FCI is off until Desk activates it.
if ! grep --quiet 'FCI is off' <<<"$log"; then
  docker exec "$NAME" franka-sim-check --host "${address%:*}" --port "${address#*:}" --timeout "$WAIT" ||
    fail "no state came from $address"
fi
printf 'host=%s\nport=%s\n' "${address%:*}" "${address#*:}" >>"$GITHUB_OUTPUT"
