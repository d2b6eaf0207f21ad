"""Servers for tests. The pytest fixtures load by themselves; docs/testing.md describes both."""

from franka_sim.apps.testing.launcher import (
    FrankaSimProcess,
    FrankaSimStartupError,
    free_tcp_port,
    start_server,
    stop_server,
)

__all__ = ["FrankaSimProcess", "FrankaSimStartupError", "free_tcp_port", "start_server", "stop_server"]
