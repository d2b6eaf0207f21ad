"""What a kind of robot, an arm or the base, must add to `Robot`."""

from abc import ABC, abstractmethod

from franka_sim._util.compiled.program import Step
from franka_sim.robot.fci.enums import Command
from franka_sim.robot.firmware.motion import Fields, Motion
from franka_sim.robot.firmware.safety.rules import Rule


class Mechanics(ABC):
    """The methods through which `Robot` moves its joints. `_command` is the present cycle's RobotCommand."""

    @abstractmethod
    def adopt(self) -> None:
        """Takes the joints' present positions for its set-points, as at power-on."""

    @abstractmethod
    def _refresh(self) -> None:
        """Brings the state's poses up to date with the settings, without letting time pass."""

    @abstractmethod
    def _admit(self, motion: Motion) -> None:
        """Raises Rejected if the robot cannot run this motion."""

    @abstractmethod
    def _configure(self, command: Command, fields: Fields) -> None:
        """Applies a setter, or raises Rejected."""

    @abstractmethod
    def _follow(self, motion: Motion, first: bool) -> None:
        """Takes in `_command` with `_following`, and does what a motion's first cycles need beside that."""

    @abstractmethod
    def _following(self) -> Step:
        """Kernels that take in `_command`, noting broken rules."""

    def _pursuing(self) -> Step:
        """Kernels that take an async motion one tick towards its goal."""
        return ()

    @abstractmethod
    def _finish(self, motion: Motion, first: bool) -> None:
        """Takes in a `_command` that ends the motion, noting broken rules."""

    @abstractmethod
    def _coast(self, motion: Motion) -> None:
        """Takes the motion on through a cycle whose command is lost."""

    @abstractmethod
    def _halt(self, abruptly: bool) -> bool:
        """Prepares to brake, and says whether it must. After a reflex (`abruptly`) the last command must not act."""

    @abstractmethod
    def _is_moving(self) -> bool: ...

    @abstractmethod
    def _excuse_jump(self, motion: Motion, first: bool) -> None:
        """Waives the breaches of `_command`, if our clock or the client's uneven sampling can explain its jump."""

    def _cause(self, rule: Rule) -> str:
        """The likely cause of a breach, if the robot's pose says more than the rule does."""
        return ""

    def _remark(self, rule: Rule) -> str:
        """What a user should know about a rule's limit. An explanation gives it after the cause."""
        return ""

    @abstractmethod
    def _brake(self) -> None:
        """Slows down for a tick, and clears `braking` at rest."""

    @abstractmethod
    def _actuating(self) -> Step:
        """Kernels that write the motor torques."""

    @abstractmethod
    def _observing(self) -> Step:
        """Kernels that fill the measured fields, noting broken rules."""
