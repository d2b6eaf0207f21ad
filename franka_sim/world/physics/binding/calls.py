"""Calls from a program to MuJoCo's C functions, without the GIL.

MuJoCo's handler of errors must not return, and its default one ends the process. Its Python binding sets a handler
for the thread that leaves by longjmp. So do we, in LLVM code, which needs no C compiler.

The binding also gives MuJoCo a clock, which a step reads some 40 times for its statistics. Our calls leave that out.
"""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
import mujoco

from franka_sim._util.compiled.program import Code, Step, call_address, sequence
from franka_sim._util.jit import PLAIN_PYTHON
from franka_sim._util.machine_code.loader import target_machine
from franka_sim.world.physics.binding.layouts import layout

_JUMP_WORDS = 128  # more than any C library's jmp_buf takes
# `guarded` is called as a kernel is. Its result is 1 after an error, which it leaves in the trap. The error may be the
# exception of a Python callback, such as one that `set_mjcb_control` has set.
_SOURCE = """
declare i32 @_setjmp(i64) returns_twice
declare void @_longjmp(i64, i32) noreturn
declare i64 @memmove(i64, i64, i64) nobuiltin
declare i64 @PyThread_tss_get(i64)
declare i32 @PyThread_tss_set(i64, i64)
declare i32 @PyGILState_Ensure()
declare void @PyGILState_Release(i32)
declare void @PyErr_Fetch(i64, i64, i64)
declare i64 @_mjPRIVATE_setTlsLogHandler(i64)
declare void (i64)* @_mjPRIVATE_getGlobalLogHandler()

define void @on_message(i64 %message) {{
  %level_at = add i64 %message, {level_offset}
  %level_pointer = inttoptr i64 %level_at to i32*
  %level = load i32, i32* %level_pointer
  %is_error = icmp eq i32 %level, {error_level}
  br i1 %is_error, label %error, label %warning
warning:
  %usual_handler = call void (i64)* @_mjPRIVATE_getGlobalLogHandler()
  call void %usual_handler(i64 %message)
  ret void
error:
  %trap = call i64 @PyThread_tss_get(i64 {key})
  %copy = add i64 %trap, {message_offset}
  call i64 @memmove(i64 %copy, i64 %message, i64 {message_size})
  %landing = add i64 %trap, {jump_offset}
  call void @_longjmp(i64 %landing, i32 1)
  unreachable
}}

define double @time_outside_programs() {{
  %trap = call i64 @PyThread_tss_get(i64 {key})
  %is_ours = icmp ne i64 %trap, 0
  br i1 %is_ours, label %ours, label %theirs
ours:
  ret double 0.0
theirs:
  %usual_clock = inttoptr i64 {clock} to double ()*
  %time = call double %usual_clock()
  ret double %time
}}

define i32 @guarded(i64* %result, i64 %exception, void (i64, i64)* %function, i64 %model, i64 %data, i64 %trap) {{
  %outer_trap = call i64 @PyThread_tss_get(i64 {key})
  call i32 @PyThread_tss_set(i64 {key}, i64 %trap)
  %outer_handler = call i64 @_mjPRIVATE_setTlsLogHandler(i64 ptrtoint (void (i64)* @on_message to i64))
  %landing = add i64 %trap, {jump_offset}
  %jumped = call i32 @_setjmp(i64 %landing) returns_twice
  %has_failed = icmp ne i32 %jumped, 0
  br i1 %has_failed, label %failed, label %run
run:
  call void %function(i64 %model, i64 %data)
  br label %end
failed:
  store i64 1, i64* %result
  %gil = call i32 @PyGILState_Ensure()
  %kind = add i64 %trap, {raised_offset}
  %value = add i64 %kind, 8
  %traceback = add i64 %kind, 16
  call void @PyErr_Fetch(i64 %kind, i64 %value, i64 %traceback)
  call void @PyGILState_Release(i32 %gil)
  br label %end
end:
  call i64 @_mjPRIVATE_setTlsLogHandler(i64 %outer_handler)
  call i32 @PyThread_tss_set(i64 {key}, i64 %outer_trap)
  ret i32 0
}}
"""


def call_mujoco(name: str, model: mujoco.MjModel, data: mujoco.MjData, failed: Callable[[Exception], None]) -> Step:
    """A step that calls `mujoco.NAME(model, data)`. After an error, it gives `failed` the FatalError."""

    def call_binding() -> None:
        try:
            getattr(mujoco, name)(model, data)
        except mujoco.FatalError as error:
            failed(error)

    def report() -> None:
        if trap.raised[0]:
            ctypes.pythonapi.PyErr_Restore(*map(ctypes.c_int64, trap.raised))  # ctypes then raises it
        prefix = ctypes.string_at(trap.message.func) + b": " if trap.message.func else b""
        failed(mujoco.FatalError((prefix + trap.message.subject).decode(errors="replace")))

    if PLAIN_PYTHON:
        return call_binding
    engine = _compile()
    trap = _trap_type()()
    words = [_symbol(name), model._address, data._address, ctypes.addressof(trap)]
    calling = call_address(engine.get_function_address("guarded"), words, report)
    return sequence(Code(owners=[engine, model, data]), calling)


@functools.cache
def _trap_type() -> Any:
    """The struct in which a call keeps its place for longjmp, and gets its error's message or exception."""
    fields = [("jump", ctypes.c_int64 * _JUMP_WORDS), ("message", layout("mjLogMessage"))]
    fields += [("raised", ctypes.c_int64 * 3)]  # as PyErr_Fetch gives it
    return type("Trap", (ctypes.Structure,), {"_fields_": fields})


@functools.cache
def _symbol(name: str) -> int:
    """The address of a symbol of the MuJoCo library that the binding is linked to."""
    return ctypes.c_void_p.from_buffer(ctypes.CDLL(mujoco._functions.__file__)[name]).value or 0


@functools.cache
def _compile() -> llvm.ExecutionEngine:
    key = ctypes.PYFUNCTYPE(ctypes.c_int64)(("PyThread_tss_alloc", ctypes.pythonapi))()  # of each thread's trap
    ctypes.pythonapi.PyThread_tss_create(ctypes.c_int64(key))
    for name in ("_mjPRIVATE_setTlsLogHandler", "_mjPRIVATE_getGlobalLogHandler"):
        llvm.add_symbol(name, _symbol(name))
    clock = ctypes.c_void_p.from_address(_symbol("mjcb_time"))
    source = _SOURCE.format(
        key=key,
        clock=clock.value or 0,
        level_offset=layout("mjLogMessage").level.offset,
        error_level=int(mujoco.mjtLogLevel.mjLOG_ERROR),
        jump_offset=_trap_type().jump.offset,
        raised_offset=_trap_type().raised.offset,
        message_offset=_trap_type().message.offset,
        message_size=_trap_type().message.size,
    )
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(source), target_machine(effort=0))
    engine.finalize_object()
    if clock.value and mujoco.get_mjcb_time() is None:  # a user's own clock stays
        clock.value = engine.get_function_address("time_outside_programs")
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(engine))  # MuJoCo may call it until the process ends
    return engine
