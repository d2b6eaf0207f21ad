"""Forces from outside: constant pushes on links, and a viewer's mouse, which pulls on a body through a spring.

    F = m w (w (target - p) - v),    |F| <= m a

is that pull. p and v are the position and velocity of the pulled point, w is 10 rad/s and a is 40 m/s^2. m is 2 kg,
which gives 200 N/m and up to 80 N, or the mass of a lighter object, which would otherwise fly off.
"""

from collections.abc import Sequence

import numpy as np

from franka_sim._util.compiled.program import Step, call, when
from franka_sim._util.compiled.structs import Array, Reals3, Struct, Switch, Table, field, struct, table
from franka_sim._util.jit import helper, kernel
from franka_sim._util.spatial import ZERO, Vector, add, cross, dot, load, norm, store
from franka_sim.world.physics.model.scene import CompiledScene

_PULLED_MASS = 2.0  # m
_PULL_RATE = 10.0  # w
_MOST_PULL = 40.0  # a


@struct
class _Push(Struct):
    on: bool
    body: int
    point: Reals3  # in that body's frame
    axes: int  # the body along whose axes the force and the torque are given
    force: Reals3
    torque: Reals3


@struct
class _Pull(Struct):
    on: bool
    body: int
    root: int  # the body at whose subtree's centre of mass MuJoCo gives the velocity
    point: Reals3  # in the body's frame
    target: Reals3  # in the world
    mass: float


@helper
def _in_world(xmat: Array, body: int, vector: Array) -> Vector:
    at, v = 9 * body, load(vector, 0)
    return dot(load(xmat, at), v), dot(load(xmat, at + 3), v), dot(load(xmat, at + 6), v)


@helper
def _add_wrench(xfrc: Array, xipos: Array, body: int, point: Vector, force: Vector, torque: Vector) -> None:
    moment = add(torque, cross(add(point, load(xipos, 3 * body), -1.0), force), 1.0)
    store(xfrc, 6 * body, add(load(xfrc, 6 * body), force, 1.0))
    store(xfrc, 6 * body + 3, add(load(xfrc, 6 * body + 3), moment, 1.0))


@kernel
def _apply(
    pushes: Table[_Push], pull: _Pull, xpos: Array, xmat: Array, xipos: Array, com: Array, cvel: Array, xfrc: Array
) -> None:
    for i in range(len(xfrc)):
        xfrc[i] = 0.0
    for i in range(len(pushes)):
        push = pushes[i]
        if push.on:
            point = add(load(xpos, 3 * push.body), _in_world(xmat, push.body, push.point), 1.0)
            force, torque = _in_world(xmat, push.axes, push.force), _in_world(xmat, push.axes, push.torque)
            _add_wrench(xfrc, xipos, push.body, point, force, torque)
    if pull.on:
        point = add(load(xpos, 3 * pull.body), _in_world(xmat, pull.body, pull.point), 1.0)
        lever = add(point, load(com, 3 * pull.root), -1.0)
        velocity = add(load(cvel, 6 * pull.body + 3), cross(load(cvel, 6 * pull.body), lever), 1.0)
        lag = add(add(ZERO, velocity, -1.0), add(load(pull.target, 0), point, -1.0), _PULL_RATE)
        gain = pull.mass * min(_PULL_RATE, _MOST_PULL / max(norm(lag), 1e-9))
        _add_wrench(xfrc, xipos, pull.body, point, add(ZERO, lag, gain), ZERO)


class Forces:
    """A push for each link, and one pull. Each acts in every step until it is replaced."""

    def __init__(self, scene: CompiledScene) -> None:
        self._scene = scene
        self._rows = {link: row for row, link in enumerate(scene.frames)}
        self._pushes = table(_Push, len(self._rows))
        self._pull = _Pull()
        self.acting = Switch()

    def push(
        self,
        link: str,
        force: Sequence[float],
        torque: Sequence[float] = (0, 0, 0),
        frame: str | None = None,
        point: Sequence[float] = (0, 0, 0),
    ) -> None:
        """Applies N and Nm at a point in the link's frame, along the axes of the link `frame` or else of the world."""
        push = self._pushes[self._rows[link]]
        push.on = any(force) or any(torque)
        push.body, offset = self._scene.frames[link]
        push.point = offset[:3] @ (*point, 1)
        push.axes, axes = self._scene.frames[frame] if frame else (0, np.eye(4))
        push.force, push.torque = axes[:3, :3] @ force, axes[:3, :3] @ torque
        self._note_change()

    def pull(self, pull: tuple[str, Sequence[float], Sequence[float]] | None) -> None:
        """Takes a body of the model, a point in its frame, and the point of the world to draw it to. None lets go."""
        self._pull.on = pull is not None
        if pull:
            model = self._scene.model
            body = model.body(pull[0])
            self._pull.body, self._pull.root = body.id, body.rootid[0]
            self._pull.point[:], self._pull.target[:] = pull[1:]
            self._pull.mass = min(_PULLED_MASS, model.body_subtreemass[body.id if body.rootid[0] == body.id else 0])
        self._note_change()

    def clear(self) -> None:
        self._pushes["on"] = False
        self.pull(None)

    def before_step(self, posing: Step) -> Step:
        """`posing` brings the probe's poses up to date."""
        data, probe = self._scene.data, self._scene.probe
        arrays = (probe.xpos, probe.xmat, probe.xipos, data.subtree_com, data.cvel, data.xfrc_applied)
        applying = call(_apply, self._pushes, self._pull, *(each.ravel() for each in arrays))
        return when(field(self.acting, "on"), posing, applying)

    def _note_change(self) -> None:
        self.acting.on = self._pull.on or bool(self._pushes["on"].any())
        self._scene.data.xfrc_applied[:] = 0
