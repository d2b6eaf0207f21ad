"""Log lines for three things that puzzle the users of real arms, and that a robot does in silence."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from franka_sim._util.compiled.program import Step, call, when
from franka_sim._util.compiled.structs import Reals7, Struct, field, struct
from franka_sim._util.jit import kernel
from franka_sim.robot.fci.enums import Controller
from franka_sim.robot.firmware.arm.model import NO_WRENCH
from franka_sim.robot.firmware.arm.records import ArmData
from franka_sim.robot.firmware.arm.settings import Settings
from franka_sim.robot.firmware.records import RobotState

log = logging.getLogger(__name__)

_TURNED = 0.02  # rad by which a joint must have moved to count as drifting
_PUSHED = 1.5  # Nm of change in an external torque, which is more than a joint's friction explains
_EXTERNAL = Controller.ExternalController.value


@struct
class _Watch(Struct):
    """What the kernel looks out for, and what it has seen."""

    for_zero_wrench: bool
    for_drift: bool
    zero_wrench: bool
    drift: bool
    q: Reals7  # at the start of the motion
    tau_ext: Reals7  # at the start of the motion


@kernel
def _look(watch: _Watch, arm: ArmData, state: RobotState) -> None:
    if watch.for_zero_wrench:
        force = state.O_F_ext_hat_K
        watch.zero_wrench = force[0] == 0.0 and force[2] == 0.0 and state.tau_ext_hat_filtered[1] != 0.0
    if watch.for_drift:
        for i in range(7):
            pushed = abs(state.tau_ext_hat_filtered[i] - watch.tau_ext[i]) > _PUSHED
            if pushed or state.tau_J_d[i] != 0.0 or arm.controller != _EXTERNAL:
                watch.for_drift = watch.drift = False
                return
            watch.drift |= abs(state.q[i] - watch.q[i]) > _TURNED


@dataclass
class Hints:
    """Logs a stiffness that does not act, a wrench that reads zero, and a joint that drifts, once for a connection."""

    role: str
    data: ArmData
    state: RobotState
    settings: Settings
    contacts: Callable[[], list[str]]

    def __post_init__(self) -> None:
        self._watch = _Watch()
        self._told_of_stiffness = self._told_of_drift = False

    def connect(self) -> None:
        self._watch.for_zero_wrench = True
        self._told_of_stiffness = self._told_of_drift = False

    def begin_motion(self, controller: Controller) -> None:
        self._watch.q = self.state.q
        self._watch.tau_ext = self.state.tau_ext_hat_filtered
        self._watch.for_drift = controller is Controller.ExternalController and not self._told_of_drift
        unused = controller is Controller.JointImpedance and self.settings.has_own_cartesian_impedance
        if unused and not self._told_of_stiffness:
            self._told_of_stiffness = True
            log.warning(
                "%s: the stiffness from setCartesianImpedance does nothing in this motion, which runs under joint "
                "impedance; start it with ControllerMode kCartesianImpedance",
                self.role,
            )

    def after_step(self) -> Step:
        watch = self._watch
        return [
            call(_look, watch, self.data, self.state),
            when(field(watch, "zero_wrench"), self._tell_of_zero_wrench),
            when(field(watch, "drift"), self._tell_of_drift),
        ]

    def _tell_of_zero_wrench(self) -> None:
        self._watch.for_zero_wrench = self._watch.zero_wrench = False
        log.warning(
            "%s: the wrench is zero near a singularity, as on a robot: the Jacobian's least singular value is under "
            "%g, so O_F_ext_hat_K and the Cartesian collision thresholds miss any contact. tau_ext_hat_filtered and "
            "the joints' thresholds still work",
            *(self.role, NO_WRENCH),
        )

    def _tell_of_drift(self) -> None:
        self._watch.for_drift = self._watch.drift = False
        if self.contacts():
            return
        self._told_of_drift = True
        joint = int(np.argmax(np.abs(self.state.q - self._watch.q)))
        log.warning(
            "%s: joint %d turns by itself under zero torque. Its external torque read %.2f Nm at rest, which is %s",
            *(self.role, joint + 1, self._watch.tau_ext[joint]),
            "a load that setLoad has not declared"
            if self.data.ideal_sensors
            else "the torque sensor's offset, as on real arms, or a load that setLoad has not declared",
        )
