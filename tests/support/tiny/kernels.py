from tiny import nested

from franka_sim._util.jit import kernel


@kernel
def scaled(value: float) -> float:
    return nested.GAIN * value
