"""Makes one emulated robot follow one recorded robot: it starts each motion where that did, and sends its commands."""

from collections.abc import Iterator

import numpy as np
from construct import Container

from franka_sim._util.compiled.structs import Array
from franka_sim._util.jit import bind
from franka_sim._util.rigid import Inertial
from franka_sim.api.answers import Margin
from franka_sim.apps.comparison.bench import Bench, beyond_tool, weight
from franka_sim.apps.comparison.cycles import Cycle, Leg, Losses, Source, cycles, record
from franka_sim.apps.comparison.stretches import LENGTH, Stretch, stretch_of
from franka_sim.apps.comparison.torques import body, torques
from franka_sim.robot.fci.enums import Command, Controller, RobotMode
from franka_sim.robot.fci.robot import COMMAND, DT
from franka_sim.robot.fci.versions import LAST_PANDA, LATEST
from franka_sim.robot.firmware.arm.arm import Arm
from franka_sim.robot.firmware.arm.checks import TORQUE_RATE
from franka_sim.robot.firmware.arm.sensing import refresh_poses
from franka_sim.robot.firmware.arm.settings import matrix
from franka_sim.robot.firmware.cycle import open_command
from franka_sim.robot.firmware.motion import Motion
from franka_sim.robot.firmware.safety.rules import SMOOTHNESS, Rule, rules_in
from franka_sim.robot.firmware.timing import MOST_LOST
from franka_sim.server.rig.rig import SimulatedRig

_ECHO = ("q_d", "dq_d", "ddq_d", "tau_J_d")
_CARTESIAN_ECHO = ("O_T_EE_c", "O_dP_EE_c", "O_ddP_EE_c", "elbow_c", "delbow_c", "ddelbow_c")
_FRAMES_AND_LOAD = ("NE_T_EE", "EE_T_K", "m_load", "F_x_Cload", "I_load")
_NEEDS_EXACT = {rule.name.lower() for rule in (*rules_in(SMOOTHNESS), Rule.LOST_PACKETS)}
_TILTED = 0.5  # m/s^2 between two gravities


class Follower:
    """Call `before` and `after` around each tick of the rig. `role` is the run's name for the robot."""

    def __init__(self, rig: SimulatedRig, bench: Bench, source: Source, role: str, notes: dict[str, None]) -> None:
        self.role = role
        self.robot = robot = rig.robots[bench.roles[role]]
        self.margins: dict[str, Margin] = {}  # by rule, with the run's ticks as times
        self.leg: Leg | None = None  # the one that the robot follows
        self.has_tripped = False  # in this leg
        self.standing = Inertial()  # the payload that the rig's last reset gave it
        self._rig = rig
        self._bench = bench
        self._source = source
        self._notes = notes
        self.losses = Losses()
        self._cycles = self.losses.counting(cycles(source, role))
        self.next: Cycle | None = next(self._cycles, None)
        self._rows: list[tuple[int, bytes, bytes]] = []
        self._began = 0  # the rig's robot time at the leg's start
        self._coasts_until = 0
        self._reflexes = {at: event for at, event in source.run.reflexes if event["role"] == role}
        self._open_command = bind(open_command, robot.timing.cycle, robot.timing.command)
        is_panda = isinstance(robot, Arm) and robot.model.is_panda
        robot.connect(source.run.robots[role].protocol or (LAST_PANDA if is_panda else LATEST))

    @property
    def is_exact(self) -> bool:
        """Whether the robot gets the client's own commands, so that their smoothness can be judged."""
        return self._source.is_exact and not (self.leg and self.leg.is_echo)

    def before(self, tick: int) -> None:
        cycle = self.next
        if not cycle or cycle.tick != tick:
            return
        if cycle.leg is not self.leg:
            self.leave(tick - 1)
            self._join(cycle)
        if self.leg and cycle.command:
            self._send(cycle.command)

    def after(self, tick: int) -> Iterator[Stretch]:
        cycle = self.next
        if not cycle or cycle.tick != tick:
            if self.leg and (tick >= self._coasts_until or self.has_tripped):
                self.leave(tick)
            return
        self.next = next(self._cycles, None)
        if not (leg := self.leg):
            return
        ends = not self.next or self.next.leg is not leg
        if cycle.state:
            self._rows.append((tick, cycle.state, bytes(self._rig.shown(self.robot.role).data)))
        if self._rows and (ends or (cycle.state and tick - self._rows[0][0] >= LENGTH - 1)):
            stretch = stretch_of(self.role, leg, self._rows)
            self._rows = []
            yield stretch
            if leg.controller is Controller.ExternalController and not (ends or self._source.feedback):
                self._restart(stretch)
        if ends:
            self._end(leg, tick)

    def leave(self, tick: int) -> None:
        """Ends the robot's motion, which the recorded robot has ended by that tick."""
        if not self.leg:
            return
        for margin in self.robot.margins.since_reset():
            time = round(1000 * margin["time"])
            known = self.margins.get(margin["rule"])
            is_valid = time >= self._began and (self.is_exact or margin["rule"] not in _NEEDS_EXACT)
            if is_valid and (not known or margin["share"] > known["share"]):
                self.margins[margin["rule"]] = margin | {"time": tick - self._rig.time + time}
        self.leg = None
        self.robot.give_back()

    def _end(self, leg: Leg, tick: int) -> None:
        """After a recorded reflex the motion coasts on without commands, so that ours may come a little later."""
        if leg.finish:
            self._send(leg.finish)
            self.robot.settle()
        reflex = next((self._reflexes[at] for at in (tick - 1, tick, tick + 1) if at in self._reflexes), None)
        if reflex and not self.has_tripped:
            is_starved = "communication_constraints_violation" in reflex["errors"]
            self._coasts_until = tick + MOST_LOST - (0 if is_starved else 2)
        else:
            self.leave(tick)

    def _send(self, command: bytes) -> None:
        robot = self.robot
        if not self._open_command():
            return
        if (client := self._source.feedback) and isinstance(robot, Arm):
            state, data = robot.state, robot.data
            sent = np.frombuffer(command, COMMAND).copy()
            torque = client.kp * (sent["q_c"][0] - state.q) - client.kd * state.dq
            for sign, speeds in ((1, state.dq), (-1, data.zeros)) if client.coriolis else ():
                torque += sign * torques(data, state, state.q, speeds, data.zeros)
            step = np.clip(client.filter_gain * (torque - state.tau_J_d), -TORQUE_RATE * DT, TORQUE_RATE * DT)
            sent["tau_J_d"] = state.tau_J_d + step
            command = sent.tobytes()
        robot.timing.command.data[:] = command

    def _join(self, cycle: Cycle) -> None:
        robot = self.robot
        leg = cycle.leg
        before = record(leg.before)
        if robot.mode is RobotMode.Reflex:
            robot.request(Command.AutomaticErrorRecovery, Container(), lambda _: None)
            robot.settle(hurried=True)
        if isinstance(robot, Arm):
            self._place(robot, before, leg)
        elif leg.is_under_way and (not cycle.state or np.abs(record(cycle.state)["O_dP_EE_c"]).max() > 1e-3):
            note = f"{self.role} cannot be restarted while it drives, so it is compared from its next stop."
            self._notes[note] = None
            return
        self._began = self._rig.time
        self.has_tripped = False
        robot.join(Motion(leg.generator, leg.controller, lambda _: None, robot.protocol), leg.is_under_way)
        if robot.motion:
            self.leg = leg
        else:
            when = self._source.run.timeline.stamp(cycle.tick)
            self._notes[f"The emulator rejects the motion of {self.role} at {when}, so that is not compared."] = None

    def _place(self, arm: Arm, before: np.void, leg: Leg) -> None:
        """Gives the arm the recorded configuration, load, pose and echo."""
        plant = self._rig.plant
        state = arm.state
        fields = self._source.fields
        held = weight(arm.model, state.O_ddP_O, state.q, plant.payload(arm.role))
        gravity, shown = self._bench.gravity, before["O_ddP_O"]
        if gravity is None and len(self._rig.robots) == 1 and shown.any():
            gravity = shown if np.linalg.norm(shown - state.O_ddP_O) > _TILTED else None
        if gravity is not None:
            state.O_ddP_O = gravity
            plant.model.opt.gravity = self._rig.description.arms[arm.role].mounting[:3, :3] @ gravity
        if "m_ee" in fields:
            for name in _FRAMES_AND_LOAD:
                state[name] = before[name]
            arm.settings.set_end_effector(body(before, "ee"), matrix(before["F_T_NE"]))
        elif self._bench.end_effector:
            arm.settings.set_end_effector(self._bench.end_effector, matrix(state.F_T_NE))
        load = self._load(arm, before, held)
        if load.mass or plant.payload_mass(arm.role):
            plant.attach_payload(arm.role, load)
        twists = weight(arm.model, state.O_ddP_O, before["q"], load) - held
        if leg.is_under_way and "tau_J" in fields:  # the gears also bear friction and acceleration
            twists = before["tau_J"] - state.tau_J
        self._displace(arm, before["q"] - state.q, before["dq"] - state.dq, twists)
        if not leg.is_under_way and "tau_J" in fields and self._bench.config.sensors == "real":
            readings = before["tau_J"]
            if "tau_ext_hat_filtered" in fields and "m_ee" in fields:  # less noisy
                rest = arm.data.zeros
                readings = before["tau_ext_hat_filtered"] + torques(arm.data, state, before["q"], rest, rest)
            plant.drives.load_friction(arm.role, readings)
        for name in _ECHO:
            state[name] = before[name]
        if not state.q_d.any():
            state.q_d = state.q
        refresh_poses(arm.data, state)
        for name in _CARTESIAN_ECHO if before["O_T_EE_c"].any() else ():
            state[name] = before[name]
        arm.data.commands_elbow = False

    def _load(self, arm: Arm, before: np.void, held: Array) -> Inertial:
        """What the arm carries beyond its tool: the configured load, unless the scene's fits the torques better."""
        if self._bench.end_effector:
            return self._bench.end_effector
        load = beyond_tool(arm)
        if not load.mass:
            return self.standing
        if "tau_J" not in self._source.fields:
            return load
        felt = before["tau_J"] - arm.state.tau_J + held
        configured, standing = (
            np.linalg.norm(felt - weight(arm.model, arm.state.O_ddP_O, before["q"], each))
            for each in (load, self.standing)
        )
        if configured <= standing:
            return load
        note = f"{self.role} is configured for {load.mass:.2f} kg that its torques do not show"
        self._notes[f"{note}, or that the scene has; the replay adds no load for it."] = None
        return self.standing

    def _restart(self, stretch: Stretch) -> None:
        assert isinstance(self.robot, Arm)
        real, own = stretch.first[-1], stretch.other[-1]
        self._displace(self.robot, real["q"] - own["q"], real["dq"] - own["dq"], np.zeros(7))

    def _displace(self, arm: Arm, angles: Array, speeds: Array, twists: Array) -> None:
        self._rig.plant.displace(arm.role, angles, speeds, twists)
        arm.displace(angles, speeds)
