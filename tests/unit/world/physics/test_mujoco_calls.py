"""MuJoCo's C functions as steps: their errors, warnings and callbacks are as through its Python binding."""

from concurrent.futures import ThreadPoolExecutor

import mujoco
import pytest
from support.rigs import client, idle

from franka_sim import Rig, SetupError
from franka_sim._util.compiled.program import Program
from franka_sim.world.physics.binding import calls, internals
from franka_sim.world.physics.binding.calls import call_mujoco

BOX = """<mujoco><worldbody><geom type="plane" size="1 1 1"/>
<body pos="0 0 0.099"><freejoint/><geom type="box" size="0.1 0.1 0.1"/></body></worldbody></mujoco>"""


def box():
    model = mujoco.MjModel.from_xml_string(BOX)
    return model, mujoco.MjData(model)


def without_stack():
    model, data = box()
    data.pstack = data.narena - 8
    return model, data


def without_integrator():
    model, data = box()
    model.opt.integrator = 99
    return model, data


def step(model, data):
    """Returns the errors."""
    errors = []
    Program(call_mujoco("mj_step", model, data, errors.append))()
    return errors


@pytest.fixture
def hook():
    """Sets one of MuJoCo's global callbacks for the test."""
    before = {}

    def hook(name, function):
        before.setdefault(name, getattr(mujoco, f"get_{name}")())
        getattr(mujoco, f"set_{name}")(function)

    yield hook
    for name, function in before.items():
        getattr(mujoco, f"set_{name}")(function)


def test_a_step_is_the_bindings():
    ours, theirs = box(), box()
    for _ in range(20):
        assert not step(*ours)
        mujoco.mj_step(*theirs)
    assert ours[1].qpos.tolist() == theirs[1].qpos.tolist() != box()[1].qpos.tolist()


@pytest.mark.parametrize("broken", [without_stack, without_integrator])
def test_an_error_is_the_bindings_and_leaves_its_handling_in_place(broken):
    (error,) = step(*broken())
    with pytest.raises(mujoco.FatalError) as theirs:
        mujoco.mj_step(*broken())
    assert (type(error), str(error)) == (mujoco.FatalError, str(theirs.value))


def test_each_thread_gets_its_own_errors():
    def run(broken):
        model, data = broken()
        errors = []
        program = Program([call_mujoco("mj_step", model, data, errors.append)] * 500)
        program()
        return len(errors), {"integrator" in str(error) for error in errors}

    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(run, [without_stack, without_integrator, box]))
    assert results == [(500, {False}), (500, {True}), (0, set())]


def test_a_stack_overflow_in_the_tick_is_a_divergence_and_the_rig_goes_on(caplog):
    rig = client().rig
    rig.plant.data.pstack = rig.plant.data.narena - 8
    idle(rig, 10)
    assert rig.robots["arm"].mode.name == "Reflex" and rig.plant.data.time > 0.005
    assert "instability_detected" in caplog.text and "stack overflow" in caplog.text


def test_rigs_that_threads_build_and_step_at_once_move_as_one_alone():
    def run(_):
        rig = Rig("pick-place", seed=1)
        rig.tick({rig.controls[0]: 0.3}, ticks=1500)
        return rig.read("arm")["q"].tolist(), rig.state()["objects"]

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(run, range(3))) == [run(0)] * 3


def test_a_warning_goes_to_its_handler_and_the_step_goes_on(hook):
    (model, data), warnings = box(), []
    hook("mju_user_warning", warnings.append)
    data.qvel[0] = float("nan")
    assert not step(model, data)
    assert "QVEL" in warnings[0] and data.time > 0


def test_a_python_callback_runs_and_its_exception_reaches_the_caller(hook):
    (model, data), times = box(), []
    hook("mjcb_control", lambda _, data: times.append(data.time))
    assert not step(model, data) and times == [0]
    hook("mjcb_control", lambda *_: {}["no such key"])
    with pytest.raises(KeyError) as raised:
        step(model, data)
    assert raised.value.args == ("no such key",)


def shifted_structs(monkeypatch):
    layout = internals.layout
    monkeypatch.setattr(internals, "layout", lambda name: layout("mjContact" if name == "mjData" else name))


def rows_made_anew(monkeypatch):
    monkeypatch.setattr(mujoco, "mj_step2", mujoco.mj_step)


def no_error_hook(monkeypatch):
    monkeypatch.setattr(internals, "call_mujoco", lambda *_: calls._symbol("_mjPRIVATE_renamed"))


@pytest.mark.parametrize(
    ("change", "fact"),
    [(shifted_structs, "lays mjData"), (rows_made_anew, "solves"), (no_error_hook, "hands an error")],
)
def test_a_release_that_breaks_an_assumption_is_refused(monkeypatch, change, fact):
    change(monkeypatch)
    with pytest.raises(SetupError, match=rf"mujoco {mujoco.__version__} .*it {fact}.* pip install 'mujoco>=4\.0,<"):
        internals.check_mujoco.__wrapped__()


def test_only_our_own_calls_skip_mujocos_clock():
    model = mujoco.MjModel.from_xml_string("<mujoco/>")
    ours, users = mujoco.MjData(model), mujoco.MjData(model)
    Program(call_mujoco("mj_step", model, ours, pytest.fail))()
    mujoco.mj_step(model, users, 100)
    assert ours.time > 0 and ours.timer[0].duration == 0 < users.timer[0].duration
