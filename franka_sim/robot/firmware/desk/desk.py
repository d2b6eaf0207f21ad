"""The part of Desk that acts on a robot: brakes, operating mode, FCI, self-test, configuration, battery and power.

Logins and the control token are in `server/services/`, and both of Desk's HTTP APIs call this one state.
"""

from collections.abc import Callable, Mapping

import numpy as np

from franka_sim._util.compiled.pointers import word_at
from franka_sim._util.compiled.program import Step, call
from franka_sim._util.compiled.structs import Array, Struct, field, struct
from franka_sim._util.jit import kernel
from franka_sim._util.rigid import Inertial, Matrix, transform
from franka_sim._util.spatial import clamp
from franka_sim.api import desk_json
from franka_sim.api.answers import SAFE_INPUTS, SafetyStop
from franka_sim.api.devices import DeskStatus, EndEffector
from franka_sim.api.errors import BadValue, NoSuchPart, WrongState
from franka_sim.robot.fci.enums import RobotMode
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.firmware.arm.arm import Arm
from franka_sim.robot.firmware.desk.safety import SafetyController
from franka_sim.robot.firmware.mobile.spine import Spine
from franka_sim.robot.firmware.robot import Robot
from franka_sim.robot.firmware.tool import Tool

_PERIOD = 100  # ticks between two updates of Desk's clocks
_SELF_TEST_INTERVAL = 24 * 3600.0  # s
_SELF_TEST_WARNING = 2 * 3600.0  # s before it is due
_SELF_TEST_PERIODS = 10  # the length of a self-test
# The battery's rates in percent a second. Franka publishes none, so these are ours.
_STANDING, _DRIVING, _CHARGING = -100 / (8 * 3600), -100 / (4 * 3600), 100 / 3600


@struct
class Battery(Struct):
    """The base's battery. A charger is wherever the base stands, and driving off it ends the charge."""

    level: float  # percent
    charging: bool


@struct
class _Clocks(Struct):
    """All of Desk that changes with time alone."""

    self_test_due: float  # s until the next one
    self_test_left: int  # periods until the running one ends
    battery: Battery
    has_battery: bool


@kernel
def _pass_time(clocks: _Clocks, time_address: int, twist: Array) -> bool:
    """Runs the clocks, given the base's commanded twist. Returns whether that changes the robot's readiness."""
    if word_at(time_address) % _PERIOD:
        return False
    battery = clocks.battery
    before = clocks.self_test_due > 0, clocks.self_test_left > 0, battery.level > 0
    clocks.self_test_due = max(0.0, clocks.self_test_due - _PERIOD * DT)
    if clocks.self_test_left:
        clocks.self_test_left -= 1
        clocks.self_test_due = _SELF_TEST_INTERVAL
    if clocks.has_battery:
        driving = False
        for axis in range(6):
            driving = driving or twist[axis] != 0
        battery.charging = battery.charging and not driving
        rate = _CHARGING if battery.charging else _DRIVING if driving else _STANDING
        battery.level = clamp(battery.level + rate * (_PERIOD * DT), 0.0, 100.0)
    return before != (clocks.self_test_due > 0, clocks.self_test_left > 0, battery.level > 0)


class Desk:
    """One robot's switches and settings. A method that refuses raises a DeviceError, and changes nothing."""

    def __init__(
        self,
        robot: Robot,
        tool: Tool | None,
        spine: Spine | None,
        safety: SafetyController,
        mounting: Matrix,
        cold: bool,
    ) -> None:
        self._safety = safety
        self._robot = robot
        self._tool = tool
        self._spine = spine
        if spine:
            spine.set_power(not cold)
        self.on_fci: list[Callable[[bool], None]] = []
        self.fci_active = not cold
        self._locked = cold
        self._mode = "Execution"
        self._safety_error = False
        self._clocks = _Clocks(self_test_due=_SELF_TEST_INTERVAL, has_battery=not isinstance(robot, Arm))
        self._clocks.battery.level = 100.0
        self._self_test_waiters: list[Callable[[], None]] = []
        self._mounting = desk_json.angles_json(mounting)
        self._configured_tool: tuple[Inertial, Matrix] | None = None
        self._configured_mounting: Matrix | None = None
        self._end_effector = EndEffector(name="None")
        if isinstance(robot, Arm):
            model = robot.model
            name = "FrankaHand" if model.has_hand else "Other" if model.end_effector.mass else "None"
            self._end_effector = {"name": name, "params": desk_json.tool_json(model.end_effector, model.F_T_NE)}
        self._simulated_tool = self._end_effector
        self._apply()

    @property
    def busy(self) -> bool:
        return bool(self._clocks.self_test_left)

    @property
    def battery(self) -> Battery:
        if not self._clocks.has_battery:
            raise NoSuchPart("only the base has a battery")
        return self._clocks.battery

    def status(self) -> DeskStatus:
        due = self._clocks.self_test_due
        safety = self._safety.status()
        if self._safety_error and not safety["stop"]:
            cause = "a safety error, which was raised for a test"
            safety["stop"] = SafetyStop(
                type="SafetyError", cause=cause, obstacle="", needs_guiding=False, started=False
            )
        return DeskStatus(
            safety=safety,
            locked=self._locked or self._safety.is_locked,
            mode=self._mode,
            fci=self.fci_active,
            self_test="Running" if self.busy else "OK" if due > _SELF_TEST_WARNING else "Warning" if due else "Elapsed",
            self_test_remaining=int(due),
            safety_error=self._safety_error,
            not_ready=self._safety.reason or self._readiness()[1],
            end_effector=self._end_effector,
            simulated_tool=self._simulated_tool,
            mounting=self._mounting,
            tool_powered=bool(self._tool and self._tool.powered),
            spine_powered=bool(self._spine and self._spine.drive.is_powered),
            q=self._robot.state.q.tolist(),
        )

    def reapply(self) -> None:
        """Desk outlasts a reset of the scene, so its brakes and configuration are put on the robot again."""
        if self._configured_tool:
            self._arm().settings.set_end_effector(*self._configured_tool)
        if self._configured_mounting is not None:
            _mount(self._arm(), self._configured_mounting)
        self._apply()

    def before_step(self) -> Step:
        time = field(self._robot.timing.cycle, "time")
        return call(_pass_time, self._clocks, time.address, self._robot.state.O_dP_EE_d, then=self._update)

    def _update(self) -> None:
        while self._self_test_waiters and not self.busy:
            self._self_test_waiters.pop()()
        self._apply()

    def set_brakes(self, locked: bool) -> None:
        if not locked and self._safety_error:
            raise WrongState("SafetyError", "confirm the safety error first")
        if not locked and not self._clocks.self_test_due:
            raise WrongState("SelfTestsElapsed", "run the self-test first")
        if not locked:
            self._safety.unlock()
        self._locked = locked
        self._apply()

    def set_mode(self, mode: object) -> None:
        if mode not in ("Execution", "Programming"):
            raise BadValue(f"desiredOperatingMode must be Execution or Programming, not {mode!r}")
        self._mode = str(mode)
        self._apply()

    def set_fci(self, active: bool) -> None:
        if active and self._mode != "Execution":
            raise WrongState("NotInExecutionMode", "change to Execution first")
        if active and (standstill := self._safety.standstill):
            raise WrongState("MonitoredStandStill", standstill)
        if active != self.fci_active:
            self.fci_active = active
            for listener in self.on_fci:
                listener(active)
        self._apply()

    def start_self_test(self, on_end: Callable[[], None]) -> None:
        self._require_rest()
        self._clocks.self_test_left = _SELF_TEST_PERIODS
        self._self_test_waiters.append(on_end)
        self._apply()

    def start_recovery(self) -> None:
        """Opens the brakes if the arm must be guided back. No other recovery has anything to start."""
        if self._safety.needs_guiding:
            self.set_brakes(False)

    def confirm_safety_error(self) -> None:
        self._safety.confirm()
        self._safety_error = False
        self._apply()

    def reboot(self) -> None:
        """Takes no time. The robot's settings and robot time go on."""
        self._locked = True
        self._mode = "Execution"
        self._safety_error = False
        if self._spine:
            self._safety.set_power(False)
        self.set_fci(False)

    def set_spine_power(self, on: bool) -> None:
        if self._spine is None:
            raise NoSuchPart("only the base's Desk powers the spine")
        self._safety.set_power(on)

    def set_tool_power(self, on: bool) -> None:
        if self._tool is None:
            raise WrongState("NoEndEffector", "this robot has no gripper")
        self._safety.set_power(on)
        self._apply()

    def home_tool(self, on_end: Callable[[bool], None]) -> None:
        """Homes the Franka Hand, and then tells `on_end` whether that succeeded."""
        if not (self._tool and self._tool.can_home):
            raise WrongState("NoGripper", "this robot has no Franka Hand")
        self._tool.home(on_end)

    def set_end_effector(self, patch: Mapping[str, object]) -> None:
        """`patch` is Desk's JSON for an end effector. What it leaves out stays as it is."""
        arm = self._arm()
        config = desk_json.merged(self._end_effector, patch)
        params = desk_json.member(config, "params")
        self._configured_tool = desk_json.parse_tool(params)
        assert isinstance(params, dict)
        arm.settings.set_end_effector(*self._configured_tool)
        self._end_effector = EndEffector(name=str(desk_json.member(config, "name")), params=params)
        self._apply()

    def set_mounting(self, mounting: Mapping[str, object]) -> None:
        """`mounting` is Desk's JSON: an `orientation` with roll, pitch and yaw."""
        arm = self._arm()
        pose = transform(rpy=desk_json.angles(mounting, "orientation"))
        _mount(arm, pose)
        self._mounting = desk_json.angles_json(pose)
        self._configured_mounting = pose
        self._apply()

    def simulate(self, happenings: Mapping[str, object]) -> None:
        """Stands in for a person at the safety controls, or sets the time until the self-test or the battery."""
        clocks = self._clocks
        bounds = {"self_test_remaining": _SELF_TEST_INTERVAL} | ({"battery_level": 100} if clocks.has_battery else {})
        known = ("safety_error", "emergency_stop", "safe_inputs", "guide_back", *bounds)
        if unknown := happenings.keys() - known:
            raise BadValue(f"{min(unknown)} is not one of buttons, {', '.join(known)}")
        numbers = {
            name: desk_json.number(happenings, name, 0, most) for name, most in bounds.items() if name in happenings
        }
        if happenings.get("safety_error", True) is not True:
            raise BadValue("safety_error can only be true; Desk's recovery clears it")
        self._work_safety_controls(happenings)
        clocks.self_test_due = numbers.get("self_test_remaining", clocks.self_test_due)
        self._safety_error |= "safety_error" in happenings
        clocks.battery.level = numbers.get("battery_level", clocks.battery.level)
        self._apply()

    def _work_safety_controls(self, happenings: Mapping[str, object]) -> None:
        inputs = happenings.get("safe_inputs", {})
        if not (isinstance(inputs, dict) and all(k in SAFE_INPUTS and isinstance(v, bool) for k, v in inputs.items())):
            raise BadValue(f"safe_inputs must map {' or '.join(SAFE_INPUTS)} to true for closed, or false for open")
        if not isinstance(pressed := happenings.get("emergency_stop", False), bool):
            raise BadValue("emergency_stop must be true for pressed, or false for released")
        if happenings.get("guide_back", True) is not True:
            raise BadValue("guide_back can only be true")
        if "guide_back" in happenings:
            self._safety.guide_back()
        for name, is_closed in inputs.items():
            self._safety.set_input(name, not is_closed)
        if "emergency_stop" in happenings:
            self._safety.press(pressed)

    def _require_rest(self) -> None:
        if self._robot.motion is not None:
            raise WrongState("MotionRunning", "end the FCI motion first")

    def _arm(self) -> Arm:
        self._require_rest()
        if not isinstance(self._robot, Arm):
            raise NoSuchPart("the base has no such configuration")
        return self._robot

    def _readiness(self) -> tuple[RobotMode, str]:
        for blocked, mode, reason in (
            (self._safety_error, RobotMode.Other, "a safety error awaits confirmation in Desk"),
            (self._clocks.self_test_left, RobotMode.Other, "the self-test is running"),
            (not self._clocks.self_test_due, RobotMode.Other, "the self-test is overdue; run it in Desk"),
            (not self._clocks.battery.level, RobotMode.Other, "the battery is empty"),
            (self._locked, RobotMode.Other, "the brakes are locked; unlock them in Desk"),
            (self._mode != "Execution", RobotMode.UserStopped, "Desk is in Programming mode; change to Execution"),
        ):
            if blocked:
                return mode, reason
        return RobotMode.Idle, ""

    def _apply(self) -> None:
        self._locked |= self._safety_error or not self._clocks.self_test_due
        self._robot.set_ready(*self._readiness())
        self._safety.set_desk_brakes(self._locked)


def _mount(arm: Arm, pose: Matrix) -> None:
    """Turns the gravity that the controller assumes. The simulated world stays as it is."""
    arm.state.O_ddP_O = -np.linalg.norm(arm.model.gravity) * pose[2, :3]
