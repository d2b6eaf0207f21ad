"""The spine's calls, for a rig's lift or for a drive that stands alone."""

from collections.abc import Callable

from franka_sim.robot.firmware.mobile.spine import Spine
from franka_sim.server.ipc.dispatcher import Handler, Respond
from franka_sim.server.ipc.messages import spine as messages
from franka_sim.server.ipc.messages.spine import CommandSpine, MoveSpine


def spine_handlers(spine: Spine, admit: Callable[[CommandSpine | MoveSpine], None] = lambda _: None) -> list[Handler]:
    """The handlers of that drive's calls. `admit` sees each command first, and may refuse it."""

    def command(message: CommandSpine) -> str:
        admit(message)
        spine.command(message.command)
        return spine.state.value

    def move(message: MoveSpine, respond: Respond[str]) -> None:
        admit(message)
        spine.start(message.move, respond)

    return [
        messages.GetSpineState.handled_by(lambda _: spine.state.value),
        messages.GetSpinePosition.handled_by(lambda _: spine.millimetres()),
        messages.GetSpineLimits.handled_by(lambda _: spine.limits),
        CommandSpine.handled_by(command),
        MoveSpine.handled_later_by(move),
    ]
