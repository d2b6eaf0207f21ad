"""The check, on a ball that lies on a plane, of what our kernels assume of MuJoCo's internals."""

import ctypes
import functools

import mujoco
import numpy as np

from franka_sim._util.assumptions import assume
from franka_sim._util.compiled.program import Program
from franka_sim.world.physics.binding.calls import call_mujoco
from franka_sim.world.physics.binding.layouts import layout

_BALL = """<mujoco><size memory="64K"/><option cone="elliptic"/><worldbody><geom type="plane" size="1 1 1"/>
<body pos="0 0 0.099"><joint type="slide" axis="0 0 1"/><joint type="slide" axis="1 0 0"/><geom size="0.1"/></body>
</worldbody></mujoco>"""
_ROWS = ("efc_vel", "efc_aref", "efc_R", "efc_D", "efc_KBIP", "efc_pos", "efc_margin", "efc_force")
_NO_INTEGRATOR = 99


@functools.cache
def check_mujoco() -> None:
    """Raises SetupError unless MuJoCo is as `calls`, `layouts` and `contact_laws` use it."""
    model = mujoco.MjModel.from_xml_string(_BALL)
    data = mujoco.MjData(model)
    data.qvel[1] = 1.0  # m/s, so that the ball slides
    mujoco.mj_step1(model, data)

    with assume("mujoco", "lays mjData and mjContact out as mujoco.introspect says") as expect:
        seen = layout("mjData").from_address(data._address)
        expect((seen.ncon, seen.nefc, seen.signature) == (data.ncon, data.nefc, data.signature))
        expect(all(getattr(seen, name) == getattr(data, name).ctypes.data for name in _ROWS))
        contact = layout("mjContact").from_address(seen.contact)
        for name in ("geom", "efc_address", "dim", "mu", "friction", "pos", "frame"):
            expect(np.array_equal(getattr(contact, name), getattr(data.contact, name)[0]))
        expect(ctypes.sizeof(contact) == data.contact.mu.strides[0])

    with assume("mujoco", "solves with the contacts and rows that we rewrite after mj_step1") as expect:
        expect((data.nefc, contact.efc_address) == (3, 0) and np.isclose(data.efc_pos[0], -0.001))
        expect(np.allclose(data.efc_aref[1:], -data.efc_KBIP[1:, 1] * data.efc_vel[1:]))
        data.efc_aref[:] = (2.0, 3.0, 3.0)
        data.efc_R[:], data.efc_D[:] = 0.5, 1 / 0.5
        contact.mu = contact.friction[0] = contact.friction[1] = 100.0  # a cone so wide that the rows are linear
        mujoco.mj_island(model, data)
        mujoco.mj_step2(model, data)
        accelerations = np.empty(3)
        mujoco.mj_mulJacVec(model, data, accelerations, data.qacc)
        expect(np.allclose(data.efc_force, 2.0 * ((2.0, 3.0, 3.0) - accelerations), atol=1e-3))

    with assume("mujoco", "hands an error to the thread's own log handler") as expect:
        errors: list[Exception] = []
        model.opt.integrator = _NO_INTEGRATOR
        Program(call_mujoco("mj_step", model, data, errors.append))()
        expect(["integrator" in str(error) for error in errors] == [True])
