"""The variations' names, their ranges as users type them, and a seed's draws."""

from dataclasses import fields

import numpy as np
import pytest

from franka_sim._util.schema import Invalid, parse
from franka_sim.api import requests
from franka_sim.api.variations import NAMES, REAL_SPREAD, draw, parse_ranges, ranges_of
from franka_sim.world.scene.schema import Randomization


@pytest.mark.parametrize(
    "vary",
    [
        {"payload": [0, 2], "left.jitter": 100},
        {"payload": np.array([0.0, 2.0]), "left.jitter": np.int64(100)},
        "payload=0:2 left.jitter=100",
        "payload=0.0:2, left.jitter=1e2:100",
    ],
)
def test_each_way_to_write_ranges_gives_the_same(vary):
    wanted = {"payload": (0, 2), "left.jitter": (100, 100)}
    assert ranges_of(vary) == parse(requests.Reset, {"vary": vary}).vary == wanted


def test_real_is_spelt_out_and_gives_way_to_a_key():
    assert ranges_of("real") == ranges_of({"real": True}) == REAL_SPREAD and not ranges_of({"real": False})
    assert parse_ranges(["packet_loss=0", "real"]) == REAL_SPREAD | {"packet_loss": (0, 0)}


@pytest.mark.parametrize(
    ("vary", "problem"),
    [
        ("paylod=1", "did you mean payload\\? valid: payload, joint_friction, .*, real"),
        ("payload", "give payload=LOW:HIGH or payload=VALUE, from 0 to 20 kg"),
        ("payload=1:2:3", "give payload=LOW:HIGH"),
        ("payload=1kg", "give payload=LOW:HIGH"),
        ("payload=0:21", "from 0 to 20 kg; got 0:21"),
        ("payload=nan", "from 0 to 20 kg"),
        ("payload=2:1", "starts with its lower end, from 0 to 20 kg"),
        ("payload=1 payload=2", "given twice"),
        ("packet_burst=1.5", "whole numbers"),
        ("real=0:1", "takes no range"),
        ("left.real=1", "'real' is unknown"),
        ("a.b.mass=1", "one role or prop"),
        (".mass=1", "one role or prop"),
        ({"payload": True}, "a number or \\[low, high\\]"),
        ({"payload": "1"}, "a number or"),
        ({"payload": [1]}, "a number or"),
        ({"payload": 10**400}, "from 0 to 20 kg"),
        ({f"p{i}.mass": 1 for i in range(1001)}, "1000 keys at most"),
        (3, "it must be like"),
    ],
)
def test_a_bad_name_or_range_is_refused_with_the_valid_ones(vary, problem):
    for check in (ranges_of, lambda given: parse(requests.Reset, {"vary": given})):
        with pytest.raises(Invalid, match=f"^vary.*{problem}"):
            check(vary)


def test_a_draw_is_uniform_and_depends_only_on_its_seed_and_its_key():
    every = {name: (kind.lowest, kind.highest) for name, kind in NAMES.items()} | {"packet_burst": (2, 4)}
    draws = [draw(every, seed) for seed in range(600)]
    for key, (low, high) in every.items():
        values = [each[key] for each in draws]
        assert draw({key: (low, high)}, 7) == {key: values[7]} and draw({key: (high, high)}, 7) == {key: high}
        assert low <= min(values) and max(values) <= high
        assert np.histogram(values, 3, (low, high))[0] == pytest.approx(200, abs=40)
    assert {each["packet_burst"] for each in draws} == {2, 3, 4}
    assert abs(np.corrcoef([[each[key] for each in draws] for key in ("payload", "jitter")])[0, 1]) < 0.15


def test_a_scene_takes_every_name():
    assert NAMES.keys() <= {field.name for field in fields(Randomization)}
