"""Placing props, and moving obstacles, while the rig runs."""

import math
import os

import numpy as np
import pytest
from support.process import PHYSICS
from support.rigs import idle, scene_file

import franka_sim
from franka_sim.server.realtime.feed import Feed
from franka_sim.server.realtime.time.idleness import CHECK_EVERY, Idleness
from franka_sim.world.sensors.scenery import Scenery

SCENE = """
task.place.die = "mat"
furniture.cart = { shape = "box", size = [0.2, 0.3, 0.3], position = [1, 1, 0.15] }
furniture.wall = { shape = "box", size = [0.1, 1, 0.3], position = [2, 1, 0.15] }
furniture.tray = { shape = "box", size = [0.3, 0.4, 0.02], position = [1, -1, 0.3] }
furniture.mat = { shape = "box", size = [0.3, 0.3, 0.02], position = [1.3, -1, 0.28] }
objects.crate = { shape = "box", size = [0.1, 0.1, 0.1], position = [1.3, 1, 0.05], mass = 1 }
objects.die = { shape = "box", size = [0.04, 0.04, 0.04], position = [1.1, -1, 0.33] }
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return franka_sim.Rig(scene_file(tmp_path_factory.mktemp("props"), SCENE), physics=PHYSICS, sensors="ideal")


@pytest.fixture
def rig(built):
    built.reset()
    return built


def to(*positions):
    return [{"position": position} for position in positions]


def where(rig, name):
    scene = rig.scene()
    return (scene["furniture"] | scene["objects"])[name]["position"]


def news(rig, count):
    return [event["message"] for event in rig.events()["events"] if event["kind"] == "prop"][-count:]


def force_on(rig, owner):
    contacts = [each for each in rig.contacts()["contacts"] if owner in each["owners"]]
    return sum(np.multiply(each["force"], 1 if each["owners"][1] == owner else -1) for each in contacts)


@pytest.mark.conformance
def test_a_placed_object_is_at_rest_at_once_and_keeps_its_orientation_unless_it_gets_one(rig):
    rig.place("crate", [0, 2, 1], rpy=[0, 0, 0.5])
    rig.tick(ticks=200)
    rig.place("crate", [0, 3, 0.05])
    for _ in range(2):
        crate = rig.state()["objects"]["crate"]
        assert [*crate["centre"], *crate["rpy"], *crate["velocity"]] == pytest.approx(
            [0, 3, 0.05, 0, 0, 0.5, 0, 0, 0], abs=1e-3
        )
        rig.tick(ticks=100)
    rig.place("crate", crate["position"], quaternion=[0, 0, 0, 1])
    assert abs(rig.state()["objects"]["crate"]["rpy"][2]) == pytest.approx(math.pi)
    assert news(rig, 1) == ["crate is placed at [0.000 3.000 0.050] m"]


def test_placing_does_not_disturb_a_motion(rig):
    angles = []
    for places in (False, True):
        rig.reset()
        rig.tick({"fr3_joint1": 1.0}, 300)
        if places:
            rig.place("crate", [0, 2, 1])
            rig.place("wall", [3, 3, 0.15])
        rig.tick(ticks=300)
        angles.append(rig.read("arm")["q"])
    assert angles[0][0] > 0.2 and angles[1] == pytest.approx(angles[0], abs=1e-9)


@pytest.mark.parametrize(
    ("name", "position", "inside"),
    [
        ("die", [2, 1, 0.15], "wall"),
        ("die", [0.307, 0, 0.55], "arm"),
        ("die", [0, 2, -5], "floor"),
        ("die", [1.3, 1, 0.01], "crate and floor"),
        ("cart", [1.3, 1, 0.15], "crate"),
    ],
)
def test_a_pose_inside_something_is_refused_and_changes_nothing(rig, name, position, inside):
    before = rig.state(), rig.scene()
    with pytest.raises(ValueError, match=f"position: there {name} would lie inside {inside};"):
        rig.place(name, position)
    assert (rig.state(), rig.scene()) == before


@pytest.mark.parametrize(
    ("name", "waypoints", "options", "message"),
    [
        ("kart", to([0, 2, 0]), {}, "name: 'kart' is unknown; did you mean cart"),
        ("die", to([0, 2, 0]), {}, "name: die is a loose object"),
        ("cart", [], {}, "waypoints: .*at least 1"),
        ("cart", to([0, 2, 0]) * 65, {}, "waypoints: .*at most 64"),
        ("cart", to([0, 2, 0]), {"speed": 2.1}, "speed: it must be less"),
        ("cart", to([0, math.nan, 0]), {}, r"waypoints\[0\].position\[1\]"),
        ("cart", [{"position": [0, 2, 0], "durration": 1}], {}, r"waypoints\[0\].durration: .*did you mean duration"),
        ("cart", [{"position": [4, 1, 0.15], "duration": 1}], {}, r"waypoints\[0\].duration: cart would move at 3 m/s"),
        ("wall", [{"position": [2, 1, 0.15], "rpy": [0, 0, 3], "duration": 0.5}], {}, "wall would move at 3.01 m/s"),
        ("cart", [{"position": [0, 2, 0], "quaternion": [0, 0, 0, 0]}], {}, r"waypoints\[0\].quaternion: .*length"),
    ],
)
def test_a_bad_path_is_refused(rig, name, waypoints, options, message):
    with pytest.raises(ValueError, match=message):
        rig.move_obstacle(name, waypoints, **options)
    assert not rig.state()["obstacles"]


def test_sixteen_obstacles_move_at_a_time(tmp_path):
    posts = (f'furniture.p{n} = {{ shape = "sphere", size = [0.1], position = [2, {n}, 1] }}\n' for n in range(17))
    rig = franka_sim.Rig(scene_file(tmp_path, "".join(posts)))
    for n in (*range(16), 0):
        rig.move_obstacle(f"p{n}", to([3, n, 1]))
    with pytest.raises(ValueError, match="16 obstacles are moving"):
        rig.move_obstacle("p16", to([3, 16, 1]))
    rig.stop_obstacle("p3")
    rig.move_obstacle("p16", to([3, 16, 1]))
    rig.tick(ticks=100)
    assert [where(rig, f"p{n}")[0] for n in range(17)] == pytest.approx([2.05] * 3 + [2] + [2.05] * 13)


@pytest.mark.conformance
def test_an_obstacle_keeps_its_timetable(rig):
    pause = {"position": [1, 1.2, 0.15], "duration": 0.1}
    turn = {"position": [1, 1.2, 0.15], "rpy": [0, 0, 1], "duration": 0.2}
    rig.move_obstacle("cart", [*to([1, 1.2, 0.15]), pause, turn, *to([0.9, 1.2, 0.15])], speed=1)
    for ticks, expected in [
        (100, [1, 1.1, 0, 0, 1, 0, 0]),
        (150, [1, 1.2, 0, 0, 0, 0, 1]),
        (150, [1, 1.2, 0.5, 0, 0, 5, 2]),
        (150, [0.95, 1.2, 1, -1, 0, 0, 3]),
    ]:
        rig.tick(ticks=ticks)
        cart = rig.state()["obstacles"]["cart"]
        motion = [*cart["velocity"][:2], cart["angular_velocity"][2]]
        assert [*cart["position"][:2], cart["rpy"][2], *motion, cart["waypoint"]] == pytest.approx(expected, abs=1e-9)
    rig.tick(ticks=50)
    assert (where(rig, "cart"), rig.state()["obstacles"]) == ([0.9, 1.2, 0.15], {})
    assert news(rig, 1) == ["cart has arrived at [0.900 1.200 0.150] m"]


@pytest.mark.parametrize("back", [[], [[1, 1, 0.15]]])
def test_a_loop_goes_round_until_it_is_stopped_and_never_asks_for_time(rig, back):
    rig.move_obstacle("cart", to([1, 1.1, 0.15], *back), speed=1, loop=True)
    idleness = Idleness(rig._rig, lambda: False, lambda: 0)
    assert not any(idle(rig._rig, CHECK_EVERY) or idleness.has_set_in() or rig._rig.busy for _ in range(3))
    rig.tick(ticks=30)
    assert rig.state()["obstacles"]["cart"]["laps"] == 7
    rig.stop_obstacle("cart")
    rig.tick(ticks=100)
    assert where(rig, "cart") == pytest.approx([1, 1.07, 0.15])


@pytest.mark.conformance
def test_a_snapshot_holds_the_paths_and_a_reset_or_a_placing_ends_them(rig):
    def go_on():
        rig.tick(ticks=300)
        return rig.state()

    rig.move_obstacle("cart", to([1.5, 1, 0.15]), loop=True)
    go_on()
    rig.save_snapshot()
    later = go_on()
    assert later["objects"]["crate"]["position"][0] > 1.4
    for end in (rig.reset, rig._rig.reset_objects, lambda: rig.place("cart", [1, 1, 0.15])):
        end()
        assert (go_on()["obstacles"], where(rig, "cart")) == ({}, [1, 1, 0.15])
        rig.restore_snapshot()
        assert go_on() == later


def test_an_object_rides_on_a_tray_that_moves_and_turns(rig):
    rig.move_obstacle(
        "tray", [*to([1, -1.2, 0.3]), {"position": [1, -1.2, 0.3], "rpy": [0, 0, math.pi / 2]}], speed=0.1
    )
    rig.tick(ticks=6100)
    die = rig.state()["objects"]["die"]
    assert [*die["position"], die["rpy"][2]] == pytest.approx([1, -1.1, 0.33, math.pi / 2], abs=0.01)


@pytest.mark.parametrize("speed", [0.3, 2.0])
def test_it_pushes_an_object_at_its_own_speed_and_presses_it_to_a_wall_with_its_force(rig, speed):
    rig.move_obstacle("cart", to([1.9, 1, 0.15]), speed=speed, max_force=150)
    rig.tick(ticks=round(500 / speed))
    assert where(rig, "cart")[0] == pytest.approx(1.5, abs=0.005)
    assert rig.state()["objects"]["crate"]["velocity"] == pytest.approx([speed, 0, 0], abs=0.1 * speed)
    rig.tick(ticks=1500)
    assert where(rig, "crate") == pytest.approx([1.9, 1, 0.05], abs=0.001)
    assert force_on(rig, "cart")[0] == pytest.approx(-150, rel=0.02) and rig.state()["obstacles"]["cart"]["held_up"]
    assert news(rig, 2)[0].startswith("cart sets off") and news(rig, 1)[0].startswith("cart is held up by crate")
    rig.place("crate", [0, 2, 0.05])
    rig.tick(ticks=600)
    assert where(rig, "cart") == [1.9, 1, 0.15]


def test_it_stops_a_moving_arm_with_a_reflex_that_names_it(rig):
    rig.place("cart", [0.35, 0.4, 0.55])
    rig.move_obstacle("cart", to([0.35, -0.4, 0.55]), speed=0.2)
    with pytest.raises(franka_sim.ReflexError, match="touches cart"):
        rig.tick({"fr3_joint1.velocity": 0.01}, 2000)


def test_the_feed_and_the_scenery_have_its_pose_in_every_tick(rig):
    feed, scenery = Feed(rig._rig, descriptor := os.memfd_create("ring")), Scenery(rig._rig.config)
    scenery.show(rig._rig.plant.positions, rig._rig.appearance())
    rig.place("wall", [3, 3, 0.15])
    rig.move_obstacle("cart", to([1, 1.005, 0.15]), speed=1)
    for _ in range(7):
        feed.publish()
        assert not scenery.show(feed._sample["positions"][0], feed._sample["looks"][0])  # nothing is painted anew
        assert [scenery.data.body(f"prop/{name}").xpos.tolist() for name in ("cart", "wall")] == [
            where(rig, "cart"),
            [3, 3, 0.15],
        ]
        rig.tick()
    os.close(descriptor)


def pull_the_tray_away(rig):
    rig.move_obstacle("tray", to([1.15, -1, 0.3]), speed=0.3)
    rig.tick(ticks=500)
    rig.place("tray", [0, 3, 0])


@pytest.mark.parametrize(
    ("cheat", "failure"),
    [
        (lambda rig: rig.place("die", [1.3, -1, 0.35]), "placed die at 0.100 s"),
        (
            lambda rig: [rig.place("tray", [0, 3, 0]), rig.tick(ticks=10), rig.place("mat", [1.1, -1, 0.29])],
            "placed mat at 0.110 s",
        ),
        (lambda rig: rig.move_obstacle("cart", to([0.8, -1, 0.47], [1.16, -1, 0.47]), speed=1), "pushed die with cart"),
        (pull_the_tray_away, "placed tray at 0.600 s"),
    ],
)
def test_the_api_cannot_win_a_task(rig, cheat, failure):
    cheat(rig)
    rig.tick(ticks=4000)
    status = rig.task_status()
    assert status["objects"]["die"]["placed"] and (status["success"], status["score"]) == (False, 0)
    assert status["failure"].startswith(f"the control API {failure}")
    rig.reset()
    assert (rig.task_status()["failure"], rig.task_status()["placed_props"]) == (None, [])


def test_a_robot_can_win_it_from_a_placed_start_while_other_props_move(rig):
    rig.place("mat", [0.307, 0, 0.45])
    rig.move_obstacle("cart", to([1, 2, 0.15]), loop=True)
    rig.tick({"fr3_finger_joint1": 0.0}, 580)  # the hand's delay
    rig.place("die", [0.307, 0, 0.48])
    rig.tick(ticks=900)
    rig.tick({"fr3_finger_joint1": 0.04}, 700)
    rig.place("crate", [0, 2, 0.05])
    rig.tick(ticks=600)
    assert (rig.task_status()["success"], rig.task_status()["placed_props"]) == (True, ["die", "mat"])


AROUND_THE_BASE = """
furniture.cart = { shape = "box", size = [0.3, 0.3, 0.3], position = [0, 1, 0.2] }
furniture.rug = { shape = "box", size = [3, 3, 0.003], position = [0, 0, 0.0015] }
"""


@pytest.fixture(scope="module")
def mobile(tmp_path_factory):
    scene = scene_file(tmp_path_factory.mktemp("props"), AROUND_THE_BASE, "mobile-duo")
    return franka_sim.Rig(scene, sensors="ideal")


def base_of(rig):
    return rig.state()["robots"]["base"]["base"]["position"]


def test_the_parked_base_holds_an_obstacle_up_and_tells_of_the_blow(mobile):
    mobile.reset()
    mobile.move_obstacle("cart", to([0, 0, 0.2]), speed=1)
    with pytest.raises(franka_sim.IncidentError, match="cart"):
        mobile.tick(ticks=1000)
    mobile.tick(ticks=1500)
    assert news(mobile, 1)[0].startswith("cart is held up by base") and math.hypot(*base_of(mobile)[:2]) < 0.02
    assert force_on(mobile, "cart")[1] == pytest.approx(200, rel=0.05)


def test_the_base_rides_on_a_moving_rug_and_none_is_placed_into_its_tyres(mobile):
    mobile.reset()
    with pytest.raises(ValueError, match="rug would lie inside base"):
        mobile.place("rug", [0, 0, 0.0035])
    mobile.move_obstacle("rug", to([0.1, 0, 0.0015]), speed=0.1, max_force=2000)
    mobile.tick(ticks=1500)
    assert base_of(mobile) == pytest.approx([0.1, 0, 0.003], abs=0.005)
