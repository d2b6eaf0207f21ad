"""The calls to the robots' Desks. Each change and each refusal gets a line in the log."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from franka_sim.api.desk_json import parse_tool
from franka_sim.api.errors import DeviceError, WrongState
from franka_sim.robot.firmware.desk.desk import Desk
from franka_sim.server.ipc.dispatcher import Handler, Respond
from franka_sim.server.ipc.messages import desk as messages

log = logging.getLogger(__name__)

_M = TypeVar("_M", bound=messages.DeskMessage[Any])


@dataclass
class DeskHandlers:
    """Passes each message to the Desk of the robot that it names."""

    _desks: Mapping[str, Desk]

    def handlers(self) -> list[Handler]:
        change = self._change
        return [
            messages.GetDeskStatus.handled_by(lambda message: self._desks[message.role].status()),
            change(messages.SetBrakes, "locked", lambda desk, to: desk.set_brakes(to.locked), lambda to: to.locked),
            change(messages.SetMode, "mode", lambda desk, to: desk.set_mode(to.mode), lambda to: to.mode),
            change(messages.SetFci, "fci", lambda desk, to: desk.set_fci(to.active), lambda to: to.active),
            change(messages.SetToolPower, "power", lambda desk, to: desk.set_tool_power(to.on), lambda to: to.on),
            change(messages.SetSpinePower, "spine", lambda desk, to: desk.set_spine_power(to.on), lambda to: to.on),
            change(messages.SetEndEffector, "end-effector", lambda desk, to: desk.set_end_effector(to.patch)),
            change(messages.SetMounting, "mounting", lambda desk, to: desk.set_mounting(to.mounting)),
            change(messages.Simulate, "simulate", lambda desk, asked: desk.simulate(asked.happenings)),
            change(messages.StartRecovery, "start of the recovery", lambda desk, _: desk.start_recovery()),
            change(messages.ConfirmSafetyError, "recover", lambda desk, _: desk.confirm_safety_error()),
            change(messages.Reboot, "reboot", lambda desk, _: desk.reboot()),
            messages.RunSelfTest.handled_later_by(self._run_self_test),
            messages.HomeTool.handled_later_by(self._home_tool),
            messages.CheckEndEffector.handled_by(self._check_end_effector),
            messages.GetBattery.handled_by(self._get_battery),
            messages.SetCharging.handled_by(self._set_charging),
        ]

    def _change(
        self, kind: type[_M], what: str, apply: Callable[[Desk, _M], None], value: Callable[[_M], object] | None = None
    ) -> Handler:
        """The handler of a change. The log calls it `what`, and shows its `value`."""

        def run(message: _M) -> None:
            self._try(message.role, what, lambda desk: apply(desk, message))
            log.info("%s desk: %s%s", message.role, what, f" {value(message)}" if value else "")

        return kind.handled_by(run)

    def _try(self, role: str, what: str, act: Callable[[Desk], object]) -> None:
        try:
            act(self._desks[role])
        except DeviceError as error:
            log.warning("%s desk: %s refused: %s", role, what, error)
            raise

    def _run_self_test(self, message: messages.RunSelfTest, respond: Respond[None]) -> None:
        self._try(message.role, "self-test", lambda desk: desk.start_self_test(lambda: respond(None)))
        log.info("%s desk: self-test %s", message.role, message.wait)
        if not message.wait:
            respond(None)

    def _home_tool(self, message: messages.HomeTool, respond: Respond[None]) -> None:
        failed = WrongState("Failed", "homing failed")
        self._try(message.role, "homing", lambda desk: desk.home_tool(lambda done: respond(None if done else failed)))

    def _check_end_effector(self, message: messages.CheckEndEffector) -> None:
        self._try(message.role, "check-end-effector", lambda _: parse_tool(message.params))

    def _get_battery(self, message: messages.GetBattery) -> messages.BatteryStatus:
        battery = self._desks[message.role].battery
        return messages.BatteryStatus(battery.level, battery.charging)

    def _set_charging(self, message: messages.SetCharging) -> None:
        self._desks[message.role].battery.charging = message.on
