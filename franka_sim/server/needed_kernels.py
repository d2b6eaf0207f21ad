"""Which kernels a rig can do without, so that its first start compiles no more than it needs."""

from collections.abc import Callable

from franka_sim.robot.description.robots import Description
from franka_sim.world.scene.schema import Scene

_MOBILE = (
    "robot.firmware.mobile",
    "server.rig.stability",
    "world.physics.chassis",
    "world.physics.tyres",
    "world.sensors.imu",
)


def needed_by(scene: Scene, description: Description) -> Callable[[str], bool]:
    """Tells whether this rig may call a module's kernels. One that is wrongly left out compiles at its first call."""
    tools = {arm.tool.kind for arm in description.arms.values() if arm.tool}
    is_needed = dict.fromkeys(_MOBILE, bool(description.base)) | {
        "world.scene.safety.boxes": bool(scene.safety),
        "world.scene.safety.fields": bool(scene.safety),
        "world.scene.tasks": bool(scene.task),
        "world.physics.obstacles": bool(scene.furniture),
        "world.physics.cup": "vacuum" in tools,
    }
    unneeded = tuple(f"franka_sim.{name}." for name, needed in is_needed.items() if not needed)
    return lambda module: not f"{module}.".startswith(unneeded)
