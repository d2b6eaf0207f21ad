"""Images of a running rig: all that it holds, copied so that it can be put back in place.

A rig's snapshot ends its motions, because a server's clients cannot be rewound. An environment is its rig's only
client, so an image keeps everything. It finds the state by following references, and no part has to list its own.
"""

import random
from collections import deque
from collections.abc import Callable, Iterable
from enum import Enum
from functools import cache, partial
from types import FunctionType, MethodType
from typing import Any

import mujoco
import numpy as np

from franka_sim._util.compiled.program import Code
from franka_sim._util.compiled.structs import Bytes, Struct
from franka_sim._util.jit import Compiled
from franka_sim.robot.description.robots import Description
from franka_sim.robot.firmware.journal import Journal
from franka_sim.robot.tools.fci_tool import Action, FciTool
from franka_sim.world.physics.plant import Plant
from franka_sim.world.scene.config import RigConfig

_LEFT_OUT: tuple[type, ...] = (Enum, Compiled, RigConfig, Description, Journal)  # constants, and an unread log
_ASSETS = ("_", "mesh_", "tex_", "hfield_")  # the large parts of a model, which nothing changes
_LARGE = 2**16  # bytes
_PLAIN = frozenset((type(None), bool, int, float, str, bytes))


class Image:
    """The contents of every object that the roots lead to, but for those of the classes in `without`.

    Kernels hold the addresses of arrays, so `restore` writes into the same objects, which the image keeps alive.
    """

    def __init__(self, *roots: object, without: tuple[type, ...] = ()) -> None:
        self._writes: list[Callable[[], object]] = []
        self._rewinds: list[Callable[[], object]] = []
        left_out = (*_LEFT_OUT, *without)
        seen: dict[int, object] = {}
        waiting = [*roots]
        while waiting:
            each = waiting.pop()
            if type(each) not in _PLAIN and id(each) not in seen:
                seen[id(each)] = each
                waiting += () if issubclass(type(each), left_out) else self._keep(each)

    def restore(self) -> None:
        for rewind in self._rewinds:
            rewind()
        self.write()

    def write(self) -> None:
        """Puts back all but the progress of the grippers' commands."""
        for write in self._writes:
            write()

    def _keep(self, each: Any) -> Iterable[object]:
        """Copies one object's own contents. Returns the objects that it refers to."""
        later = self._writes.append
        match each:
            case np.ndarray(base=np.ndarray() as whole):
                return [whole]
            case np.ndarray() if each.nbytes > _LARGE and each.flags.carray:
                memory = each.reshape(-1).view(np.uint8)
                later(partial(_write_start, memory, memory[: _used(memory)].copy()))
            case np.ndarray():
                if each.flags.writeable and each.size:
                    later(partial(np.copyto, each, each.copy()))
            case Struct():
                return [each.array]
            case Code():
                return [*each.owners, *(line.handler for line in each.lines)]
            case tuple() | frozenset():
                return each
            case list() | deque():
                later(partial(_refill, each, each.extend, [*each]))
                return each
            case set() | dict():
                later(partial(_refill, each, each.update, each.copy()))
                return [*each, *each.values()] if isinstance(each, dict) else each
            case MethodType():
                return [each.__self__]
            case FunctionType():
                return [cell.cell_contents for cell in each.__closure__ or ()]
            case partial():
                return [each.func, *each.args, *each.keywords.values()]
            case np.random.Generator():
                later(partial(setattr, each.bit_generator, "state", each.bit_generator.state))
            case random.Random():
                later(partial(each.setstate, each.getstate()))
            case mujoco.MjModel():
                statistics = {name: getattr(each.stat, name) for name in ("meaninertia", "meanmass", "meansize")}
                self._writes += [partial(setattr, each.stat, *statistic) for statistic in statistics.items()]
                return [getattr(each, name) for name in dir(each) if not name.startswith(_ASSETS)]
            case mujoco.MjData():
                mujoco.mj_copyData(data := mujoco.MjData(each.model), each.model, each)
                later(partial(mujoco.mj_copyData, each, each.model, data))
            case _Rewindable():
                self._rewinds.append(partial(each.rewind, each.past))
            case _ if type(each).__module__.startswith("franka_sim."):
                slots = {name: getattr(each, name) for name in _slots(type(each))}  # type: ignore[arg-type]
                self._writes += [partial(object.__setattr__, each, *slot) for slot in slots.items()]
                return [getattr(each, "__dict__", None), *slots.values()]
        return ()


@cache
def _slots(kind: type) -> list[str]:
    return [name for base in kind.__mro__ for name in vars(base).get("__slots__", ())]


def _used(memory: Bytes) -> int:
    """A length after which all is zero. The buffers for contacts have megabytes, and use only their start."""
    used = len(memory)
    while used > _LARGE and not memory[used // 2 : used].max():
        used //= 2
    return used


def _write_start(memory: Bytes, start: Bytes) -> None:
    memory[len(start) : _used(memory)] = 0
    memory[: len(start)] = start


def _refill(container: Any, fill: Callable[[Any], None], contents: object) -> None:
    container.clear()
    fill(contents)


class _Rewindable:
    """A gripper's command. Its generator cannot be copied, so it is run again through the states that it has met."""

    def __init__(self, tool: FciTool, start: Callable[[], Action]) -> None:
        self._tool = tool
        self._start = start
        self._action = start()
        self.past: tuple[Image, ...] = ()
        """The gripper as it was each time that the generator went on."""

    def __iter__(self) -> "_Rewindable":
        return self

    def __next__(self) -> int:
        self.past += (Image(self._tool, without=(Plant, _Rewindable, mujoco.MjModel, mujoco.MjData)),)
        return next(self._action)

    def rewind(self, past: tuple[Image, ...]) -> None:
        self.past = past
        self._action = self._start()
        for image in past:
            image.write()
            next(self._action)


def follow_commands(tools: Iterable[object]) -> bool:
    """Lets images keep the grippers' later commands, which then cost more. Returns whether an earlier one is open."""
    new = [tool for tool in tools if isinstance(tool, FciTool) and not isinstance(tool.begin, partial)]
    for tool in new:
        tool.begin = partial(_Rewindable, tool)
    return any(tool.busy for tool in new)
