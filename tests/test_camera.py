"""The simulated camera."""

import numpy as np
import pytest
import rasterio

import phenoscout
from phenoscout.simulation.camera import Camera
from phenoscout.training.variations import through_a_camera

SMALL = {"width_m": 0.8, "length_m": 0.8, "sky": "cloud"}


def photograph(scene, **faults):
    return Camera(**faults).photograph(scene.astype(np.float32), np.random.default_rng(0))


def test_a_camera_without_faults_changes_nothing():
    scene = np.random.default_rng(0).random((16, 16, 5), np.float32)
    assert np.array_equal(photograph(scene), scene)


def test_a_stop_doubles_the_light_and_haze_adds_its_veil():
    grey = np.full((4, 4, 3), 0.2 ** (1 / 2.2))
    assert photograph(grey, stops=1) ** 2.2 == pytest.approx(np.full((4, 4, 3), 0.4), rel=1e-4)
    assert photograph(grey, haze=0.5) ** 2.2 == pytest.approx(np.full((4, 4, 3), 0.6), rel=1e-4)


def test_every_band_but_green_is_shifted_by_the_given_distance():
    point = np.zeros((21, 21, 5))
    point[10, 10] = 1
    picture = photograph(point, shift=1.5)
    places = np.indices((21, 21)) - 10
    distances = [np.hypot(*(places * picture[..., band]).sum(axis=(1, 2))) for band in range(5)]
    assert distances == pytest.approx([1.5, 0, 1.5, 1.5, 1.5], abs=0.04)


def test_a_users_picture_varies_and_keeps_its_void():
    composite = np.random.default_rng(0).uniform(0.2, 0.8, (4, 32, 32)).astype(np.float32)
    composite[:, :8] = 0
    pictures = [through_a_camera(composite, np.random.default_rng(seed)) for seed in range(20)]
    assert not np.any(np.array(pictures)[:, :, :8])
    assert sum(np.abs(picture - composite).mean() > 0.02 for picture in pictures) >= 12


def test_a_simulated_jpeg_camera_is_found_out_and_its_shadow_lies_in_the_east(tmp_path):
    ideal = phenoscout.simulate_field(tmp_path / "a", **SMALL)
    real = phenoscout.simulate_field(tmp_path / "b", **SMALL, camera="jpeg=90, shadow=1")
    assert phenoscout.inspect_raster(ideal.ortho).shows_young_spots
    assert "blurred_colour" in phenoscout.inspect_raster(real.ortho).faults_pct
    with rasterio.open(ideal.ortho) as one, rasterio.open(real.ortho) as other:
        light = other.read(2).mean(axis=0) / one.read(2).mean(axis=0)
    assert (light[:150].mean(), light[170:].mean()) == pytest.approx((1, 0.25), abs=0.02)


@pytest.mark.parametrize(
    ("text", "message"), [("jpg=90", "must be one of shift"), ("blur", "such as"), ("blur=nan", "between")]
)
def test_a_mistyped_camera_is_refused(tmp_path, text, message):
    with pytest.raises(phenoscout.PhenoscoutError, match=message):
        phenoscout.simulate_field(tmp_path, camera=text)
