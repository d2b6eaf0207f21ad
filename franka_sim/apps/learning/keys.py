"""An observation's keys. They are such as `arm/q`, because torch refuses a dot in a module's name.

The spelling `arm.q` finds the same value, also in the batches that Gymnasium makes. `/` sorts as `.` does, so both
spellings flatten in one order.

Gymnasium's wrappers that filter or stack observations keep both spellings. Any other copy has only the slashes.
"""

import copy
from collections.abc import Callable, KeysView, Mapping
from typing import Any, TypeVar

from gymnasium import spaces
from gymnasium.vector import utils

_V = TypeVar("_V")


def _spelt(key: Any) -> Any:
    return key.replace(".", "/") if isinstance(key, str) else key


class Keyed(dict[str, _V]):
    """A dict in which a key may be spelt with dots for its slashes."""

    @staticmethod
    def of(values: Mapping[str, _V]) -> "Keyed[_V]":
        """Those values, with slashes for the dots in their keys."""
        return Keyed({key.replace(".", "/"): value for key, value in values.items()})

    def _held(self, key: Any) -> Any:
        """The key as it is held, or as it is given if it is new."""
        return spelt if super().__contains__(spelt := _spelt(key)) else key

    def __missing__(self, key: str) -> _V:
        if (held := self._held(key)) == key:
            raise KeyError(key)
        return self[held]

    def __contains__(self, key: object) -> bool:
        return super().__contains__(self._held(key))

    def __setitem__(self, key: str, value: _V) -> None:
        super().__setitem__(self._held(key), value)

    def __delitem__(self, key: str) -> None:
        super().__delitem__(self._held(key))

    def __or__(self, other: Any) -> Any:
        joined = self.copy()
        joined.update(other)
        return joined

    def get(self, key: str, default: Any = None) -> Any:
        return super().get(self._held(key), default)

    def pop(self, key: str, *default: Any) -> Any:
        return super().pop(self._held(key), *default)

    def update(self, *others: Any, **more: _V) -> None:
        for key, value in dict(*others, **more).items():
            self[key] = value

    def keys(self) -> Any:
        return KeysView(self)

    def copy(self) -> "Keyed[_V]":
        return Keyed(self)


class KeyedSpace(spaces.Dict):
    """The space of `Keyed` observations. It pickles as a plain `Dict`, so a saved model loads without this package."""

    def __init__(self, parts: Mapping[str, spaces.Space[Any]], seed: Any = None) -> None:
        super().__init__(Keyed.of(parts), seed)
        self.spaces = Keyed(self.spaces)

    def sample(self, *arguments: Any, **more: Any) -> dict[str, Any]:
        return Keyed(super().sample(*arguments, **more))

    def __reduce__(self) -> tuple[Any, ...]:
        return spaces.Dict, (), vars(self) | {"spaces": dict(self.spaces)}

    def __deepcopy__(self, memo: dict[int, Any]) -> "KeyedSpace":
        twin = KeyedSpace({})
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin


def _extend(function: Any, convert: Callable[[Any], Any]) -> None:
    """Makes one of Gymnasium's generic functions convert what it gives for a `Dict`, if that is a `KeyedSpace`."""
    plain = function.dispatch(spaces.Dict)
    function.register(KeyedSpace, lambda *arguments, **more: convert(plain(*arguments, **more)))


for _function in (utils.concatenate, utils.create_empty_array, utils.read_from_shared_memory):
    _extend(_function, Keyed)
_extend(utils.iterate, lambda rows: map(Keyed, rows))
_extend(utils.batch_space, lambda batch: KeyedSpace(batch.spaces, batch.np_random))
_extend(spaces.unflatten, Keyed)
