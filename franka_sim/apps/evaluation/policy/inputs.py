"""What a policy observes: the values behind a mapping's `observation`, now and at earlier steps."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from collections.abc import Mapping as Table
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from franka_sim._util.rigid import Matrix, roll_pitch_yaw
from franka_sim._util.schema import Invalid, one_of
from franka_sim.apps.evaluation.policy.mapping import CAMERA, PROMPT, Mapping, keys_of
from franka_sim.apps.evaluation.policy.remote import Key, Observation, Value
from franka_sim.robot.firmware.arm.settings import matrix
from franka_sim.server.ipc.messages.view import Capture
from franka_sim.server.renderer import SensorRenderer
from franka_sim.server.rig.rig import SimulatedRig

_FIELDS = ("q", "dq", "tau_J", "O_F_ext_hat_K")
_GROOT_AXES = np.array([[0, 0, -1], [-1, 0, 0], [0, 1, 0]])  # its end effector's x, y and z, as columns, in the flange


class _Moment(NamedTuple):
    """One step. Its images are drawn only if they are sent, and join its values then."""

    capture: Capture
    values: dict[Key, Value]


class Inputs:
    """Notes the rig's state at each step, as its clients would read it, and makes observations of the notes."""

    def __init__(self, rig: SimulatedRig, sensors: SensorRenderer, mapping: Mapping, prompt: str) -> None:
        """Raises Invalid if the mapping names what this rig does not have."""
        self._rig = rig
        self._sensors = sensors
        self._mapping = mapping
        self._readers = dict(_readers(rig))
        self.keys = keys_of(mapping.observation, "observation")
        self._texts: dict[Key, Value] = {}
        self._cameras: dict[Key, str] = {}
        self._vectors: dict[Key, list[str | float]] = {}
        self._wanted: Table[Key, Sequence[int]] = {}
        self._moments: deque[_Moment] = deque()
        alone = [PROMPT, *(CAMERA + name for name in sensors.scenery.camera_links)]
        for key, parts in self.keys.items():
            where = ".".join(["observation", *key])
            for name in (part for part in parts if isinstance(part, str)):
                one_of(where, name, [*alone, *self._readers])
                if name in alone and len(parts) > 1:
                    raise Invalid(where, f"{name} cannot be joined with others; give it a key of its own")
            if parts == [PROMPT]:
                self._texts[key] = prompt
            elif parts[0] in alone:
                self._cameras[key] = str(parts[0]).removeprefix(CAMERA)
            else:
                self._vectors[key] = parts

    def begin(self, wanted: Table[Key, Sequence[int]]) -> None:
        """Starts an episode. `wanted` has the keys to send, each with its steps: 0 is now, and -1 the one before."""
        self._wanted = wanted
        self._moments = deque(maxlen=1 - min((min(steps) for steps in wanted.values()), default=0))

    def note(self) -> None:
        """Call it once in each step."""
        values = self._texts.copy()
        for key, parts in self._vectors.items():
            read = [self._readers[part]() if isinstance(part, str) else part for part in parts]
            values[key] = np.hstack(read, dtype=float)
        self._moments.append(_Moment(self._rig.senses.for_cameras(), values))

    def observation(self) -> Observation:
        """The episode's first step stands in for any before it."""
        return {key: [self._value(key, step) for step in steps] for key, steps in self._wanted.items()}

    def _value(self, key: Key, step: int) -> Value:
        moment = self._moments[max(0, len(self._moments) - 1 + step)]
        if key not in moment.values:
            mapping = self._mapping
            renderer = self._sensors.renderer
            camera = self._cameras[key]
            self._sensors.at(moment.capture)
            image = padded(renderer.colour(camera, *self._drawn_size(camera)), *mapping.image_size)
            moment.values[key] = image.transpose(2, 0, 1) if mapping.channels_first else image
        return moment.values[key]

    def _drawn_size(self, camera: str) -> tuple[int, int]:
        width, height = self._sensors.renderer.size(camera)
        drawn = self._mapping.draw_width or width
        return drawn, max(1, round(height * drawn / width))


def padded(image: NDArray[np.uint8], width: int, height: int) -> NDArray[np.uint8]:
    """The image, scaled to fit and centred on black. It rounds as openpi's `resize_with_pad` does, to the same bits."""
    ratio = max(image.shape[1] / width, image.shape[0] / height)
    across, down = (max(1, int(side / ratio)) for side in image.shape[1::-1])
    scaled = Image.fromarray(image).resize((across, down), Image.Resampling.BILINEAR)
    canvas = Image.new("RGB", (width, height))
    canvas.paste(scaled, ((width - across) // 2, (height - down) // 2))
    return np.asarray(canvas)


def _readers(rig: SimulatedRig) -> Iterator[tuple[str, Callable[[], ArrayLike]]]:
    """Each name of numbers that this rig has, with the function that reads them."""

    def state(role: str, field: str) -> ArrayLike:
        return np.asarray(rig.shown(role)[field])

    def flange(role: str) -> Matrix:
        shown = rig.shown(role)
        pose: Matrix = matrix(shown.O_T_EE) @ np.linalg.inv(matrix(shown.F_T_EE))
        return pose

    def cartesian_position(role: str) -> ArrayLike:
        """DROID's pose: the flange's x, y, z, roll, pitch and yaw."""
        return [*(pose := flange(role))[:3, 3], *roll_pitch_yaw(pose)]

    def eef_9d(role: str) -> ArrayLike:
        """GR00T's pose: the flange's position, and two rows of the rotation whose columns are its -y, z and -x."""
        return [*(pose := flange(role))[:3, 3], *(pose[:2, :3] @ _GROOT_AXES).flat]

    def gripper(role: str) -> float:
        return rig.tools[role].telemetry()[0]

    def gripper_closed(role: str) -> float:
        tool = rig.description.tools[role]
        return min(1.0, max(0.0, (gripper(role) - tool.open) / (tool.closed - tool.open)))

    for role in rig.description.arms:
        yield from ((f"{role}.{field}", partial(state, role, field)) for field in _FIELDS)
        yield f"{role}.ee_pose", partial(rig.readout.sensed_end_effector, role)
        for read in (cartesian_position, eef_9d, *((gripper, gripper_closed) if role in rig.tools else ())):
            yield f"{role}.{read.__name__}", partial(read, role)
    if (base := rig.description.base) and (lift := rig.lift):
        yield "lift", lambda: lift.telemetry()[0]
        yield "base.pose", lambda: rig.readout.odometry(base.role)[:3]
        yield "base.twist", lambda: rig.readout.odometry(base.role)[3:]
