"""An error in a kernel reaches Python, as that of a Python step does."""

import traceback

import pytest
from support.faulty import ASSERTS, RAISES, Fault, Fuse, blow
from support.rigs import client

from franka_sim._util.compiled.program import Program, call
from franka_sim._util.jit import bind
from franka_sim.robot.fci.enums import Generator


@pytest.mark.parametrize("make", [bind, lambda *kernel: Program(call(*kernel))], ids=["bind", "program"])
@pytest.mark.parametrize(
    ("kind", "error", "message"),
    [(RAISES, OverflowError, "the fuse has blown"), (ASSERTS, AssertionError, "the fuse must hold")],
)
def test_an_error_keeps_its_type_and_message_and_names_its_kernel(make, kind, error, message):
    fault = Fault(kind=kind)
    run = make(blow, fault)
    for _ in range(2):
        with pytest.raises(error) as raised:
            run()
        assert str(raised.value) == f"{message} (in the kernel support.faulty.blow)"
    fault.kind = 0
    run()
    assert fault.passed == 1


def test_the_traceback_shows_the_line_that_raised():
    with pytest.raises(OverflowError) as raised:
        Program(call(blow, Fault(kind=RAISES)))()
    assert traceback.extract_tb(raised.tb)[-1].line == 'raise OverflowError("the fuse has blown")'


def test_an_error_ends_the_run_at_its_kernel_even_if_the_program_repeats():
    before, after = Fault(), Fault()
    with pytest.raises(OverflowError):
        Program(call(blow, before), call(blow, Fault(kind=RAISES), then=pytest.fail), call(blow, after), repeats=True)()
    assert (before.passed, after.passed) == (1, 0)


@pytest.mark.parametrize("in_kernel", [True, False])
def test_the_tick_raises_and_does_not_count(in_kernel):
    arm = client()
    arm.rig.add_driver(Fuse(arm.rig, in_kernel))
    with pytest.raises(OverflowError, match="the fuse has blown"):
        arm.start(Generator.JointVelocity)
    stopped_at = arm.rig.time
    with pytest.raises(OverflowError):
        arm.rig.tick()
    assert arm.rig.time == stopped_at
