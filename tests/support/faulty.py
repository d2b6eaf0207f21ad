"""Kernels that fail on demand, and a server that has one in its tick.

PYTEST_DONT_REWRITE: Numba cannot compile an assert that pytest has rewritten.
"""

import sys

from franka_sim._util.compiled.program import call, when
from franka_sim._util.compiled.structs import Struct, field, struct
from franka_sim._util.jit import helper, kernel

RAISES, ASSERTS = 1, 2


@struct
class Fault(Struct):
    kind: int
    passed: int


@helper
def _check(fault: Fault) -> None:
    assert fault.kind != ASSERTS, "the fuse must hold"


@kernel
def blow(fault: Fault) -> None:
    _check(fault)
    if fault.kind == RAISES:
        raise OverflowError("the fuse has blown")
    fault.passed += 1


class Fuse:
    """A driver whose step raises once an arm moves: in a kernel, or in Python."""

    busy = False

    def __init__(self, rig, in_kernel):
        self._moving = field(rig.robots["arm"].timing.cycle, "is_cyclic")
        self._step = call(blow, Fault(kind=RAISES)) if in_kernel else self._blow

    def before_step(self):
        return when(self._moving, self._step)

    def clear(self):
        pass

    def _blow(self):
        raise OverflowError("the fuse has blown")


def serve():
    """`python -c ... kernel|python FLAGS`"""
    from franka_sim.cli.server.serve import main
    from franka_sim.server.rig.rig import SimulatedRig

    build = SimulatedRig.__init__

    def build_with_fuse(rig, config):
        build(rig, config)
        rig.add_driver(Fuse(rig, sys.argv[1] == "kernel"))

    SimulatedRig.__init__ = build_with_fuse
    sys.exit(main(sys.argv[2:]))
