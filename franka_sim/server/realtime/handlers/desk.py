"""The calls to the robots' Desks. Each change and each refusal gets a line in the log."""

import contextlib
import logging
from collections.abc import Iterator, Mapping

from franka_sim.api.desk_json import parse_tool
from franka_sim.api.errors import DeviceError, WrongState
from franka_sim.robot.firmware.desk.desk import Desk
from franka_sim.server.ipc.dispatcher import Handler, Respond
from franka_sim.server.ipc.messages import desk as messages

log = logging.getLogger(__name__)


class DeskHandlers:
    """Passes each message to the Desk of the robot that it names."""

    def __init__(self, desks: Mapping[str, Desk]) -> None:
        self._desks = desks

    def handlers(self) -> list[Handler]:
        return [
            messages.GetDeskStatus.handled_by(lambda message: self._desks[message.role].status()),
            messages.SetBrakes.handled_by(self._set_brakes),
            messages.SetMode.handled_by(self._set_mode),
            messages.SetFci.handled_by(self._set_fci),
            messages.RunSelfTest.handled_later_by(self._run_self_test),
            messages.ConfirmSafetyError.handled_by(self._confirm_safety_error),
            messages.Reboot.handled_by(self._reboot),
            messages.SetToolPower.handled_by(self._set_tool_power),
            messages.HomeTool.handled_later_by(self._home_tool),
            messages.SetEndEffector.handled_by(self._set_end_effector),
            messages.CheckEndEffector.handled_by(self._check_end_effector),
            messages.SetMounting.handled_by(self._set_mounting),
            messages.Simulate.handled_by(self._simulate),
            messages.GetBattery.handled_by(self._get_battery),
            messages.SetCharging.handled_by(self._set_charging),
        ]

    def _set_brakes(self, message: messages.SetBrakes) -> None:
        with self._changing(message.role, "locked", message.locked) as desk:
            desk.set_brakes(message.locked)

    def _set_mode(self, message: messages.SetMode) -> None:
        with self._changing(message.role, "mode", message.mode) as desk:
            desk.set_mode(message.mode)

    def _set_fci(self, message: messages.SetFci) -> None:
        with self._changing(message.role, "fci", message.active) as desk:
            desk.set_fci(message.active)

    def _run_self_test(self, message: messages.RunSelfTest, respond: Respond[None]) -> None:
        with self._changing(message.role, "self-test", message.wait) as desk:
            desk.start_self_test(lambda: respond(None))
        if not message.wait:
            respond(None)

    def _confirm_safety_error(self, message: messages.ConfirmSafetyError) -> None:
        with self._changing(message.role, "recover") as desk:
            desk.confirm_safety_error()

    def _reboot(self, message: messages.Reboot) -> None:
        with self._changing(message.role, "reboot") as desk:
            desk.reboot()

    def _set_tool_power(self, message: messages.SetToolPower) -> None:
        with self._changing(message.role, "power", message.on) as desk:
            desk.set_tool_power(message.on)

    def _home_tool(self, message: messages.HomeTool, respond: Respond[None]) -> None:
        with self._trying(message.role, "homing") as desk:
            desk.home_tool(lambda done: respond(None if done else WrongState("Failed", "homing failed")))

    def _set_end_effector(self, message: messages.SetEndEffector) -> None:
        with self._changing(message.role, "end-effector") as desk:
            desk.set_end_effector(message.patch)

    def _check_end_effector(self, message: messages.CheckEndEffector) -> None:
        with self._trying(message.role, "check-end-effector"):
            parse_tool(message.params)

    def _set_mounting(self, message: messages.SetMounting) -> None:
        with self._changing(message.role, "mounting") as desk:
            desk.set_mounting(message.mounting)

    def _simulate(self, message: messages.Simulate) -> None:
        with self._changing(message.role, "simulate") as desk:
            desk.simulate(message.happenings)

    def _get_battery(self, message: messages.GetBattery) -> messages.BatteryStatus:
        battery = self._desks[message.role].battery
        return messages.BatteryStatus(battery.level, battery.charging)

    def _set_charging(self, message: messages.SetCharging) -> None:
        self._desks[message.role].battery.charging = message.on

    @contextlib.contextmanager
    def _trying(self, role: str, what: str) -> Iterator[Desk]:
        try:
            yield self._desks[role]
        except DeviceError as error:
            log.warning("%s desk: %s refused: %s", role, what, error)
            raise

    @contextlib.contextmanager
    def _changing(self, role: str, what: str, value: object = None) -> Iterator[Desk]:
        with self._trying(role, what) as desk:
            yield desk
        log.info("%s desk: %s%s", role, what, "" if value is None else f" {value}")
