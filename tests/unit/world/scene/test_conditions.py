"""A task's conditions, stages and credit, and the tasks that cannot be met."""

import sys

import pytest
from support.rigs import idle, scene_file

from franka_sim._util.errors import SetupError
from franka_sim._util.paths import SCENES
from franka_sim._util.rigid import transform
from franka_sim.server.rig.rig import SimulatedRig
from franka_sim.world.scene.loader import load_scene, scene_names
from franka_sim.world.scene.tasks.task import unmet

PROPS = f"""
furniture.mat = {{ shape = "box", size = [0.2, 0.2, 0.01], position = [1, 0, 0.005] }}
furniture.dot = {{ shape = "cylinder", size = [0.008, 0.002], position = [1, 1, 0.001] }}
furniture.cup = {{ mjcf = "{SCENES}/props/socket.xml", position = [1, 0.5, 0] }}
furniture.cabinet = {{ mjcf = "{SCENES}/props/cabinet.xml", position = [2, 0, 0] }}
objects.cube = {{ shape = "box", size = [0.015, 0.015, 0.015], mass = 0.1, position = [1, -0.5, 0.0075] }}
objects.crate = {{ shape = "box", size = [0.3, 0.3, 0.3], position = [-1, 0, 0.15] }}
"""
ON_MAT, AT_EDGE, IN_CUP = (1, 0, 0.0175), (1.08, 0, 0.0175), (1, 0.5, 0.0125)


@pytest.fixture
def build(tmp_path):
    return lambda task: SimulatedRig(load_scene(scene_file(tmp_path, f"{PROPS}[task]\n{task}")))


def put(rig, position, ticks=700, yaw=0.0):
    rig.plant.stage.place("cube", transform(position, (0, 0, yaw)))
    idle(rig, ticks)
    return "solved" if rig.referee.success else unmet(rig.referee.status())


@pytest.mark.parametrize(
    ("task", "wrong", "reason", "right"),
    [
        ('place.cube = { zone = "mat", margin = 0.03 }', AT_EDGE, "cube is not inside mat", ON_MAT),
        ('place.cube = "dot"', ON_MAT, "cube is not inside dot", (1, 1, 0.0095)),
        ('inside.cube = "cup"', (1.025, 0.5, 0.0475), "cube is not inside cup", IN_CUP),
        ('near.cube = { of = "mat", position = [0, 0, 0.0125] }', AT_EDGE, "cube is 80 mm from its goal", ON_MAT),
        ('touch.cube = "mat"', IN_CUP, "cube does not touch mat", AT_EDGE),
    ],
)
def test_a_goal_is_met_only_where_it_should_be_and_says_why_not(build, task, wrong, reason, right):
    rig = build(task)
    assert (put(rig, wrong), put(rig, right), put(rig, wrong, 10)) == (reason, "solved", reason)


def test_an_orientation_and_a_joint_count_too(build):
    rig = build(f"near.cube = {{ position = {list(ON_MAT)}, rpy = [0, 0, 0.5] }}\njoint.cabinet.drawer = [0.1, 0.2]")
    assert put(rig, ON_MAT) == "cube is turned 0.50 rad from its goal; cabinet has drawer at 0.000, outside 0.1 to 0.2"
    rig.plant.stage.move_joint(rig.plant.stage.joints["cabinet"]["drawer"], 0.15)
    assert "long enough" in put(rig, ON_MAT, 400, 0.45) and put(rig, ON_MAT, 200, 0.45) == "solved"


def test_a_containers_box_follows_its_joints(build):
    rig = build('inside.cube = "cabinet"')
    stage = rig.plant.stage
    before_it = (1.62, 0.1, 0.1)
    assert put(rig, before_it, 5) == "cube is not inside cabinet"
    stage.move_joint(stage.joints["cabinet"]["drawer"], 0.2)
    assert "long enough" in put(rig, before_it, 5)


def test_an_end_effector_is_judged_where_it_is(build):
    rig = build("near.arm = { position = [0.307, 0, 0.487], rpy = [3.14159, 0, 0], distance = 0.003 }")
    assert put(rig, ON_MAT) == "solved"
    rig.plant.data.joint("fr3_joint1").qpos = 0.1
    assert unmet(rig.referee.status()) == "arm is 31 mm from its goal"  # 0.1 rad at a radius of 0.307 m


def python_in_ticks(rig, ticks):
    """The functions of the tasks' package that run in those ticks."""
    called = []

    def note(frame, event, _):
        if event == "call" and frame.f_globals["__name__"].startswith("franka_sim.world.scene"):
            called.append(frame.f_code.co_name)

    sys.setprofile(note)
    idle(rig, ticks)
    sys.setprofile(None)
    return called


@pytest.mark.parametrize("name", [name for name in scene_names() if load_scene(name).scene.task])
def test_a_shipped_task_runs_no_python_in_a_tick(name):
    assert python_in_ticks(SimulatedRig(load_scene(name)), 20) == []


def test_python_runs_only_as_a_stage_is_reached_and_at_success(build):
    stage = '{ inside.cube = "cup", touch.cube = "cup", near.arm = { position = [0, 0, 0], distance = 5 } }'
    rig = build(f'stages = [{stage}]\nplace.cube = "mat"\nnever_touch.arm = "mat"\nmax_force.mat = 50')
    for position in (IN_CUP, ON_MAT):
        put(rig, position, 0)
        assert python_in_ticks(rig, 700).count("_complete") == 1 and python_in_ticks(rig, 20) == []
    assert rig.referee.success


def test_stages_come_in_order_give_credit_and_come_back_with_a_snapshot(build):
    stages = '{ name = "mat", touch.cube = "mat", credit = 2 }, { inside.cube = "cup", hold_s = 0.1 }'
    rig = build(f'stages = [{stages}]\nplace.cube = "mat"')
    assert (put(rig, IN_CUP), rig.referee.score) == ("mat: cube does not touch mat", 0)
    assert (put(rig, ON_MAT), rig.referee.score) == ("stage 2: cube is not inside cup", 0.5)
    restore = rig.snapshot()
    assert (put(rig, IN_CUP, 200), rig.referee.score) == ("cube is not inside mat", 0.75)
    assert (put(rig, ON_MAT), rig.referee.score) == ("solved", 1)
    restore()
    assert [each["reached"] for each in rig.referee.status()["stages"]] == [True, False] and not rig.referee.success
    rig.reset_objects()
    assert rig.referee.score == 0 and rig.time > 1000


@pytest.mark.parametrize(
    ("constraint", "position", "failure"),
    [
        ('never_touch.cube = ["cup", "arm"]', IN_CUP, "cube touched cup at"),
        ("max_force.mat = 5", (1, 0, 0.1), "N from cube, over 5 N, at"),
    ],
)
def test_a_broken_constraint_fails_the_task_until_a_reset(build, constraint, position, failure):
    rig = build(f'place.cube = "mat"\n{constraint}')
    assert failure in put(rig, position) and failure in put(rig, ON_MAT)
    rig.reset()
    assert put(rig, ON_MAT) == "solved"


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ("max_force.mat = 5", "give a goal"),
        ('place.cube = { zone = "mat", margin = 0.1 }', "task.place.cube.margin: it leaves no room"),
        ('place.cube = { zone = "mat", margn = 0.1 }', "did you mean margin"),
        ('place.cube = "mat"\nnever_touch.mat = "cube"', "never_touch forbids that"),
        ('never_touch.cube = "mat"\nstages = [{ touch.cube = "mat" }]', r"task.stages\[0\].touch: it needs cube"),
        ('inside.cube = "mat"', "is a solid box"),
        ('inside.crate = "cup"', "too large for cup"),
        ("near.arm.position = [3, 0, 0]", "cannot reach"),
        ("near.cube.position = [0, 0, -1]", "under the floor"),
        ("near.mat.position = [0, 0, 1]", "'mat' is unknown"),
        (
            "stages = [{ joint.cabinet.drawer = [0.3, 0.4] }]",
            r"stages\[0\].joint.cabinet.drawer: .* only from 0 to 0.2",
        ),
        ("joint.cabinet.door = [0, 1]", "'door' is unknown"),
        ('touch.mat = "floor"', "never meet"),
        ("touch.cube = []", "the list is empty"),
        ("touch = {}", "it is empty"),
        ('touch.cube = "mat"\nmax_force.cube = 0.5', "its own weight"),
        ('stages = [{ name = "a", touch.cube = "mat" }, { name = "a", touch.cube = "cup" }]', "two stages"),
        ('stages = [{ name = "a" }]', "give a goal"),
    ],
)
def test_a_task_that_cannot_be_met_is_refused_at_load(build, task, message):
    with pytest.raises(SetupError, match=message):
        build(task)
