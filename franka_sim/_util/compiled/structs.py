"""Structs: the typed records that kernels and Python share, alone or as the rows of a table."""

import ctypes
import functools
import inspect
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Generic, Self, TypeAlias, TypeVar, cast, get_args, overload

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bytes: TypeAlias = NDArray[np.uint8]
Reals2: TypeAlias = Annotated[Array, 2]
Reals3: TypeAlias = Annotated[Array, 3]
Reals6: TypeAlias = Annotated[Array, 6]
Reals7: TypeAlias = Annotated[Array, 7]
Reals16: TypeAlias = Annotated[Array, 16]
Byte: TypeAlias = Annotated[int, np.uint8]

_ELEMENTS: dict[object, type] = {Array: np.float64, Ints: np.int64, Bytes: np.uint8}
_S = TypeVar("_S", bound="Struct")


class Struct(ctypes.Structure):
    """A C struct that starts as zeros. Derive from it, annotate the fields, and decorate the class with `struct`.

    A field is a bool, an int, a float, another struct, an int of a given size such as `Byte`, or an array with its
    shape, such as `Annotated[Array, (7, 3)]`. Python and kernels both use fields as attributes, which mypy checks.
    Python sees an array as a NumPy view, and assigning to it copies in place. `struct[name]` is for computed names.
    """

    DTYPE: ClassVar[np.dtype[np.void]]
    _pack_: ClassVar[int]
    array: NDArray[np.void]
    """The struct's memory, as a structured array of one element."""
    data: memoryview
    """The struct's memory, as bytes."""

    def __new__(cls, **fields: object) -> Self:
        return cls.over(np.zeros(1, cls.DTYPE))

    @classmethod
    def over(cls, array: NDArray[np.void]) -> Self:
        """The struct whose memory is this array of one element."""
        self = cls.from_buffer(data := array.view(np.uint8).data)
        self.array = array
        self.data = data
        return self

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name)

    def __setitem__(self, name: str, value: object) -> None:
        self.DTYPE[name]  # raises for a name that is no field
        setattr(self, name, value)


@dataclass
class _View:
    """A field that is an array, or a struct of the class `kind`. Its view is made at the first use."""

    name: str
    kind: type[Struct] | None

    def __get__(self, owner: Struct, _: type) -> Any:
        try:
            return owner.__dict__[self.name]
        except KeyError:
            part = owner.array[self.name]
            return owner.__dict__.setdefault(self.name, self.kind.over(part) if self.kind else part[0])

    def __set__(self, owner: Struct, value: object) -> None:
        view = getattr(owner, self.name)
        getattr(view, "array", view)[...] = getattr(value, "array", value)


def _dtype(annotation: Any) -> np.dtype[np.generic]:
    kind, detail = get_args(annotation) or (annotation, annotation)
    if kind in _ELEMENTS:
        return np.dtype((_ELEMENTS[kind], detail if isinstance(detail, tuple) else (detail,)))
    return cast("np.dtype[np.generic]", np.dtype(getattr(kind, "DTYPE", detail)))


def _c_type(dtype: Any) -> Any:
    """To ctypes, an array or a nested struct is only memory of the right size and alignment. `_View` gives access."""
    if dtype.kind == "V":
        return _c_type(np.dtype(f"u{dtype.alignment}")) * (dtype.itemsize // dtype.alignment)
    return _number_type(dtype)


_number_type = functools.cache(np.ctypeslib.as_ctypes_type)


def struct(cls: type[_S]) -> type[_S]:
    """Lays a struct's fields out as C does. With `_pack_ = 1` in the class, it leaves no padding."""
    kinds = inspect.get_annotations(cls)
    cls.DTYPE = np.dtype([(name, _dtype(kind)) for name, kind in kinds.items()], align=not hasattr(cls, "_pack_"))
    cls._fields_ = [(name, _c_type(cls.DTYPE[name])) for name in kinds]
    assert ctypes.sizeof(cls) == cls.DTYPE.itemsize and not {"array", "data"} & kinds.keys()
    for name, kind in kinds.items():
        if cls.DTYPE[name].kind == "V":
            setattr(cls, name, _View(name, None if cls.DTYPE[name].shape else kind))
    return cls


class Table(np.ndarray[tuple[int], np.dtype[np.void]], Generic[_S]):
    """The type of an array of structs, which `table` makes. An int gives a row, and a field's name its column."""

    if TYPE_CHECKING:

        @overload  # type: ignore[override]
        def __getitem__(self, row: int, /) -> _S: ...
        @overload
        def __getitem__(self, rows: slice | NDArray[np.bool], /) -> Self: ...
        @overload
        def __getitem__(self, column: str, /) -> NDArray[Any]: ...
        def __getitem__(self, key: object, /) -> object: ...


def table(kind: type[_S], rows: int) -> Table[_S]:
    """Zeroed structs in one NumPy array."""
    return cast("Table[_S]", np.zeros(rows, np.dtype((np.record, kind.DTYPE))))


@struct
class Switch(Struct):
    """A flag that steps can depend on."""

    on: bool


@dataclass(frozen=True)
class Field:
    """Where one field of a struct is in memory. It keeps its owner alive."""

    owner: object
    address: int
    size: int


def field(owner: Struct, name: str) -> Field:
    """The place of a struct's field, for `when` and for kernels that take an address."""
    part = owner.array[name]
    return Field(owner, part.ctypes.data, part.nbytes)
