"""Compiles kernels to object code. Importing this module imports Numba, which a start with a full cache never does.

Numba only translates each function to LLVM's language. A module's kernels and all that they call are then optimised
together, once. Numba's own way optimises a function alone and again in each caller, and adds a wrapper for Python.
"""

import ctypes
import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, get_args, get_origin

import llvmlite.binding as llvm
import numba
from numba.core import callconv, codegen, compiler, registry
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import intrinsic

from franka_sim._util.assumptions import assume
from franka_sim._util.machine_code.calling import SUCCESSES, element_of
from franka_sim._util.machine_code.loader import processor, target_machine
from franka_sim._util.machine_code.settings import CHECKED

_Function = Callable[..., object]
_NUMBERS: dict[object, Any] = {float: numba.float64, int: numba.int64, bool: numba.boolean, None: numba.none}
_TYPING = registry.cpu_target.typing_context
_TARGET = registry.cpu_target.target_context


class _Library(codegen.CPUCodeLibrary):  # type: ignore[misc]
    """Holds a function's LLVM code as Numba writes it, and the libraries of the functions that it calls."""

    def __init__(self, name: str) -> None:
        super().__init__(_TARGET.codegen(), name)
        self.modules: list[llvm.ModuleRef] = []
        self.callees: list[Any] = []

    def add_llvm_module(self, module: llvm.ModuleRef) -> None:
        self.modules.append(module)

    def add_linking_library(self, library: object) -> None:
        self.callees.append(library)


class _Arguments(tuple[object, ...]):
    """A function's argument types. Numba prints them before each of its passes, which is slow for structs."""

    def __repr__(self) -> str:
        return f"({len(self)} arguments)"


@dataclass
class _Compilation:
    """The functions that this process has translated, and what is called after each."""

    results: dict[_Function, compiler.CompileResult] = field(default_factory=dict)
    progress: Callable[[], None] = lambda: None


_compilation = _Compilation()


def object_code(kernels: Mapping[str, _Function], progress: Callable[[], None]) -> bytes:
    """An object file that has each kernel under the given symbol. `progress` is called for each function."""
    check_numba()
    _compilation.progress = progress
    with global_compiler_lock:
        results = {symbol: _translate(function, is_kernel=True) for symbol, function in kernels.items()}
        machine = target_machine()
        whole = _link([result.library for result in results.values()], machine)
        for symbol, result in results.items():
            whole.get_function(result.fndesc.llvm_func_name).name = symbol
        for each in (*whole.functions, *whole.global_variables):
            assert not each.name.startswith("numba.dynamic.globals"), f"one of {[*kernels]} holds an address"
            if not each.is_declaration and each.name not in kernels:
                each.linkage = "internal"
        passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=3))
        passes.getModulePassManager().run(whole, passes)
        for each in (*whole.functions, *whole.global_variables):
            if each.is_declaration and not each.name.startswith("llvm.") and not hasattr(ctypes.pythonapi, each.name):
                raise TypeError(f"one of {[*kernels]} needs {each.name}, which is not in the C library")
        return bytes(machine.emit_object(whole))


def callable_type(function: _Function, is_kernel: bool) -> object:
    """Numba's type for a kernel or a helper in the code of its callers, whose arguments it converts."""

    def define(*_: object, **__: object) -> tuple[object, object]:
        result = _translate(function, is_kernel)

        def lower(context: Any, builder: Any, signature: object, values: object) -> object:
            context.active_code_library.add_linking_library(result.library)
            return context.call_internal(builder, result.fndesc, signature, values)

        return result.signature, lower

    context = inspect.Parameter("typing_context", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    parameters = [each.replace(annotation=each.empty) for each in inspect.signature(function).parameters.values()]
    define.__signature__ = inspect.Signature([context, *parameters])  # type: ignore[attr-defined]
    define.__name__ = function.__name__
    return type_of(intrinsic(define))


def type_of(definition: object) -> object:
    """Numba's type for an intrinsic, even one that is made while its caller is being compiled."""
    _TYPING.refresh()
    return _TYPING.resolve_value_type(definition)


def _translate(function: _Function, is_kernel: bool) -> compiler.CompileResult:
    """Has Numba write the function's LLVM code, for its annotations. A helper's arrays may have any stride."""
    if function not in _compilation.results:
        annotations = inspect.get_annotations(function)
        returned = annotations.pop("return")
        arguments = _Arguments(_numba_type(kind, "C" if is_kernel else "A") for kind in annotations.values())
        flags = compiler.Flags()
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        flags.nrt = False  # nothing is allocated
        flags.boundscheck = CHECKED
        flags.error_model = "numpy"
        result = _NUMBERS[returned] if is_kernel else None
        library = _Library(function.__qualname__)
        _compilation.results[function] = compiler.compile_extra(
            _TYPING, _TARGET, function, arguments, result, flags, {}, library
        )
        _compilation.progress()
    return _compilation.results[function]


def _numba_type(annotation: Any, layout: str) -> numba.types.Type:
    if hasattr(annotation, "DTYPE"):
        return numba.from_dtype(annotation.DTYPE)
    if get_origin(annotation) is tuple:
        return numba.types.UniTuple(_numba_type(get_args(annotation)[0], layout), len(get_args(annotation)))
    if (element := element_of(annotation)) is not None:
        return numba.types.Array(numba.from_dtype(element), 1, "C" if element.fields else layout)
    return _NUMBERS[annotation]


def _link(libraries: list[Any], machine: llvm.TargetMachine) -> llvm.ModuleRef:
    """One LLVM module with the code of these libraries, and of all that they call."""
    whole = llvm.parse_assembly("")
    whole.triple = processor()[0]
    whole.data_layout = str(machine.target_data)
    found = dict.fromkeys(libraries)
    while libraries:
        library = libraries.pop(0)
        if isinstance(library, _Library):
            libraries += [each for each in dict.fromkeys(library.callees) if each not in found]
            found |= dict.fromkeys(library.callees)
    ours = [module for each in found if isinstance(each, _Library) for module in each.modules]
    # Numba's own functions, such as `divmod`, come last, because LLVM drops those that nothing calls yet.
    for module in (*ours, *(each._get_module_for_linking() for each in found if not isinstance(each, _Library))):
        whole.link_in(module, preserve=True)
    return whole


@functools.cache
def check_numba() -> None:
    """Raises SetupError unless Numba's internals are as programs and this module use them."""
    with assume("numba", "passes a kernel's result, its exception and its arguments in this order") as expect:
        function = _TARGET.call_conv.get_function_type(numba.int64, [numba.int64, numba.boolean, numba.float64[::1]])
        sizes = [getattr(each, "width", "address") for each in (function.return_type, *function.args)]
        expect(sizes == [32, "address", "address", 64, 8, "address", "address", 64, 64, "address", 64, 64])
    with assume("numba", "lays an array out as its owners, size, item size, data, shape and strides") as expect:
        fields = _TARGET.data_model_manager[numba.float64[::1]]._fields
        expect(fields == ("meminfo", "parent", "nitems", "itemsize", "data", "shape", "strides"))
    with assume("numba", "returns the status 0 or -2 for success, and an exception as a pickle and its size") as expect:
        expect((callconv.RETCODE_OK.constant, callconv.RETCODE_NONE.constant) == SUCCESSES)
        expect([getattr(each, "width", "address") for each in callconv.excinfo_t.elements[:2]] == ["address", 32])
    with assume("numba", "hands out the LLVM code of its own functions") as expect:
        expect(callable(codegen.CPUCodeLibrary._get_module_for_linking))
