"""Where the members of MuJoCo's C structs lie, for kernels that follow its pointers, which move in every step."""

import ctypes
import functools
from typing import Any

from mujoco.introspect import ast_nodes, structs

_C_TYPES: dict[str, Any] = {
    "char": ctypes.c_char,
    "int": ctypes.c_int,
    "float": ctypes.c_float,
    "mjtNum": ctypes.c_double,
    **dict.fromkeys(("mjtByte", "mjtBool"), ctypes.c_uint8),
    **dict.fromkeys(("mjtSize", "size_t", "uintptr_t", "uint64_t"), ctypes.c_uint64),
}


@functools.cache
def layout(name: str) -> Any:
    """The struct as a ctypes class, from MuJoCo's own description of its headers."""
    members = [(member.name, _c_type(member.type)) for member in structs.STRUCTS[name].fields]
    return type(name, (ctypes.Structure,), {"_fields_": members})


def _c_type(kind: Any) -> Any:
    if isinstance(kind, ast_nodes.PointerType):
        return ctypes.c_void_p
    if isinstance(kind, ast_nodes.ArrayType):
        return functools.reduce(lambda inner, count: inner * count, reversed(kind.extents), _c_type(kind.inner_type))
    return _C_TYPES.get(kind.name) or layout(kind.name)
