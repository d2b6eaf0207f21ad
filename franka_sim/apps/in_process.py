"""A rig inside the caller's process, with no sockets and no clock."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar, get_args

import numpy as np
from numpy.typing import ArrayLike

from franka_sim._util.memory import remember
from franka_sim._util.schema import Invalid, one_of, parse
from franka_sim.api import answers, requests
from franka_sim.api.control import Control, Gains
from franka_sim.api.errors import Refused
from franka_sim.api.variations import Vary
from franka_sim.apps.actions import Actions
from franka_sim.robot.fci.enums import Command, Controller
from franka_sim.robot.fci.robot import STATE
from franka_sim.robot.firmware.arm.arm import Arm
from franka_sim.robot.firmware.motion import Rejected
from franka_sim.robot.firmware.robot import Robot
from franka_sim.server.rig import faults, report, rig
from franka_sim.server.rig.controls import Controls
from franka_sim.server.rig.props import PropMover
from franka_sim.server.rig.snapshots import Snapshots
from franka_sim.world.scene.config import DEFAULT_RIG, ENGINES
from franka_sim.world.scene.loader import load_scene, with_arms
from franka_sim.world.sensors.lidar import as_scan, measure
from franka_sim.world.sensors.mounts import LIDARS
from franka_sim.world.sensors.scenery import Scenery

_Request = TypeVar("_Request")


class Rig:
    """The server's robots and physics in this process, ticked by the caller, 1 ms at a time.

    `tick` takes named set-points, and the robots' limits and reflexes apply as they do over FCI. Bad arguments raise
    ValueError and change nothing. A call of many ticks releases the GIL, so each thread may tick a rig of its own.

    A `role` is a robot's name, such as "arm" or "left". Methods with no description here are as in the control API.
    The setters of thresholds and impedances act at once, although a robot takes them only between motions, and they
    outlast `reset`. The arm follows positions and velocities with the kind of impedance that was set last, and with
    joint impedance at first. A change of kind stops the arm, which then goes on to its set-point. After a reflex, joint
    impedance holds the arm until it gets a control.
    """

    REMEMBERED = ("_controls", "_settings")

    def __init__(
        self,
        scene: str | Path = DEFAULT_RIG,
        *,
        seed: int = 0,
        enforce_motion_limits: bool = True,
        allow_incidents: bool = False,
        physics: str = "mujoco",
        sensors: str | None = None,
        dynamics: str | Path | Mapping[str, str | Path] | None = None,
    ) -> None:
        """`scene` and `sensors` are what the server's flags take. `dynamics` is a file for all arms, or one by role.

        A bad file raises SetupError.
        """
        seed = parse(requests.Reset, {"seed": seed}).seed or 0
        one_of("physics", physics, ENGINES)
        config = replace(load_scene(scene), seed=seed, enforce_motion_limits=enforce_motion_limits, physics=physics)
        config = with_arms(config, sensors, {} if dynamics is None else dynamics)
        self._rig = rig.SimulatedRig(config, has_clients=False)
        self._controls = Controls(self._rig, allow_incidents=allow_incidents)
        self._actions: dict[tuple[str, Control], Actions] = {}
        self._snapshots = Snapshots(self._rig)
        self._props = PropMover(self._rig)
        self._scenery: Scenery | None = None
        """The model that the lidars look at, once one has been read."""
        self._settings: dict[tuple[str, Command], dict[str, list[float]]] = {}
        """The fields of the last call of each arm's setters, which outlast a reset."""

    @property
    def controls(self) -> list[str]:
        """The names that `tick` takes."""
        return self._controls.names

    def reset(
        self,
        seed: int | None = None,
        *,
        randomize: bool | None = None,
        home_arms: bool = True,
        keyframe: str | None = None,
        vary: Vary | None = None,
    ) -> answers.Scene:
        """As POST /sim/scene/reset. It drops all controls, and keeps the thresholds and impedances."""
        asked = {"seed": seed, "randomize": randomize, "home_arms": home_arms, "keyframe": keyframe, "vary": vary}
        checked = parse(requests.Reset, asked)
        self._rig.reset(checked.seed, checked.randomize, checked.home_arms, checked.keyframe, checked.vary)
        for (role, command), fields in self._settings.items():
            self._configure(role, command, fields)
        self._controls.clear()
        return self.scene()

    def tick(self, controls: Mapping[str, float] | None = None, ticks: int = 1) -> None:
        """Runs that many milliseconds, up to an hour. A control holds until it is replaced.

        A reflex raises ReflexError and drops that robot's controls; giving it new ones recovers it. An incident
        raises IncidentError once, unless the rig allows incidents, and all controls hold. A safety stop raises
        SafetyStopError. A finger moves with the hand's delay, and the lift ends its running move before the next.
        """
        is_whole = type(ticks) is int or (hasattr(ticks, "__index__") and not isinstance(ticks, bool))
        if not (is_whole and 0 <= ticks <= requests.MOST_TICKS):
            raise Invalid("ticks", f"it must be a whole number from 0 to {requests.MOST_TICKS:,}; got {ticks!r}")
        if controls is not None:
            if not (type(controls) is dict or isinstance(controls, Mapping)):  # the second test is slow
                raise Invalid("controls", f"it must map names to numbers; got {controls!r}. For a count, give ticks=")
            self._controls.set(controls)
        self._controls.tick(ticks)

    def act(self, role: str, control: Control, action: ArrayLike) -> None:
        """Gives an arm and its gripper one Gymnasium action of the kind `control`. It holds until it is replaced."""
        one_of("role", role, self._rig.description.arms)
        one_of("control", control, get_args(Control))
        if (role, control) not in self._actions:
            self._actions[role, control] = Actions(self._rig, self._controls, control, only=role)
        actions = self._actions[role, control]
        actions.apply(actions.checked(action))

    def set_gains(self, role: str, **gains: ArrayLike) -> None:
        """Sets `Kq`, `Kqd`, `Kx` and `Kxd` of DROID's controller. Any that is left out gets DROID's own value.

        `Kq` is in Nm/rad and `Kqd` in Nm s/rad. `Kx` is in N/m and then Nm/rad, and `Kxd` in N s/m and then Nm s/rad.
        A stiffness may be up to 5000, and a damping up to 200.
        """
        one_of("role", role, self._rig.description.arms)
        self._controls.set_gains(role, parse(Gains, gains))

    def read(self, role: str) -> dict[str, Any]:
        """The RobotState that a client would get, by its fields' names, with the scene's noise and latency."""
        one_of("role", role, self._rig.robots)
        return dict(zip(STATE.names or (), self._rig.shown(role).array.copy()[0].item(), strict=True))

    def lidar(self, name: str) -> answers.Scan:
        """As GET /lidars/{name}: the newest scan of the mobile base's `front` or `rear` lidar."""
        with _refusing():
            capture = self._rig.senses.for_lidars()
        one_of("name", name, LIDARS)
        self._scenery = self._scenery or Scenery(self._rig.config)
        self._scenery.show(capture.positions, capture.appearance)
        return as_scan(measure(self._scenery, name, capture.time, capture.seed), capture.time)

    def imu(self) -> answers.Imu:
        """As GET /imu."""
        with _refusing():
            return self._rig.senses.imu()

    def state(self) -> answers.State:
        return report.state(self._rig)

    def contacts(self) -> answers.Contacts:
        return report.contacts(self._rig)

    def margins(self) -> answers.Margins:
        return report.margins(self._rig)

    def events(self, since: int = 0) -> answers.Events:
        """As GET /sim/events: the journal's events after that id."""
        return self._rig.journal.since(parse(requests.Since, {"since": since}).since)

    def scene(self) -> answers.Scene:
        return report.scene(self._rig)

    def task_status(self) -> answers.TaskStatus:
        if not self._rig.referee:
            raise Invalid("task", "this scene has none")
        return self._rig.referee.status()

    def place(
        self,
        name: str,
        position: Sequence[float],
        rpy: Sequence[float] | None = None,
        *,
        quaternion: Sequence[float] | None = None,
    ) -> None:
        """As POST /sim/props/{name}/place: puts an object or furniture at rest at that pose in the world."""
        pose = {"position": position, "rpy": rpy, "quaternion": quaternion}
        with _refusing():
            self._props.place(name, parse(requests.Placing, pose))

    def move_obstacle(
        self,
        name: str,
        waypoints: Sequence[Mapping[str, object]],
        *,
        speed: float = requests.Path.speed,
        loop: bool = False,
        max_force: float = requests.Path.max_force,
    ) -> None:
        """As POST /sim/props/{name}/move: sends furniture along a path, which it follows as the rig ticks."""
        path = {"waypoints": waypoints, "speed": speed, "loop": loop, "max_force": max_force}
        with _refusing():
            self._props.move(name, parse(requests.Path, path))

    def stop_obstacle(self, name: str) -> None:
        with _refusing():
            self._props.stop(name)

    def push(
        self, role: str, force: Sequence[float] = (0, 0, 0), torque: Sequence[float] = (0, 0, 0), *, duration: float
    ) -> None:
        """As POST /sim/robots/{role}/push: N and Nm along the robot's base frame, for `duration` s."""
        one_of("role", role, self._rig.robots)
        request = parse(requests.Push, {"force": force, "torque": torque, "duration": duration})
        faults.push(self._rig, self._rig.robots[role], request)

    def emergency_stop(self, role: str, pressed: bool = True) -> None:
        """As POST /sim/robots/{role}/emergency-stop. The next tick raises SafetyStopError."""
        self._cause(faults.emergency_stop, role, parse(requests.Button, {"pressed": pressed}))

    def safe_input(self, role: str, name: str, open: bool = True) -> None:
        """As POST /sim/robots/{role}/safe-input: opens or closes `x32` or `x33`."""
        self._cause(faults.safe_input, role, parse(requests.SafeInput, {"name": name, "open": open}))

    def tool_power(self, role: str, on: bool) -> None:
        """As POST /sim/robots/{role}/tool-power."""
        self._cause(faults.tool_power, role, parse(requests.Power, {"on": on}))

    def recover_safety(self, role: str) -> None:
        """As POST /sim/robots/{role}/recover-safety. It drops that robot's controls, and ticks while it is guided."""
        one_of("role", role, self._rig.robots)
        safety = self._rig.safety[role]
        if safety.flags.holds:
            self._rig.set_points[role].drop()
        safety.flags.is_news = False
        ends: list[bool] = []
        self._cause(faults.recover_safety, role, ends.append)
        while not ends:
            self.tick()
        if not ends[0]:
            raise Invalid("role", f"{role} was not guided back: {safety.cause}")

    def set_collision_behavior(
        self,
        role: str,
        lower_torque_thresholds: ArrayLike,
        upper_torque_thresholds: ArrayLike,
        lower_force_thresholds: ArrayLike,
        upper_force_thresholds: ArrayLike,
        **while_accelerating: ArrayLike,
    ) -> None:
        """As libfranka's: 7 torques in Nm, and 6 forces and moments in N and Nm. One number stands for all.

        Above a lower threshold the state shows a contact, and above an upper one a reflex stops the arm. A keyword such
        as `upper_force_thresholds_acceleration` gives another threshold for the time in which the arm accelerates.
        """
        given = {
            "lower_torque_thresholds": lower_torque_thresholds,
            "upper_torque_thresholds": upper_torque_thresholds,
            "lower_force_thresholds": lower_force_thresholds,
            "upper_force_thresholds": upper_force_thresholds,
        }
        for name in while_accelerating:
            one_of("keyword", name, [f"{each}_acceleration" for each in given])
        every = {f"{name}_{phase}": given[name] for name in given for phase in ("nominal", "acceleration")}
        every |= while_accelerating
        fields = {name: _numbers(name, values, 7 if "torque" in name else 6) for name, values in every.items()}
        self._configure(role, Command.SetCollisionBehavior, fields)

    def set_joint_impedance(self, role: str, K_theta: ArrayLike) -> None:
        """Chooses joint impedance, with 7 stiffnesses from 0 to 14,250 Nm/rad. One number stands for all."""
        self._configure(role, Command.SetJointImpedance, {"K_theta": _numbers("K_theta", K_theta, 7)})
        self._controls.use(role, Controller.JointImpedance)

    def set_cartesian_impedance(self, role: str, K_x: ArrayLike) -> None:
        """Chooses Cartesian impedance, with 3 stiffnesses from 10 to 3000 N/m, and then 3 from 1 to 300 Nm/rad."""
        self._configure(role, Command.SetCartesianImpedance, {"K_x": _numbers("K_x", K_x, 6)})
        self._controls.use(role, Controller.CartesianImpedance)

    def snapshots(self) -> answers.Snapshots:
        return self._snapshots.list()

    def save_snapshot(self, name: str = "default") -> answers.Snapshots:
        """Keeps this instant in memory, with the thresholds and impedances."""
        with _refusing():
            return self._snapshots.save(parse(requests.Snapshot, {"name": name}).name, remember(self))

    def restore_snapshot(self, name: str = "default") -> answers.Scene:
        """Goes back to that instant. It drops all controls, so a robot that was moving then brakes."""
        self._snapshots.restore(name)
        self._controls.clear()
        return self.scene()

    def delete_snapshot(self, name: str = "default") -> answers.Snapshots:
        return self._snapshots.delete(name)

    def _cause(self, fault: Callable[[rig.SimulatedRig, Robot, _Request], None], role: str, request: _Request) -> None:
        one_of("role", role, self._rig.robots)
        with _refusing():
            fault(self._rig, self._rig.robots[role], request)

    def _configure(self, role: str, command: Command, fields: dict[str, list[float]]) -> None:
        one_of("role", role, self._rig.robots)
        if not isinstance(arm := self._rig.robots[role], Arm):
            raise Invalid("role", "only an arm has collision thresholds and impedances")
        try:
            arm.settings.apply(command, fields)
        except Rejected as rejection:
            raise Invalid(str(rejection)) from None
        self._settings[role, command] = fields


@contextmanager
def _refusing() -> Iterator[None]:
    """Raises what the control API would refuse as a ValueError."""
    try:
        yield
    except Refused as refusal:
        raise Invalid(str(refusal)) from None


def _numbers(name: str, values: ArrayLike, count: int) -> list[float]:
    try:
        return [*np.full(count, np.asarray(values).astype(float, casting="safe"))]
    except (TypeError, ValueError):
        raise Invalid(name, f"it must be {count} numbers, or one for all; got {values!r}") from None
