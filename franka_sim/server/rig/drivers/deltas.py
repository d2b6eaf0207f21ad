"""Kernels that add a policy's deltas to its last target. In NumPy they would take a tenth of an environment's step."""

from franka_sim._util.compiled.structs import Array
from franka_sim._util.jit import kernel
from franka_sim._util.spatial import add, load, load_pose, store_pose, turned

_MOST_LEAD = 0.3  # rad by which deltas may take a joint's target ahead of the joint


@kernel
def displace(pose: Array, delta: Array, moved: Array) -> None:
    """Writes the wire's pose after a shift in m and a rotation vector in rad, both along the base frame's axes."""
    x, y, z, origin = load_pose(pose)
    turn = load(delta, 3)
    store_pose(moved, (turned(x, turn), turned(y, turn), turned(z, turn), add(origin, load(delta, 0), 1.0)))


@kernel
def shorten(last: Array, q_d: Array, target: Array) -> None:
    """Shortens the step from the `last` target to this one, if it would lead q_d too far. It keeps its direction."""
    share = 1.0
    for i in range(7):
        step = target[i] - last[i]
        room = max(0.0, _MOST_LEAD - (last[i] - q_d[i] if step > 0.0 else q_d[i] - last[i]))
        if abs(step) > room:
            share = min(share, room / abs(step))
    for i in range(7 if share < 1.0 else 0):
        target[i] = last[i] + share * (target[i] - last[i])
