"""The C++ API of the libfranka inside the pylibfranka wheel, through shim.cpp."""

import ctypes
import functools
import importlib.util
import os
import shutil
import subprocess
import tempfile
import threading
import unittest
from pathlib import Path

import numpy as np

# The leading members of franka::RobotState.
_MEMBERS = """O_T_EE:16 O_T_EE_d:16 F_T_EE:16 F_T_NE:16 NE_T_EE:16 EE_T_K:16 ee:13 load:13 total:13 elbow:2 elbow_d:2
elbow_c:2 delbow_c:2 ddelbow_c:2 tau_J:7 tau_J_d:7 dtau_J:7 q:7 q_d:7 dq:7 dq_d:7 ddq_d:7 flags:26
tau_ext_hat_filtered:7 wrenches:12 O_dP_EE_d:6 O_ddP_O:3 O_T_EE_c:16 O_dP_EE_c:6 O_ddP_EE_c:6"""
STATE = np.dtype([(name, "f8", int(count)) for name, count in (member.split(":") for member in _MEMBERS.split())])
_STEP = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * 3)


class FrankaError(Exception):
    pass


def drop_priority():
    """As root, libfranka takes real-time priority even with kIgnore, and servers started later would inherit it."""
    os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))


def wheels_library():
    spec = importlib.util.find_spec("pylibfranka")
    if not spec or not shutil.which("g++"):
        raise unittest.SkipTest("libfranka's C++ API needs pylibfranka and g++")  # the matrix has no pytest
    return next(Path(spec.origin).parents[1].glob("pylibfranka.libs/libfranka*"))


@functools.cache
def _shim():
    library = wheels_library()
    with tempfile.TemporaryDirectory() as folder:
        source = Path(__file__).with_name("shim.cpp")
        command = [
            "g++",
            "-std=c++17",
            "-shared",
            "-fPIC",
            source,
            library,
            f"-Wl,--disable-new-dtags,-rpath,{library.parent}",
        ]
        subprocess.run([*command, "-o", f"{folder}/shim.so"], check=True)
        return ctypes.CDLL(f"{folder}/shim.so")


def _call(name, *args):
    function = getattr(_shim(), name)
    function.restype = ctypes.c_char_p
    if error := function(*args):
        raise FrankaError(error.decode())


def last_log(exact):
    """That of the last ControlException, as CSV."""
    _shim().last_log.restype = ctypes.c_char_p
    return _shim().last_log(ctypes.c_bool(exact)).decode()


class CppRobot:
    def __init__(self, host):
        self._robot = ctypes.c_void_p()
        _call("robot_open", host.encode(), ctypes.byref(self._robot))
        drop_priority()
        self.recover()  # so that one failed test does not fail the rest
        for _ in range(1000):  # nor does its motion reach into the next
            state = self.read()
            if np.abs(state["q"] - state["q_d"]).max() < 1e-3 and np.abs(state["dq"]).max() < 1e-3:
                break

    def read(self):
        buffer = ctypes.create_string_buffer(8192)
        _call("robot_read", self._robot, buffer)
        return np.frombuffer(buffer, STATE, 1)[0]

    def recover(self):
        _call("robot_recover", self._robot)

    def control(self, generator, controller, step, seconds, callbacks=True, limit_rate=False, cutoff=100.0):
        """Runs `step(t, state) -> (motion, torques)`, where t counts cycles. Returns all the states."""
        states, failures = [], []

        def call(state, *outputs):
            try:
                states.append(np.frombuffer(ctypes.string_at(state, STATE.itemsize), STATE)[0])
                t = (len(states) - 1) / 1000
                for output, values in zip(outputs, step(t, states[-1]), strict=True):
                    data = np.asarray(values, float).tobytes()
                    ctypes.memmove(output, data, len(data))
                return t >= seconds
            except Exception as failure:
                failures.append(failure)
                return -1

        try:
            flags = (ctypes.c_bool(callbacks), ctypes.c_bool(limit_rate), ctypes.c_double(cutoff))
            _call("robot_control", self._robot, int(generator), int(controller), *flags, _STEP(call))
        finally:
            if failures:
                raise failures[0]
        return np.array(states)

    def start_beside_a_reader(self):
        """Starts and finishes a motion while another thread reads, as franka_ros2's PTP action does."""
        started, failures = threading.Event(), []

        def read():
            try:
                while not started.is_set():
                    self.read()
            except FrankaError as failure:
                failures.append(failure)

        def stand(t, state):
            started.set()
            reader.join()
            return [0] * 7, [0] * 7

        (reader := threading.Thread(target=read)).start()
        try:
            self.control(2, 0, stand, 0.01, callbacks=False)
        finally:
            started.set()
            reader.join()
        assert not failures, failures

    def __enter__(self):
        return self

    def __exit__(self, *_):
        _call("robot_close", self._robot)
