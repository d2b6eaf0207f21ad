"""The margins of tipping and slipping against statics, and the incidents of a lifted wheel and a tip."""

import contextlib
import math
import re

import numpy as np
import pytest
from support.local_client import LocalClient
from support.rigs import run, scene_file

from franka_sim import IncidentError, Rig
from franka_sim._util.rigid import Inertial
from franka_sim.robot.fci.enums import Generator

G, MU, MU_OF_ICE = 9.81, 0.7, 0.25
SLOPE = math.radians(6)
SCENE = f"""
start = "folded"
furniture.ice = {{ shape = "box", size = [3, 2, 0.01], position = [0, 8, 0.005], friction = {MU_OF_ICE} }}
limits.base = {{ speed = 1.5, acceleration = 8 }}
furniture.sill = {{ shape = "box", size = [0.06, 2, 0.002], position = [0.6, 4, 0.001] }}
furniture.rug = {{ shape = "box", size = [0.9, 2, 0.004], position = [1.3, 12, 0.002] }}
furniture.stage = {{ shape = "box", size = [1.2, 2, 0.1], position = [0, 16, 0.05] }}
[furniture.ramp]
shape = "box"
size = [2, 2, 0.02]
position = [0, -4, 0.15]
rpy = [0, {-SLOPE}, 0]
"""
FOLDED = """
left = [-0.29, -0.62, 0.47, -2.62, 1.17, 1.67, 1.51]
right = [0.29, -0.62, -0.47, -2.62, -1.17, 1.67, 0.06]
"""
OUT = """
left = [0.26, 0.15, 0.11, -1.73, 2.7, 2.6, -1.1]
right = [-0.26, 0.15, -0.11, -1.73, -2.7, 2.6, 2.67]
"""
KEYFRAMES = {"folded": (0, 0, FOLDED), "out": (0, 0.75, OUT), "sill": (4, 0, FOLDED), "ramp": (-4, 0, FOLDED)}
KEYFRAMES |= {"ice": (8, 0, FOLDED), "rug": (12, 0.4, FOLDED), "stage": (16, 0, FOLDED)}
# From the description: x and y of the front wheels, then of the rocker's, with both casters trailing.
WHEELS = np.array([[0.3, -0.2], [0.265, 0.2], [-0.3, 0.2], [-0.335, -0.2]])


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    keyframes = "".join(
        f"[keyframes.{name}]\nbase = [0, {y}, 0]\nlift = {lift}\n[keyframes.{name}.arms]{arms}"
        for name, (y, lift, arms) in KEYFRAMES.items()
    )
    return Rig(scene_file(tmp_path_factory.mktemp("footing"), SCENE + keyframes, "mobile-duo"), sensors="ideal")


@pytest.fixture
def rig(built):
    built.seen = built.events(2**52)["last_id"]
    return built


def told(rig, kind="incident"):
    return [event for event in rig.events(rig.seen)["events"] if event["kind"] == kind]


def margin(rig, rule):
    return next(each for each in rig.margins()["base"] if each["rule"] == rule)


def weighed(rig, part="base_link"):
    """A part's weight in N, and its centre of mass in the base link, summed over the description's links."""
    inner, urdf = rig._rig, rig._rig.description.urdf
    to_base = np.linalg.inv(inner.plant.pose("base_link"))
    links = {name: urdf.links[name].inertial for name, _ in urdf.subtree(part)}
    mass = sum(each.mass for each in links.values())
    moment = sum(each.mass * (to_base @ inner.plant.pose(name) @ [*each.com, 1]) for name, each in links.items())
    return G * mass, moment[:3] / mass


def tipping_at(rig, x, y):
    """The share with the line of all forces through that point. The fourth equation is the rocker's balance."""
    weight = weighed(rig)[0]
    rocker, (_, offset, _) = weighed(rig, "rocker_arm_link")
    equations = [[1, 1, 1, 1], *WHEELS.T, [0, 0, *WHEELS[2:, 1]]]
    right, left, *rear = np.linalg.solve(equations, [weight, weight * x, weight * y, rocker * offset])
    return 1 - 3 * min(right, left, 2 * min(rear)) / weight


def pushed(rig, force=(0, 0, 0), torque=(0, 0, 0)):
    """Builds a push up slowly, so that the rig does not swing."""
    for share in np.linspace(0, 1, 21)[1:]:
        rig.push("base", share * np.array(force), share * np.array(torque), duration=1)
        rig.tick(ticks=50)
    rig.tick(ticks=500)


def drive(rig, speed, seconds):
    """Sends `speed(t)` as an FCI client, which the gentle ramp of a control does not hold back."""
    base = LocalClient(rig._rig, "base", 10)
    run(base, Generator.CartesianVelocity, lambda t: [speed(t), 0, 0, 0, 0, 0], seconds, finish=False)
    return base


@pytest.mark.parametrize("keyframe", ["folded", "out"])
def test_tipping_at_rest_follows_the_centre_of_mass_with_no_client(rig, keyframe):
    rig.reset(keyframe=keyframe)
    rig.tick(ticks=300)
    weight, centre = weighed(rig)
    found = margin(rig, "tipping")
    assert found["share"] == pytest.approx(tipping_at(rig, *centre[:2]), abs=0.01) and "rocker" in found["quantity"]
    assert found["limit"] == pytest.approx(weight / 3, rel=0.01)
    assert margin(rig, "slipping")["share"] < 0.01 and not told(rig)


@pytest.mark.parametrize(("torque", "lightest"), [((0, 90, 0), "rocker"), ((160, -100, 0), "front left caster")])
def test_tipping_under_a_push_follows_its_moment(rig, torque, lightest):
    rig.reset(keyframe="out")
    weight, centre = weighed(rig)
    pushed(rig, torque=torque)
    found = margin(rig, "tipping")
    expected = tipping_at(rig, centre[0] + torque[1] / weight, centre[1] - torque[0] / weight)
    assert found["share"] == pytest.approx(expected, abs=0.03) and lightest in found["quantity"]


@pytest.mark.parametrize(("share", "tips"), [(0.92, False), (1.08, True)])
def test_it_tips_when_its_margin_is_used_up(rig, share, tips):
    rig.reset(keyframe="out")
    weight, (x, y, _) = weighed(rig)
    edge = next(ahead for ahead in np.arange(0, 0.2, 0.001) if tipping_at(rig, x + ahead, y) >= 1)
    with pytest.raises(IncidentError) if tips else contextlib.nullcontext():
        for part in np.linspace(0, share, 21):  # it may be more than a user's push is allowed
            rig._rig.plant.push("base_link", (0, 0, 0), (0, part * weight * edge, 0))
            rig.tick(ticks=50)
        rig.tick(ticks=500)
    assert margin(rig, "tipping")["share"] == pytest.approx(1 if tips else 0.96, abs=0.02)


def test_both_margins_on_a_slope(rig):
    rig.reset(keyframe="ramp")
    rig.tick(ticks=1500)
    found = {each["rule"]: each for each in rig.margins()["base"]}
    weight, centre = weighed(rig)
    assert found["tipping"]["share"] == pytest.approx(
        tipping_at(rig, centre[0] - centre[2] * math.tan(SLOPE), centre[1]), abs=0.03
    )
    tyres = rig._rig.plant.chassis.tyres
    least = weight * math.sin(SLOPE) / (MU * tyres["load"][tyres["driven"]].sum())  # if both wheels used the same share
    assert 0.9 * least < found["slipping"]["share"] < 1.6 * least and not told(rig)


def test_slipping_reaches_1_where_the_driven_wheels_lose_their_grip(rig):
    shares = []
    for acceleration in (0.3, 1.6):
        rig.reset(keyframe="ice")
        weight, _ = weighed(rig)
        drive(rig, lambda t, a=acceleration: a * t, 0.6)
        lag = rig.read("base")["O_T_EE"][12] - rig.state()["robots"]["base"]["base"]["position"][0]
        shares.append((margin(rig, "slipping"), lag))
    (gentle, little), (hard, much) = shares
    # Each driven wheel gives half of m a and of the rolling resistance, and the rear one has the lighter load.
    assert gentle["value"] == pytest.approx((weight / G * 0.3 + 0.012 * weight) / 2, rel=0.25)
    assert "rear drive wheel" in gentle["quantity"] and 0.3 < gentle["share"] < 0.9 and little < 0.002
    assert hard["share"] == 1 and much > 0.05


@pytest.mark.parametrize(("keyframe", "speed", "beyond"), [("sill", 0.2, 1.0), ("rug", 0.45, 2.1)])
def test_the_hops_over_a_sill_or_a_rug_are_no_incident(rig, keyframe, speed, beyond):
    rig.reset(keyframe=keyframe)
    rig.tick({"base.vx": speed}, 6000)
    assert rig.state()["robots"]["base"]["base"]["position"][0] > beyond and margin(rig, "tipping")["share"] < 0.8


def test_a_hard_stop_lifts_a_wheel_and_shows_at_the_motions_end(rig):
    rig.reset(keyframe="out")
    base = drive(rig, lambda t: min(0.5 * t, max(0, 0.5 - 4 * (t - 1))), 2)
    (event,) = told(rig)
    assert re.match(r"(?s)wheel_lifted.*rear right caster.*has braked", event["message"])
    assert base.moving and not base.state["errors"].any()
    rig.reset()
    assert re.search("closest to a limit: (tipping|slipping)", told(rig, "motion_ended")[-1]["message"])


def test_a_push_tips_it_with_two_incidents_and_a_reset_stands_it_up(rig):
    rig.reset(keyframe="out")
    rig.push("left", rig._rig.description.arms["left"].mounting[:3, :3].T @ [300, 0, 0], duration=2)
    for name in ("wheel_lifted", "tipped"):
        with pytest.raises(IncidentError, match=rf"(?s)base: incident: {name}.*a push of 300 N"):
            rig.tick(ticks=2000)
    assert margin(rig, "tipping")["share"] == 1
    rig.tick(ticks=2500)
    assert abs(rig.state()["robots"]["base"]["base"]["rpy"][1]) > 0.5
    assert all(not robot["errors"] for robot in rig.state()["robots"].values())
    rig.reset(home_arms=False)
    rig.reset()
    rig.tick(ticks=300)
    assert len(told(rig)) == 2 and margin(rig, "tipping")["share"] < 0.4


def test_a_reach_with_too_much_on_the_arms_tips_it(rig):
    rig.reset(keyframe="out")
    for role in ("left", "right"):
        rig._rig.plant.attach_payload(role, Inertial(11.0, inertia=0.01 * np.eye(3)))
    for name in ("wheel_lifted", "tipped"):
        with pytest.raises(IncidentError, match=rf"(?s){name}.*reach too far"):
            rig.tick(ticks=3000)


def test_driving_off_an_edge_is_explained_as_that(rig):
    rig.reset(keyframe="stage")
    for name in ("hard_contact", "wheel_lifted"):
        with pytest.raises(IncidentError, match=rf"(?s){name}.*has grounded"):
            rig.tick({"base.vx": 0.2}, 4000)


def test_an_arms_motion_names_tipping_where_that_is_its_closest(rig):
    rig.reset(keyframe="home")
    rig.tick({"left_fr3v2_joint7.velocity": 0.0}, 10)
    pushed(rig, torque=(0, 200, 0))
    rig.reset()
    assert "closest to a limit: tipping reached" in told(rig, "motion_ended")[-1]["message"]
