"""An FCI client in memory, for tests and scripts that choose every message themselves."""

import numpy as np

from franka_sim.robot.fci.enums import Command, Controller, Generator, MoveStatus, RobotMode
from franka_sim.robot.fci.robot import COMMAND, PROTOCOLS
from franka_sim.robot.fci.versions import LATEST
from franka_sim.robot.firmware.cycle import receive_command
from franka_sim.server.rig.rig import SimulatedRig

_DEVIATION = {"translation": 10.0, "rotation": 3.12, "elbow": 2 * np.pi}  # what libfranka sends


class LocalClient:
    """Sends one robot the requests and commands of a protocol version, packed as on the wire, and ticks the rig.

    It adds no ramp and no check, so it can break any rule.
    """

    def __init__(self, rig: SimulatedRig, role: str, protocol: int = LATEST) -> None:
        self.rig, self.robot = rig, rig.robots[role]
        self.robot.connect(protocol)
        self.state = self.robot.state
        self.move_responses: list[int] = []

    @property
    def moving(self) -> bool:
        return self.robot.mode is RobotMode.Move

    def send(self, command: Command, **fields: object) -> list[int]:
        """Sends a TCP request. Returns the list to which the responses will be added."""
        layout, responses = PROTOCOLS[self.robot.protocol].requests[command], list[int]()
        self.robot.request(command, layout.parse(layout.build(fields)), responses.append)
        return responses

    def call(self, command: Command, **fields: object) -> int:
        """Sends a request, and ticks until its first response."""
        responses = self.send(command, **fields)
        while not responses:
            self.rig.tick()
        return responses[0]

    def start(
        self, generator: Generator, controller: Controller = Controller.JointImpedance, **fields: object
    ) -> MoveStatus:
        """Sends a Move, and ticks until the state shows the motion, unless it is rejected."""
        responses = self.ask_to_move(generator, controller, **fields)
        while not responses or (responses == [MoveStatus.MotionStarted] and not self.moving):
            self.rig.tick()
        return MoveStatus(responses[-1])

    def ask_to_move(self, generator: Generator, controller: Controller, **fields: object) -> list[int]:
        usual = {
            "controller_mode": controller,
            "motion_generator_mode": generator - 1,
            "maximum_path_deviation": _DEVIATION,
            "maximum_goal_pose_deviation": _DEVIATION,
            "use_async_motion_generator": False,
            "maximum_velocity": [0.0] * 7,
        }
        self.move_responses = self.send(Command.Move, **(usual | fields))
        return self.move_responses

    def write(self, **fields: object) -> None:
        """Sends a RobotCommand that answers the latest state."""
        command = np.zeros(1, COMMAND)
        command["message_id"] = self.rig.time
        for name, value in fields.items():
            command[name] = value
        self.deliver(command.tobytes(), int(command["message_id"][0]))

    def deliver(self, datagram: bytes, answers: int) -> None:
        """Hands the robot a datagram that answers the state of that time, as the server does."""
        timing = self.robot.timing
        timing.inbox.size = len(datagram)
        timing.inbox.datagram[: len(datagram)] = memoryview(datagram)
        receive_command(timing.cycle, timing.inbox, timing.command, answers)

    def step(self, **fields: object) -> None:
        self.write(**fields)
        self.rig.tick()
