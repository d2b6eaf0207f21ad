"""Loads object code into this process with LLVM. That takes a tenth of the time of importing Numba and its cache."""

import functools
from collections.abc import Iterable

import llvmlite.binding as llvm

from franka_sim._util.machine_code.settings import PROCESSOR


@functools.cache
def processor() -> tuple[str, str, str]:
    """What we compile for: LLVM's triple, the processor's name and its features."""
    if PROCESSOR:
        return llvm.get_process_triple(), PROCESSOR, ""
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot list them on every system
        features = ""
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), features


def target_machine(effort: int = 3) -> llvm.TargetMachine:
    """A new description of the processor for LLVM. An engine takes the one that it is given as its own.

    `effort` is the code generator's level of optimisation, from 0 to 3.
    """
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    triple, name, features = processor()
    return llvm.Target.from_triple(triple).create_target_machine(name, features, opt=effort, jit=True)


@functools.cache
def _engine() -> llvm.ExecutionEngine:
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine(effort=0))


def load(code: bytes, symbols: Iterable[str]) -> list[int]:
    """The addresses of these functions of the object code, which stays loaded until the process ends."""
    _engine().add_object_file(llvm.ObjectFileRef.from_data(code))
    _engine().finalize_object()
    return [_engine().get_function_address(symbol) for symbol in symbols]
