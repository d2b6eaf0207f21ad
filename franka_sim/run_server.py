"""`python -m franka_sim.run_server` is `run-franka-sim-server`."""

from franka_sim.cli.server.serve import main

if __name__ == "__main__":
    raise SystemExit(main())
