"""The set-point driver, which commands a robot from inside the process. Every limit and reflex applies to it."""

import numpy as np

from franka_sim.robot.fci.enums import Command, RobotMode
from franka_sim.robot.fci.robot import COMMAND
from franka_sim.robot.fci.versions import LATEST
from franka_sim.robot.firmware.motion import Motion, Phase
from franka_sim.robot.firmware.robot import Robot
from franka_sim.server.rig.drivers.ramps import Ramp


class SetPointDriver:
    """Keeps one robot in the motion that its ramp asks for, and writes the ramp's command before each tick.

    It stands towards the robot in one of two ways:

    - For an `owner`, such as ROS, it works beside FCI clients, which may then only read. Its motions count no packets.
    - Without one it is the robot's FCI client, as `Rig` and `franka-sim plant` are. Its motions are ordinary ones,
      but its calls take no robot time, as in lockstep.
    """

    def __init__(self, robot: Robot, owner: str = "", ramp: Ramp | None = None) -> None:
        self.robot, self.owner = robot, owner
        self._motion: Motion | None = None
        self._recovers = False
        self.ramp: Ramp | None = None
        """It takes the set-points. With None, the driver does nothing."""
        if ramp:
            self._take(ramp)
        if not owner:
            robot.connect(LATEST)

    def switch(self, ramp: Ramp) -> None:
        """Stops the open motion and recovers from a reflex, if there is one, and then follows this ramp."""
        self._request(Command.StopMove)
        self._take(ramp)
        self._recovers = True

    def drop(self) -> None:
        """Forgets the ramp, after a reset or a reflex has ended its motion."""
        self.ramp = self._motion = None

    def interrupt(self) -> None:
        """Forgets the set-point, so that no new motion starts until an owner gives another."""
        if self.ramp and self.owner:
            self.ramp.aim(None)
            self.ramp.moving = False

    def command(self) -> None:
        """Call it before each tick."""
        robot, ramp = self.robot, self.ramp
        if ramp is None:
            return
        if self._motion and robot.motion is not self._motion:  # a reflex, a reset or the user stop has ended it
            self._motion = None
            self.interrupt()
        if self._recovers and robot.mode is RobotMode.Reflex:
            self._request(Command.AutomaticErrorRecovery)
        if not self.owner:
            robot.settle()
        if robot.motion is None and ramp.moving and robot.mode is RobotMode.Idle and robot.owner == self.owner:
            self._start(ramp)
        if (motion := self._motion) is None:
            if self.owner:
                ramp.moving = False  # the robot cannot move now, and must not set off by itself once it can
        elif motion.phase in (Phase.OPEN, Phase.RUNNING):
            self._recovers = False
            self._values[:] = ramp.next(motion.phase is Phase.OPEN)
            self._command["message_id"] = robot.time
            robot.receive(self._command.tobytes(), robot.time)

    def _take(self, ramp: Ramp) -> None:
        self.ramp, self._motion = ramp, None
        self._command = np.zeros(1, COMMAND)
        self._values = self._command[ramp.field][0]

    def _start(self, ramp: Ramp) -> None:
        self._motion = Motion(ramp.generator, ramp.controller, _ignore, LATEST, ramp.is_async, owner=self.owner)
        self.robot.move(self._motion)
        if not self.owner:
            self.robot.settle()

    def _request(self, command: Command) -> None:
        self.robot.request(command, None, _ignore, self.owner)


def _ignore(status: int) -> None:
    """The driver reads the robot's mode instead of its responses."""
