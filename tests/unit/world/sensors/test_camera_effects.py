"""Exposure, blur, noise, holes in depth and distortion, on images that are made here."""

import numpy as np
import pytest

from franka_sim.world.physics.props import Effects
from franka_sim.world.scene.lens import distorted
from franka_sim.world.sensors.dice import dice
from franka_sim.world.sensors.effects import Imager, develop, sense_depth
from franka_sim.world.sensors.warp import Warp

LENS = {"width": 160, "height": 120, "fx": 200.0, "fy": 190.0, "cx": 82.0, "cy": 57.0, "distortion": []}
CLEAN = Imager(noise=0, blur=0, vignette=0, depth_range=(0, 30), grazing=0, baseline=0)
GREY = np.full((120, 160, 3), 128, np.uint8)


def shot(image=GREY, count=0, **effects):
    return develop(image, CLEAN.changed(Effects(**effects)), 0, dice(1, "camera", count)).astype(float)


def depth(metres, **effects):
    return sense_depth(metres.astype(np.float32), LENS, CLEAN.changed(Effects(**effects)), dice(1, "depth"))


def test_each_effect_on_colour_has_its_stated_size():
    assert np.array_equal(shot(), GREY)
    assert (shot(exposure=1)[0, 0, 0] / 128) ** 2.2 == pytest.approx(2, abs=0.02) and shot(exposure=5).min() == 255
    assert shot(vignette=0.25)[[0, 60], [0, 80], 0].tolist() == [96, 128]
    noisy = shot(noise=0.02)
    assert (noisy.mean(), noisy.std()) == pytest.approx((128, 0.02 * 255), abs=0.1)
    assert np.array_equal(noisy, shot(noise=0.02))
    assert abs(np.corrcoef(noisy.ravel(), shot(count=1, noise=0.02).ravel())[0, 1]) < 0.02
    line = np.zeros_like(GREY)
    line[:, 80] = 255
    spread = shot(line, blur=2)[60, :, 0]
    assert np.sqrt(np.average((np.arange(160) - 80) ** 2, weights=spread)) == pytest.approx(2, rel=0.05)


def test_a_near_thing_casts_a_stereo_shadow_to_its_left():
    metres = np.full((120, 160), 2.0)
    metres[:, 80:100] = 0.5
    sensed = depth(metres, baseline=0.05, grazing=0.1)
    # The disparities are 5 and 20 pixels.
    assert np.flatnonzero(sensed[60] == 0).tolist() == [*range(5), *range(66, 80)]
    assert np.array_equal(sensed[sensed > 0], metres[sensed > 0])
    assert set(depth(metres, depth_range=(0.6, 3))[60]) == {0, 2} and set(depth(metres, depth_range=(0, 1))[60]) == {
        0,
        0.5,
    }


def test_a_floor_has_no_depth_where_rays_graze_it():
    below = np.maximum(np.arange(120) - LENS["cy"], 1.5) / LENS["fy"]
    seen = depth(np.tile(0.2 / below[:, None], 160), grazing=0.15)[:, 60:100] > 0
    assert seen[(below > 0.02) & (below < 0.06)].mean() < 0.02 and seen[below > 0.25].mean() > 0.98


def test_the_noise_of_depth_grows_with_its_square():
    near, far = (depth(np.full((120, 160), z), baseline=0.05, depth_noise=0.2)[:, 30:].std() for z in (1, 2))
    assert (near, far) == pytest.approx((0.05 / (200 * 0.05), 4 * 0.05 / (200 * 0.05)), rel=0.1)


@pytest.mark.parametrize(
    "lens", [[-0.3, 0.1, 0.01, -0.02], [0.2, 0, 0, 0, 0.05], [0.5, -2.6, 0, 0, 1.5, 0.4, -2.4, 1.4]]
)
def test_each_pixel_looks_along_the_ray_that_the_coefficients_give(lens):
    warp = Warp(LENS | {"distortion": lens})
    canvas = warp.canvas
    columns, rows = np.meshgrid(np.arange(canvas["width"]), np.arange(canvas["height"]))
    rays = np.array([(columns - canvas["cx"]) / canvas["fx"], (rows - canvas["cy"]) / canvas["fy"]])
    x, y = distorted(rays, lens)
    u, v = LENS["fx"] * x + LENS["cx"], LENS["fy"] * y + LENS["cy"]
    wanted = np.dstack(np.meshgrid(np.arange(160), np.arange(120)))
    assert np.abs(np.dstack([warp.pick(u), warp.pick(v)]) - wanted).max() < 0.7
    assert np.abs(warp.blend(np.rint(np.dstack([u, v, v]) + 30).astype(np.uint8))[..., :2] - 30 - wanted).max() < 0.6


def test_the_coefficients_are_in_opencvs_order():
    """By hand from OpenCV's equations, with r^2 = 0.25."""
    radial = (1 + 0.1 / 4 + 0.2 / 16 + 0.3 / 64) / (1 + 0.4 / 4 + 0.5 / 16 + 0.6 / 64)
    expected = (0.3 * radial + 0.01 * 0.24 + 0.02 * 0.43, 0.4 * radial + 0.01 * 0.57 + 0.02 * 0.24)
    assert distorted(np.array([0.3, 0.4]), [0.1, 0.2, 0.01, 0.02, 0.3, 0.4, 0.5, 0.6]) == pytest.approx(expected)
