name: franka-rig-sim
description: Starts emulated Franka robots on the runner's loopback addresses, and waits until they are ready.

inputs:
  image:
    description: An image built from this project's Dockerfile. By default it is built here.
    default: ""
  tag:
    description: The image's tag.
    default: latest
  args:
    description: >-
      Flags for run-franka-sim-server, split at white space. It runs as the runner's user in the workspace, and sees no
      other folder of the runner, so give paths relative to the workspace. A result anywhere else is refused.
    default: ""
  port:
    description: The robots' command port. libfranka dials only 1337.
    default: "1337"
  container-name:
    description: >-
      For `docker logs` in later steps, and for `docker stop`, which completes a recording and saves an open episode.
      A start replaces the container of this name that an earlier one has left on this runner, even if it still runs.
    default: franka-sim
  wait-timeout:
    description: >-
      Seconds without progress after which the start fails. Each new line in the server's log is progress, so a slow
      start may take longer than this.
    default: "90"

outputs:
  host:
    description: The first robot's address.
    value: ${{ steps.start.outputs.host }}
  port:
    description: Its command port.
    value: ${{ steps.start.outputs.port }}
  container-name:
    description: The container's name.
    value: ${{ inputs.container-name }}

runs:
  using: composite
  steps:
    - id: start
      shell: bash
      env:
        IMAGE: ${{ inputs.image }}
        TAG: ${{ inputs.tag }}
        ARGS: ${{ inputs.args }}
        PORT: ${{ inputs.port }}
        NAME: ${{ inputs.container-name }}
        WAIT: ${{ inputs.wait-timeout }}
      run: '"$GITHUB_ACTION_PATH/scripts/start_container.sh"'
