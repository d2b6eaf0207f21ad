"""A robot's latest RobotCommand."""

from franka_sim._util.jit import bind, kernel, new_record
from franka_sim.fci.robot import COMMAND
from franka_sim.firmware.arm.records import Command as CommandRecord

assert COMMAND.fields
_MOTION_FINISHED, _TORQUE_FINISHED = (
    COMMAND.fields[name][1] for name in ("motion_generation_finished", "torque_command_finished")
)
_ABSURD = 1e9  # a command this large would overflow on its way to the echo


@kernel
def _is_finite(command: CommandRecord) -> bool:
    size = abs(command.elbow_c[0]) + abs(command.elbow_c[1])
    for i in range(16):
        size += abs(command.O_T_EE_c[i]) + abs(command.O_dP_EE_c[i % 6])
        size += abs(command.q_c[i % 7]) + abs(command.dq_c[i % 7]) + abs(command.tau_J_d[i % 7])
    return bool(size < _ABSURD)


class Inbox:
    """Holds it as a record that kernels read."""

    def __init__(self) -> None:
        self.command = new_record(COMMAND)
        self.is_finite = bind(_is_finite, self.command)
        self._bytes = self.command.data

    def put(self, datagram: bytes) -> None:
        """Older protocols' commands are shorter."""
        self._bytes[:] = datagram.ljust(COMMAND.itemsize, b"\0")

    def finishes(self) -> bool:
        return bool(self._bytes[_MOTION_FINISHED] or self._bytes[_TORQUE_FINISHED])
