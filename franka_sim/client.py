"""A client of the control API. Answers are plain dictionaries; docs/control-api.md describes the routes."""

import json
import os
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Mapping, Sequence
from typing import TypeVar, cast

from franka_sim.api import answers, requests
from franka_sim.api.requests import PORT, Route
from franka_sim.api.variations import Vary

__all__ = ["SimClient", "SimError"]

_LENGTHY = (
    requests.RECOVER_SAFETY,
    requests.STEP,
    requests.ADVANCE,
    requests.VIDEO,
    requests.RECORD_START,
    requests.RECORD_STOP,
)
_Request = TypeVar("_Request")
_Answer = TypeVar("_Answer")
_ZERO = (0.0, 0.0, 0.0)


class SimError(Exception):
    """A failed call. `status` is the HTTP status, or None with no answer. `field` names what was wrong, if known."""

    def __init__(self, message: str, status: int | None = None, field: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.field = field


class SimClient:
    """The control API, with a method for each route. A refusal, or no answer in `timeout` seconds, raises SimError.

    Units are SI. Times are robot time, which is the simulated clock, and a tick is 1 ms of it. A `role` is a robot's
    name, such as "arm", "left" or "base". Quaternions have w first. A refused call changes nothing. Answers are plain
    dictionaries, whose keys are in franka_sim.api.answers. protocols/control.openapi.json has each argument's range.
    """

    def __init__(self, url: str | None = None, token: str | None = None, timeout: float = 60.0) -> None:
        """The defaults are $FRANKA_SIM_API, or else the usual address, and $FRANKA_SIM_API_TOKEN."""
        url = url or os.environ.get("FRANKA_SIM_API") or f"127.0.0.1:{PORT}"
        self.url = (url if "://" in url else f"http://{url}").rstrip("/")
        self._token = token or os.environ.get("FRANKA_SIM_API_TOKEN")
        self._timeout = timeout
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))  # a lab's proxy cannot reach it

    def state(self) -> answers.State:
        """The ground truth, without sensor noise: modes, errors, joints in rad, and world poses in m."""
        return self._call(requests.STATE)

    def events(self, since: int = 0) -> answers.Events:
        """The events after the id `since`: motions, commands, explained reflexes, faults and resets.

        An answer has at most the last 1000. Older reflexes, incidents, rejections and limit warnings keep up to 500 of
        those places. Give an answer's `last_id` as the next `since`.
        """
        return self._call(requests.EVENTS, since=since)

    def contacts(self) -> answers.Contacts:
        """What touches what, and each pair's peak force in N in any 1 ms step since the reset."""
        return self._call(requests.CONTACTS)

    def margins(self) -> answers.Margins:
        """Each robot's greatest share of each limit since the reset, the closest first. A reflex begins at 1."""
        return self._call(requests.MARGINS)

    def deadline(self) -> answers.Deadlines:
        """How long each robot's client takes to answer a state, in its slowest motion since the reset."""
        return self._call(requests.DEADLINE)

    def health(self) -> answers.Health:
        """The server's rate and lag, late and lost packets, the robots that lockstep waits for, and its services."""
        return self._call(requests.HEALTH)

    def scene(self) -> answers.Scene:
        """The physics engine, the poses, colours, lights and cameras, and the drawn values as `varied`."""
        return self._call(requests.SCENE)

    def task_status(self) -> answers.TaskStatus:
        """The task's `success`, its `score` from 0 to 1, and its stages. It fails if the scene has no task."""
        return self._call(requests.TASK_STATUS)

    def pause(self) -> answers.Done:
        """Stops robot time. Clients stay connected, and lose no packet."""
        return self._call(requests.PAUSE)

    def resume(self) -> answers.Done:
        """Lets robot time run again."""
        return self._call(requests.RESUME)

    def step(self, ticks: int = 1) -> answers.Done:
        """Runs `ticks` ms while paused or in lockstep, and then returns.

        It waits for any client that is in a motion, so do not call it from that client's control loop. A pause, a reset
        or the time limit cuts it short with the status 409.
        """
        return self._call(requests.STEP, ticks=ticks)

    def advance(
        self,
        ticks: int,
        *,
        roles: Sequence[str] = (),
        commands: int = 0,
        grippers: Mapping[str, float] | None = None,
        lift: float | None = None,
    ) -> answers.Done:
        """Pauses, runs exactly `ticks` ms, and returns when every controller has answered the last state.

        It first waits until the robots in `roles` are in a motion, and until other threads have sent `commands`
        commands to grippers and the lift since the last advance. After 30 s of waiting it fails, and no time passes.

        `grippers`, such as {"arm": 0.0}, and `lift` are set-points in place of such commands. A width of 0 grasps.
        pylibfranka holds the GIL while it waits, so its gripper needs these set-points or a process of its own.
        """
        return self._call(requests.ADVANCE, ticks=ticks, roles=roles, commands=commands, grippers=grippers, lift=lift)

    def time_limit(self, ticks: int | None) -> answers.Done:
        """Stops robot time after `ticks` more ms. The limit outlasts resets, until it is given as None."""
        return self._call(requests.TIME_LIMIT, ticks=ticks)

    def set_rate(self, rate: float) -> answers.Done:
        """Sets the seconds of robot time in each second of wall time, as --rate does. Lockstep refuses it."""
        return self._call(requests.SET_RATE, rate=rate)

    def start_together(self, roles: Sequence[str]) -> answers.Done:
        """In lockstep, starts these robots' next motions on the same tick. An empty list calls that off."""
        return self._call(requests.START_TOGETHER, roles=roles)

    def reset(
        self,
        seed: int | None = None,
        *,
        randomize: bool | None = None,
        home_arms: bool = True,
        keyframe: str | None = None,
        objects_only: bool = False,
        vary: Vary | None = None,
    ) -> answers.Scene:
        """Starts afresh, bit for bit, and returns the new `scene`.

        `seed` decides the poses, colours and lights, and the sensors' noise and offsets. It defaults to the last seed
        or, with `randomize=True`, to the one after it. `randomize=False` puts everything where the scene file has it,
        and turns off the scene's variations but not those of `vary`. `keyframe` names the robots' starting pose.
        `home_arms=False` leaves the arms, the fingers, the lift and the base where they are. `vary`, such as
        {"payload": (0, 2)}, gives variations until the next reset.

        Motions end with Preempted, gripper commands with Aborted, and a move of the lift with SwitchedOff.
        Teleoperation, homing and a dataset's open episode end too. Reflexes, faults and settings are cleared. A pause,
        the rate, Desk's state and the settings of a client that is still connected are kept.

        `objects_only=True` only lays out the props, restarts the task and ends an open episode. Motions, teleoperation,
        margins and robot time go on, and `vary` then takes only `mass` and `friction`.
        """
        layout = {"seed": seed, "randomize": randomize, "keyframe": keyframe, "vary": vary}
        return self._call(requests.RESET, **layout, home_arms=home_arms, objects_only=objects_only or None)

    def snapshots(self) -> answers.Snapshots:
        """Lists the saved snapshots."""
        return self._call(requests.SNAPSHOTS)

    def save_snapshot(self, name: str = "default") -> answers.Snapshots:
        """Keeps this instant in the server's memory, which holds up to 64 of them.

        A snapshot has the physics, settings, reflexes, payloads, variations, obstacles' paths, margins and the task's
        progress.
        """
        return self._call(requests.SAVE_SNAPSHOT, name=name)

    def restore_snapshot(self, name: str = "default") -> answers.Scene:
        """Goes back to a saved instant.

        It ends all that a reset ends, including pushes and packet faults, so a robot that was moving brakes.
        """
        return self._call(requests.RESTORE_SNAPSHOT, name=name)

    def delete_snapshot(self, name: str = "default") -> answers.Snapshots:
        """Forgets a snapshot."""
        return self._call(requests.DELETE_SNAPSHOT, name=name)

    def place(
        self,
        name: str,
        position: Sequence[float],
        rpy: Sequence[float] | None = None,
        *,
        quaternion: Sequence[float] | None = None,
    ) -> answers.Done:
        """Puts an object or furniture at rest at a `position` in m in the world. What stood on it stays behind.

        Its orientation is `rpy` in rad or `quaternion`, and with neither it stays as it is. A pose over 1 mm inside
        something that the prop collides with is refused with the status 409.
        """
        return self._call(requests.PLACE, name, position=position, rpy=rpy, quaternion=quaternion)

    def move_obstacle(
        self,
        name: str,
        waypoints: Sequence[Mapping[str, object]],
        *,
        speed: float | None = None,
        loop: bool = False,
        max_force: float | None = None,
    ) -> answers.Done:
        """Sends furniture in straight lines through the waypoints, at `speed` m/s (0.5 by default).

        A waypoint has a `position` in m in the world. It may have `rpy` in rad or `quaternion`, and a `duration` in s
        that replaces the speed. With `loop`, the furniture returns to its start and goes round again. A force above
        `max_force` N (200 by default) holds it up.

        The path follows robot time, so in lockstep it repeats bit for bit. `obstacles` in `state` shows its progress. A
        new path, `place` or any reset ends it.
        """
        return self._call(
            requests.MOVE_OBSTACLE, name, waypoints=waypoints, speed=speed, loop=loop, max_force=max_force
        )

    def stop_obstacle(self, name: str) -> answers.Done:
        """Ends that furniture's path where it is."""
        return self._call(requests.STOP_OBSTACLE, name)

    def push(
        self, role: str, force: Sequence[float] = _ZERO, torque: Sequence[float] = _ZERO, *, duration: float
    ) -> answers.Done:
        """Pushes the end effector, or the base at its origin, for `duration` s. It replaces that robot's last push.

        `force` is in N and `torque` in Nm, both in the robot's base frame.
        """
        return self._call(requests.PUSH, role, force=force, torque=torque, duration=duration)

    def payload(
        self, role: str, mass: float, centre: Sequence[float] | None = None, inertia: Sequence[float] | None = None
    ) -> answers.Done:
        """Hangs `mass` kg on the flange, unknown to the controller until `setLoad`. A mass of 0 takes it off.

        `centre` is in m in the flange's frame, and is 0.1 m along z by default. `inertia` has the three moments about
        it in kg m^2. The load replaces the scene's payload, and a varied one.
        """
        return self._call(requests.PAYLOAD, role, mass=mass, centre=centre, inertia=inertia)

    def user_stop(self, role: str, pressed: bool = True) -> answers.Done:
        """Presses or releases the user stop.

        Pressing it aborts the motion with EmergencyAborted. Motions and recovery are refused until it is released.
        """
        return self._call(requests.USER_STOP, role, pressed=pressed)

    def emergency_stop(self, role: str, pressed: bool = True) -> answers.Done:
        """Presses or releases the emergency stop, which is the input X3.1.

        An arm stops, locks its brakes and loses its tool's power. The base and the spine brake at once. On the mobile
        rig any role stops all three robots, and each needs its own recovery, by `recover_safety` or Desk. A reset
        undoes this call, as it does `safe_input` and `tool_power`, and a snapshot keeps them.
        """
        return self._call(requests.EMERGENCY_STOP, role, pressed=pressed)

    def safe_input(self, role: str, name: str, open: bool = True) -> answers.Done:
        """Opens or closes the safe input "x32" or "x33", as a door's switch would. By default, open stops the arm."""
        return self._call(requests.SAFE_INPUT, role, name=name, open=open)

    def tool_power(self, role: str, on: bool) -> answers.Done:
        """Cuts or restores the power of that arm's gripper (Franka's SEEPO). Without power, its commands fail."""
        return self._call(requests.TOOL_POWER, role, on=on)

    def recover_safety(self, role: str) -> answers.Done:
        """Guides the arm back if need be, confirms, unlocks and restores the power. It returns when that is done.

        It works with or without --desk. It is refused while the emergency stop is pressed, or while the input of a
        standstill rule is open.
        """
        return self._call(requests.RECOVER_SAFETY, role)

    def guide(self, role: str, pressed: bool = True) -> answers.Done:
        """Holds or releases the guiding buttons. The arm then follows pushes along the axes of `setGuidingMode`.

        A Panda needs the user stop down. An FR3 must be idle or, with --desk, in Programming mode.
        """
        return self._call(requests.GUIDE, role, pressed=pressed)

    def reflex(self, role: str, error: str) -> answers.Done:
        """Raises an error by its name in franka::Errors, such as "cartesian_reflex", in a motion or not."""
        return self._call(requests.REFLEX, role, error=error)

    def packets(
        self,
        role: str,
        *,
        drop: float = 0.0,
        drop_states: float = 0.0,
        delay: float = 0.0,
        delay_share: float = 1.0,
        duration: float | None = None,
        seed: int = 0,
    ) -> answers.Done:
        """Drops or delays a motion's packets for `duration` s, or else until the next such call or reset.

        `drop` and `drop_states` are the shares of commands and of states that are lost. `delay_share` of the commands
        come `delay` s late, in whole milliseconds. The robot takes no late answer, so such a command is lost, with
        those queued behind it. These faults add to a reset's variations. A call with only the role ends them.
        """
        shares = {"drop": drop, "drop_states": drop_states, "delay_share": delay_share}
        return self._call(requests.PACKETS, role, **shares, delay=delay, duration=duration, seed=seed)

    def link(self, role: str, connected: bool) -> answers.Done:
        """Cuts or restores the link to a robot and its gripper.

        A cut resets their connections and refuses new ones, whereas a real cable would fall silent. A 1 kHz motion ends
        with communication_constraints_violation.
        """
        return self._call(requests.LINK, role, connected=connected)

    def spine_fault(self) -> answers.Done:
        """Puts the lift into Fault, until its client sends `spine:fault-reset`."""
        return self._call(requests.SPINE_FAULT)

    def home(self, role: str, keyframe: str | None = None) -> answers.Done:
        """Starts a smooth move of that arm to a keyframe, by default the scene's `start`. It returns at once."""
        return self._call(requests.HOME, role, keyframe=keyframe)

    def teleop_start(
        self,
        leader: Mapping[str, object],
        follower: str = "all",
        hz: float = 60,
        *,
        control: str | None = None,
        gains: Mapping[str, Sequence[float]] | None = None,
    ) -> answers.TeleopStatus:
        """Makes the robot `follower`, or all, follow a leader at `hz` targets a second.

        The leader's `source` is "arm", "mirror", "gizmo", "replay" or "vr"; docs/teleop.md describes their other keys.
        With a `control` other than "joint_position", DROID's controller follows the targets, with those `gains`.
        """
        following = {"follower": follower, "hz": hz, "control": control, "gains": gains}
        return self._call(requests.TELEOP_START, leader=dict(leader), **following)

    def teleop_stop(self) -> answers.TeleopStatus:
        """Ends teleoperation, which stops the followers and frees them."""
        return self._call(requests.TELEOP_STOP)

    def teleop_status(self) -> answers.TeleopStatus:
        """Which robots follow which leader."""
        return self._call(requests.TELEOP_STATUS)

    def cameras(self, width: int | None = None, height: int | None = None) -> answers.Cameras:
        """Every camera with its pose, and its intrinsics for an image of that size in pixels."""
        return self._call(requests.CAMERAS, width=width, height=height)

    def frame(
        self,
        name: str,
        width: int | None = None,
        height: int | None = None,
        *,
        depth: bool = False,
        segmentation: bool = False,
    ) -> bytes:
        """A JPEG file's bytes or, for depth or a segmentation, a PNG's. In lockstep it waits as long as it takes.

        Depth is in mm, with 0 for nothing. A segmentation's values are indices into the `segments` of `cameras`.

        The size defaults to the camera's own, or else 640 by 480 pixels, and may be up to 1920 by 1080. One side alone
        keeps the shape. The first image takes a second or two, and drawing may take 30 s, not counting waits for a
        core.
        """
        while True:
            try:
                return self._call(
                    requests.FRAME, name, width=width, height=height, depth=depth, segmentation=segmentation or None
                )
            except SimError as error:
                if not (isinstance(error.__context__, TimeoutError) and self.health()["lockstep"]):
                    raise

    def video(self, name: str, width: int | None = None, height: int | None = None) -> bytes:
        """The run since the last reset through that camera, as an MP4 file's bytes. The size is in pixels.

        It has 25 frames a second, and fewer after 80 s. It needs the `datasets` extra, and can take minutes.
        """
        return self._call(requests.VIDEO, name, width=width, height=height)

    def intrinsics(self, name: str, width: int | None = None, height: int | None = None) -> answers.Intrinsics:
        """A camera's intrinsics in pixels, for an image of that size."""
        return self._call(requests.INTRINSICS, name, width=width, height=height)

    def lidars(self) -> answers.Lidars:
        """Lists the mobile base's lidars, with their true poses."""
        return self._call(requests.LIDARS)

    def lidar(self, name: str) -> answers.Scan:
        """The newest scan of the "front" or "rear" lidar, in m and rad. A beam that meets nothing is None.

        The scan is up to 29 ms old.
        """
        return self._call(requests.LIDAR, name)

    def imu(self) -> answers.Imu:
        """The base's IMU in its own frame: a quaternion, angular velocity in rad/s and acceleration in m/s^2.

        Its heading is true at a reset, and then drifts.
        """
        return self._call(requests.IMU)

    def record_start(
        self,
        repo_id: str,
        task: str | None = None,
        *,
        cameras: Sequence[str] | None = None,
        fps: int | None = None,
        width: int | None = None,
        height: int | None = None,
        end_effector: bool | None = None,
        depth: bool | None = None,
        action_names: Sequence[str] | None = None,
    ) -> answers.RecordStatus:
        """Opens an episode of the LeRobot dataset `repo_id`, under the server's --dataset-dir.

        `task` defaults to the description of the scene's task, `fps` to 30, and `cameras` to all but the base's, each
        at its own size in pixels. `end_effector` adds each arm's pose, and `depth` each camera's depth in mm. With
        `action_names`, the actions are those of `record_action`. A frame's images and state come from the same tick,
        unless the scene delays its cameras.

        It is refused with the status 409 while the last episode is unsaved, unless a reset or a snapshot has come since
        that began; then that episode is discarded. A server's first call reads every file of the dataset to check it,
        and so takes longer on a large one.
        """
        video = {"cameras": cameras, "fps": fps, "width": width, "height": height}
        more = {"end_effector": end_effector, "depth": depth, "action_names": action_names}
        return self._call(requests.RECORD_START, repo_id=repo_id, task=task, **video, **more)

    def record_action(self, values: Sequence[float]) -> answers.Done:
        """Gives the open episode one value for each of its `action_names`.

        A frame's action is the last one given before the next frame, and 0 until the first.
        """
        return self._call(requests.RECORD_ACTION, values=values)

    def record_stop(self, save: bool = True) -> answers.RecordStatus:
        """Saves or discards the episode. It waits, without a timeout, until every frame is drawn."""
        return self._call(requests.RECORD_STOP, save=save)

    def record_status(self) -> answers.RecordStatus:
        """The open episode, or else the last. `ended_by` tells if a reset or the limit of one hour has ended it."""
        return self._call(requests.RECORD_STATUS)

    def _call(self, route: Route[_Request, _Answer], subject: str = "", /, **body: object) -> _Answer:
        """Fields that are None are left out, so the server's defaults hold."""
        subject = urllib.parse.quote(subject, safe="")
        path = route.path.format(role=subject, name=subject)
        body = {key: value for key, value in body.items() if value is not None}
        if route.method == "GET":
            request = urllib.request.Request(f"{self.url}{path}?{urllib.parse.urlencode(body)}")
        else:
            data = json.dumps(body, default=lambda value: value.tolist()).encode()  # NumPy's arrays and numbers
            request = urllib.request.Request(self.url + path, data, {"Content-Type": "application/json"})
        if self._token:
            request.add_unredirected_header("Authorization", f"Bearer {self._token}")
        try:
            with self._opener.open(request, timeout=None if route in _LENGTHY else self._timeout) as response:
                return cast(_Answer, response.read() if route.media else json.load(response))
        except urllib.error.HTTPError as error:
            with error:
                text = error.read().decode(errors="replace")
            refusal = json.loads(text) if error.headers.get_content_type() == "application/json" else {}
            raise SimError(refusal.get("message", text), error.code, refusal.get("field")) from None
        except TimeoutError:  # it has taken the connection, so it is there
            problem = "The server is running, but is busy or frozen; a longer timeout may help"
            raise SimError(f"no answer from {self.url} in {self._timeout:g} s. {problem}") from None
        except OSError as error:
            raise SimError(f"no answer from {self.url}: {error}. Is the server running, with its API there?") from None
