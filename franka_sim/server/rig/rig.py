"""The simulated rig: every device's firmware on one physics plant, taken from one instant to another."""

from collections.abc import Callable, Mapping
from typing import Protocol

from franka_sim._util.compiled.program import LEAVE, Program, Step, call, sequence, unless
from franka_sim._util.compiled.structs import Struct, Switch, field, struct
from franka_sim._util.compiled.timer import Timer, counting_down
from franka_sim._util.jit import compile_kernels, kernel
from franka_sim._util.memory import remember
from franka_sim._util.schema import one_of
from franka_sim.api.variations import Span
from franka_sim.robot.fci.enums import Error, RobotMode
from franka_sim.robot.firmware.desk.desk import Desk
from franka_sim.robot.firmware.desk.safety import SafetyController
from franka_sim.robot.firmware.journal import Journal
from franka_sim.robot.firmware.mobile.spine import Lift
from franka_sim.robot.firmware.robot import Robot
from franka_sim.robot.firmware.tool import Tool
from franka_sim.server.needed_kernels import needed_by
from franka_sim.server.rig.builder import Devices
from franka_sim.server.rig.drivers.owners import Owners
from franka_sim.server.rig.drivers.pushes import Pushes
from franka_sim.server.rig.drivers.set_points import SetPointDriver
from franka_sim.server.rig.readout import Readout
from franka_sim.server.rig.senses import Senses
from franka_sim.server.rig.stability.watch import Watch
from franka_sim.server.rig.variations import Variations
from franka_sim.world.physics.drives import Drives
from franka_sim.world.physics.engines import build_plant
from franka_sim.world.physics.terms import Diverged
from franka_sim.world.scene.armatures import armatures
from franka_sim.world.scene.config import RigConfig
from franka_sim.world.scene.describe import describe
from franka_sim.world.scene.dynamics import arm_dynamics
from franka_sim.world.scene.layout import Layout, check_prop_joints, keyframe_joints, lay_out
from franka_sim.world.scene.loader import blaming
from franka_sim.world.scene.looks import draw_looks
from franka_sim.world.scene.tasks.referee import Referee

SETTLING = 100
"""Ticks that every reset runs, so that the first state shows torques and filters at rest."""
_QUIET = 1000  # ticks without a divergence, after which the next one is news again


class Driver(Protocol):
    """Something that acts on the rig before each tick. While it is `busy`, lockstep keeps ticking."""

    @property
    def busy(self) -> bool: ...

    def before_step(self) -> Step: ...

    def clear(self) -> None:
        """Stops acting, because the rig is about to jump to another instant."""


@struct
class Ticks(Struct):
    """A rig's two counts of ticks, which `SimulatedRig.time` and `elapsed` describe."""

    time: int
    elapsed: int


@kernel
def _count(ticks: Ticks) -> None:
    ticks.time += 1
    ticks.elapsed += 1


class SimulatedRig:
    """One scene's robots, tools, lift and Desks, joined to a physics plant and stepped together, 1 ms a tick.

    `robots`, `tools`, `safety` and `desks` are keyed by role. A tick runs the drivers, then the firmware's controllers,
    then one physics step, and then the robots' sensing and safety rules, the sensor noise and the task's referee.
    `readout` reads the result. `steps` lists all that, and `tick` runs them as one compiled call.

    It has no socket and no clock: the server, or `Rig` in the caller's process, decides when it ticks.
    """

    REMEMBERED = ("time", "layout", "senses")

    def __init__(self, config: RigConfig, has_clients: bool = True) -> None:
        """`has_clients` is False where no FCI client can move it, so that no packet can be lost."""
        self.config = config
        scene = config.scene
        self.description = description = describe(config)
        dynamics = arm_dynamics(config, description)
        drives = Drives(armatures(description, dynamics), dynamics, config.sensors == "real")
        compile_kernels(needed_by(scene, description))
        with blaming(config.scene_name):
            self.keyframes = keyframe_joints(scene, description, config.initial_q)
            self.plant = build_plant(config.physics, description, drives, config.preset.floor, scene.props)
            check_prop_joints(scene, self.plant.stage)
        self.ticks = Ticks()
        self.jumps = 0
        """The number of resets and restored snapshots so far."""
        self.layouts = 0
        """The number of times that the props were placed: by a jump, or by a reset of the objects alone."""
        self.divergence = ""
        """The explanation of the physics' last divergence."""
        self.diverged = Switch()
        """Turned on by a divergence, for a program to notice."""
        self._quiet_at = 0
        self._settling = Timer()
        self.layout = Layout(config.seed, True, scene.start)
        self.journal = Journal(lambda: self.time / 1000)
        self.pushes = Pushes(self.plant, description)
        devices = Devices(config, description, self.plant, drives, self.journal, self.pushes.acting_on)
        self.robots = devices.robots
        self.tools = devices.tools
        self.safety = devices.safety
        self.desks = devices.desks
        self.lift = devices.lift
        self.cadence = devices.policy.cadence
        with blaming(config.scene_name):
            self.variations = Variations(config, self.plant, devices, has_clients)
            task = scene.task
            self.referee = Referee(task, config, self.plant, description.arms, self.journal) if task else None
        self.readout = Readout(
            description, self.plant, devices, self.referee, lambda: self.time / 1000, self.appearance
        )
        self.senses = Senses(config, self.plant, self.ticks, self.appearance)
        self.noisy = devices.noisy
        self.shown = devices.shown
        lifts = [self.lift] if self.lift else []
        self.accessories: list[Desk | SafetyController | Tool | Lift] = [
            *self.desks.values(),
            *self.safety.values(),
            *self.tools.values(),
            *lifts,
        ]
        """The devices that are not robots. They work without a 1 kHz client."""
        self._firmware: list[Robot | Tool | Lift] = [*self.robots.values(), *self.tools.values(), *lifts]
        refereeing = self.referee.after_step(field(self.ticks, "time")) if self.referee else ()
        observers = [self._add_noise if self.noisy else (), self.senses.after_step(), refereeing]
        self._run_observers = Program(observers)
        desks = [desk.before_step() for desk in self.desks.values()]
        self._run_desks = Program(desks)
        self.set_points = {role: SetPointDriver(robot) for role, robot in self.robots.items()}
        self.owners = Owners(self.set_points, self.tools)
        self.watch = self.lift and Watch(description, self.plant, self.robots, self.lift, self.pushes, self.journal)
        """What tells of a mobile rig's incidents."""
        self._watchers = [part for each in (self.watch, *self.safety.values()) if each for part in each.parts]
        self._after_drivers = sequence(
            [driver.before_step() for driver in self.set_points.values()],
            desks,
            [device.before_step() for device in (*self.safety.values(), *self._firmware)],
            self.plant.stepping(self._stop_after),
            call(_count, self.ticks),
            self.plant.contact_log.after_step(field(self.ticks, "time")),  # so that a reflex can name these contacts
            [each.after_step() for each in (*self.robots.values(), *self.safety.values())],
            self.watch.after_step(self.owners.mirrored, field(self.ticks, "time")) if self.watch else (),
            observers,
        )
        self.drivers: list[Driver] = [self.pushes]
        """What moves the rig from inside the tick."""
        self.add_driver(self.owners)
        self._power_on = remember(*self._firmware, *self._watchers)
        self.reset()

    def add_driver(self, driver: Driver) -> None:
        """Puts a driver at the start of the tick, and builds `steps` anew."""
        self.drivers.append(driver)
        drivers = [each.before_step() for each in reversed(self.drivers)]
        # The plant prepares its step before the drivers act, so it does not matter if the server has done that.
        self.steps = sequence(self.plant.preparing(), drivers, self._after_drivers)
        self._tick = Program(self.steps)
        is_settled = [counting_down(self._settling), unless(field(self._settling, "left"), LEAVE)]
        self._settle = Program(self.steps, is_settled, repeats=True)  # in one call, which takes the GIL only once

    def tick(self) -> None:
        """Runs one millisecond of robot time."""
        self._tick()

    @property
    def time(self) -> int:
        """Robot time in ms: the number of physics steps since the last reset began."""
        return self.ticks.time

    @time.setter
    def time(self, time: int) -> None:
        self.ticks.time = time

    @property
    def elapsed(self) -> int:
        """The ticks since the start, which no reset rewinds or adds to."""
        return self.ticks.elapsed

    @property
    def busy(self) -> bool:
        """Whether a device has something to do that needs time, and no word from a client."""
        return any(each.busy for group in (self.robots.values(), self.accessories, self.drivers) for each in group)

    def doze(self) -> None:
        """Passes one millisecond in which only clocks run. The rig must be at rest, with nothing to disturb it."""
        self._run_desks()
        self.ticks.time += 1
        self.ticks.elapsed += 1
        for robot in self.robots.values():
            robot.doze(self.time)
        self._run_observers()

    def reset(
        self,
        seed: int | None = None,
        randomize: bool | None = None,
        home_arms: bool = True,
        keyframe: str | None = None,
        vary: Mapping[str, Span] | None = None,
    ) -> None:
        """Ends all motions, powers the firmware on anew and lays the scene out, as POST /sim/scene/reset does.

        The constructor ends with this too, so a reset equals a fresh start.
        """
        layout = self.variations.drawn(self._next_layout(seed, randomize, keyframe), vary or {})
        joints = self.keyframes[layout.keyframe]
        base = self.config.scene.all_keyframes[layout.keyframe].base or (0.0, 0.0, 0.0)
        if not home_arms:
            joints = {name: position for name, (position, _, _) in self.readout.joints().items()}
            base = self.plant.chassis.placement() if self.plant.chassis else base
        self._interrupt("a reset")
        self._power_on()
        for safety in self.safety.values():
            safety.resume(watching=False)
        self.time = 0
        self.plant.rewind(joints, base, layout.seed, self.variations.arms(layout))
        self.variations.vary_devices(layout)
        self._lay_out(layout, with_base=home_arms)
        if self.plant.chassis:
            self.plant.stand(self.plant.chassis.placement())  # again, because the furniture under it may have moved
        for device in self._firmware:
            device.adopt()
        self.variations.sag()
        for desk in self.desks.values():
            desk.reapply()
        self._settling.left = SETTLING
        self._settle()
        self.ticks.elapsed -= SETTLING
        self.diverged.on = False
        for robot in self.robots.values():
            robot.resume(keep_settings=False)
        for safety in self.safety.values():
            safety.resume(watching=True)
        for noisy in self.noisy.values():
            noisy.restart(layout.seed, self.time)
        self.senses.restart(layout.seed)
        if self.referee:
            self.referee.clear()
        self.journal.add_reset(str(layout), layout.varied)

    def reset_objects(
        self,
        seed: int | None = None,
        randomize: bool | None = None,
        keyframe: str | None = None,
        vary: Mapping[str, Span] | None = None,
    ) -> None:
        """Lays the props out anew, and starts the task again. The robots, their motions and robot time go on."""
        layout = self.variations.drawn(self._next_layout(seed, randomize, keyframe), vary or {}, self.layout.varied)
        self.layouts += 1
        with self.senses.laying_out():
            self.plant.rewind_props()
            self._lay_out(layout)
        if self.referee:
            self.referee.clear()
        self._tell_of_reset(f"the objects alone: {layout}")

    def appearance(self) -> list[float]:
        """All that a reset changes for the eye, other than the positions of joints and objects."""
        return self.plant.stage.appearance() + draw_looks(self.config.scene, self.layout)

    def snapshot(self) -> Callable[[], None]:
        """Returns a function that brings this instant back. Motions do not come back: their robots brake."""
        dragged = self.pushes.guiding
        others = [
            *(robot.timing for robot in self.robots.values()),
            *self._watchers,
            *(self.referee.parts if self.referee else []),
        ]
        recalls = (self.plant.remember(), remember(self, *self._firmware, *self.noisy.values(), *others))

        def restore() -> None:
            self._interrupt("a snapshot")
            for recall in recalls:
                recall()
            self.variations.vary_props(self.layout)
            for role, robot in self.robots.items():
                self.safety[role].resume(watching=True)
                robot.resume(keep_settings=True)
            if dragged:
                dragged.guide(False)  # the mouse that pressed its buttons has let go
            for tool in self.tools.values():
                tool.resume()
            for desk in self.desks.values():
                desk.reapply()
            self.senses.resume()
            self._tell_of_reset(f"a snapshot was restored: seed {self.layout.seed}")

        return restore

    def _add_noise(self) -> None:
        for noisy in self.noisy.values():
            noisy.after_step(self.ticks.time)

    def _next_layout(self, seed: int | None, randomize: bool | None, keyframe: str | None) -> Layout:
        scene = self.config.scene
        one_of("keyframe", keyframe := scene.start if keyframe is None else keyframe, scene.all_keyframes)
        seed = self.layout.seed + (randomize is True) if seed is None else seed
        return Layout(seed, randomize is not False, keyframe)

    def _lay_out(self, layout: Layout, with_base: bool = False) -> None:
        self.layout = layout
        if self.watch:
            self.watch.hush()
        self.variations.vary_props(layout)
        lay_out(self.config.scene, self.plant.stage, layout, self.plant.chassis if with_base else None)

    def _tell_of_reset(self, message: str) -> None:
        """Adds a reset to the journal, and repeats there each reflex that outlasts the reset."""
        self.journal.add_reset(message, self.layout.varied)
        for robot in self.robots.values():
            if robot.last_reflex and (robot.state.errors.any() or self.safety[robot.role].cause):
                self.journal.recall(robot.last_reflex)

    def _interrupt(self, cause: str) -> None:
        """Ends all that acts on the rig. Resets and snapshots both begin here, so that nothing outlasts either."""
        self.jumps += 1
        self.layouts += 1
        for robot in self.robots.values():
            self.safety[robot.role].interrupt()
            robot.interrupt(cause)
        for driver in self.drivers:
            driver.clear()
        for set_point in self.set_points.values():
            set_point.drop()
        self.pushes.guided = None
        self._stop_the_rest()

    def _stop_after(self, error: Diverged) -> None:
        """Turns a diverged physics step into a reflex on every robot."""
        self.diverged.on = True
        self.divergence = (
            f"{Error.instability_detected.name}\n    the physics has diverged, which a robot cannot do: {error}\n"
            "    everything was put at rest where it last moved at a sane speed\n"
            "    likely cause: a spring or a push too strong for a light body, or shapes that start inside each other"
        )
        news = self.elapsed >= self._quiet_at
        self._quiet_at = self.elapsed + _QUIET
        self._stop_the_rest()
        for device in self._firmware:
            device.adopt()
        for robot in self.robots.values():
            if news or robot.mode is not RobotMode.Reflex:
                robot.trip([Error.instability_detected], self.divergence)

    def _stop_the_rest(self) -> None:
        """Stops all but the robots: tools, the lift and pushes."""
        for tool in self.tools.values():
            tool.interrupt()
        if self.lift:
            self.lift.interrupt()
        self.pushes.clear()
