"""The part of Desk that acts on a robot: brakes, operating mode, FCI, self-test and configuration.

Logins and the control token are in `services/`, and both of Desk's HTTP APIs call this one state.
"""

import logging
from collections.abc import Callable
from typing import Any

import numpy as np

from franka_sim._util.rigid import transform
from franka_sim.fci.enums import RobotMode
from franka_sim.fci.gripper import GripperCommand
from franka_sim.fci.robot import DT
from franka_sim.firmware.arm.arm import Arm
from franka_sim.firmware.desk import values
from franka_sim.firmware.mobile.battery import Battery
from franka_sim.firmware.robot import Robot
from franka_sim.firmware.tools.hand import Hand
from franka_sim.firmware.tools.tool import Tool
from franka_sim.ipc.channel import Answer, Refused, Respond, refusal

log = logging.getLogger(__name__)

_PERIOD = 100  # ticks
_SELF_TEST_INTERVAL, _SELF_TEST_WARNING = 24 * 3600.0, 2 * 3600.0
_SELF_TEST_PERIODS = 10


class Desk:
    def __init__(self, robot: Robot, tool: Tool | None, mounting: Any, cold: bool) -> None:
        self._robot, self._tool = robot, tool
        self.on_fci: list[Callable[[bool], None]] = []
        self.fci_active, self._locked = not cold, cold
        self._mode, self._safety_error = "Execution", False
        self._self_test_due, self._self_test_left = _SELF_TEST_INTERVAL, 0
        self._self_test_waiters: list[Respond] = []
        self._mounting = values.angles_json(mounting)
        self._configured: dict[str, Any] = {}
        self._battery = None if isinstance(robot, Arm) else Battery()
        self._end_effector: dict[str, Any] = {"name": "None"}
        if isinstance(robot, Arm):
            model = robot.model
            name = "FrankaHand" if model.has_hand else "Other" if model.end_effector.mass else "None"
            self._end_effector = {"name": name, "params": values.tool_json(model.end_effector, model.F_T_NE)}
        self._apply()

    @property
    def busy(self) -> bool:
        return bool(self._self_test_left)

    def reapply(self) -> None:
        """Desk outlasts a reset of the scene, so its brakes and configuration are put on the robot again."""
        for route, body in self._configured.items():
            self._change(route, body)
        self._apply()

    def call(self, route: str, body: Any, respond: Respond) -> None:
        """Most routes answer with the status, after the change."""
        try:
            if route.startswith("battery/") and self._battery:
                return respond(Answer(200, self._battery.answer(route.removeprefix("battery/"))))
            if route == "homing":
                if not isinstance(self._tool, Hand):
                    raise Refused(424, "NoGripper", "this robot has no Franka Hand")
                return self._tool.request(
                    GripperCommand.Homing, None, lambda status: respond(Answer(424 if status else 200, {}))
                )
            if route == "check-end-effector":
                values.parse_tool(body["params"])
            elif route != "status":
                self._change(route, body)
                self._apply()
                log.info("%s desk: %s%s", self._robot.role, route, f" {body}" if isinstance(body, str | bool) else "")
        except Refused as refused:
            log.warning("%s desk: %s refused: %s", self._robot.role, route, refused)
            return respond(refusal(refused.status, refused.code, str(refused), refused.field))
        if route == "self-test" and body:
            self._self_test_waiters.append(respond)
        else:
            respond(Answer(200, self._status()))

    def before_step(self) -> None:
        if self._robot.time % _PERIOD:
            return
        self._self_test_due = max(0.0, self._self_test_due - _PERIOD * DT)
        if self._battery:
            self._battery.advance(_PERIOD * DT, bool(self._robot.state["O_dP_EE_d"].any()))
        if self._self_test_left:
            self._self_test_left -= 1
            self._self_test_due = _SELF_TEST_INTERVAL
        while self._self_test_waiters and not self._self_test_left:
            self._self_test_waiters.pop()(Answer(200, self._status()))
        if self._readiness() != self._applied:
            self._apply()

    def _change(self, route: str, body: Any) -> None:
        match route:
            case "locked":
                if not body:
                    self._require(not self._safety_error, "SafetyError", "confirm the safety error first")
                    self._require(self._self_test_due > 0, "SelfTestsElapsed", "run the self-test first")
                self._locked = body
            case "mode":
                if body not in ("Execution", "Programming"):
                    raise Refused(
                        400, "BadRequest", f"desiredOperatingMode must be Execution or Programming, not {body!r}"
                    )
                self._mode = body
            case "fci":
                self._require(not body or self._mode == "Execution", "NotInExecutionMode", "change to Execution first")
                self._set_fci(body)
            case "self-test":
                self._require_rest()
                self._self_test_left = _SELF_TEST_PERIODS
            case "recover":
                self._safety_error = False
            case "reboot":
                self._locked, self._mode, self._safety_error = True, "Execution", False
                self._set_fci(False)
            case "power":
                self._require(self._tool is not None, "NoEndEffector", "this robot has no gripper")
                assert self._tool
                self._tool.set_power(body)
            case "end-effector":
                arm, config = self._arm(), values.merged(self._end_effector, body)
                name = values.member(config, "name")
                arm.settings.set_end_effector(*values.parse_tool(values.member(config, "params")))
                self._end_effector = config | {"name": str(name)}
                self._configured[route] = self._end_effector
            case "mounting":
                arm, pose = self._arm(), transform(rpy=values.angles(body, "orientation"))
                arm.state["O_ddP_O"] = -np.linalg.norm(arm.model.gravity) * pose[2, :3]
                self._mounting, self._configured[route] = values.angles_json(pose), body
            case "simulate":
                self._simulate(body)
            case _:
                raise Refused(404, "NotFound", "only the base has a battery")

    def _simulate(self, body: dict[str, Any]) -> None:
        """What happens to a robot, as opposed to what a client asks of it."""
        bounds = {"self_test_remaining": _SELF_TEST_INTERVAL} | ({"battery_level": 100} if self._battery else {})
        if unknown := body.keys() - {"safety_error", *bounds}:
            raise Refused(400, "BadRequest", f"{min(unknown)} is not one of buttons, safety_error, {', '.join(bounds)}")
        numbers = {name: values.number(body, name, 0, most) for name, most in bounds.items() if name in body}
        if body.get("safety_error", True) is not True:
            raise Refused(400, "BadRequest", "safety_error can only be true; Desk's recovery clears it")
        self._self_test_due = numbers.get("self_test_remaining", self._self_test_due)
        self._safety_error |= "safety_error" in body
        if self._battery:
            self._battery.level = numbers.get("battery_level", self._battery.level)

    def _require(self, condition: bool, code: str, fix: str) -> None:
        if not condition:
            raise Refused(424, code, fix)

    def _require_rest(self) -> None:
        self._require(self._robot.motion is None, "MotionRunning", "end the FCI motion first")

    def _arm(self) -> Arm:
        self._require_rest()
        if not isinstance(self._robot, Arm):
            raise Refused(404, "NotFound", "the base has no such configuration")
        return self._robot

    def _set_fci(self, active: bool) -> None:
        if active != self.fci_active:
            self.fci_active = active
            for listener in self.on_fci:
                listener(active)

    def _readiness(self) -> tuple[RobotMode, str]:
        for blocked, mode, reason in (
            (self._safety_error, RobotMode.Other, "a safety error awaits confirmation in Desk"),
            (self._self_test_left, RobotMode.Other, "the self-test is running"),
            (not self._self_test_due, RobotMode.Other, "the self-test is overdue; run it in Desk"),
            (self._battery and not self._battery.level, RobotMode.Other, "the battery is empty"),
            (self._locked, RobotMode.Other, "the brakes are locked; unlock them in Desk"),
            (self._mode != "Execution", RobotMode.UserStopped, "Desk is in Programming mode; change to Execution"),
        ):
            if blocked:
                return mode, reason
        return RobotMode.Idle, ""

    def _apply(self) -> None:
        self._locked |= self._safety_error or not self._self_test_due
        self._applied = self._readiness()
        self._robot.set_ready(*self._applied)
        if isinstance(self._robot, Arm):
            self._robot.settings.lock_brakes(self._locked)

    def _status(self) -> dict[str, Any]:
        due = self._self_test_due
        self_test = (
            "Running" if self._self_test_left else "OK" if due > _SELF_TEST_WARNING else "Warning" if due else "Elapsed"
        )
        return {
            "brakes": ["Locked" if self._locked else "Unlocked"] * 7,
            "mode": self._mode,
            "fci": self.fci_active,
            "self_test": {"status": self_test, "remaining": int(due)},
            "safety_error": self._safety_error,
            "end_effector": self._end_effector,
            "mounting": self._mounting,
            "power": bool(self._tool and self._tool.powered),
            "q": self._robot.state["q"].tolist(),
        }
