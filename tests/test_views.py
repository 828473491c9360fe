"""Bands are registered, and exposure is taken from the crop, alike in every window."""

from contextlib import ExitStack

import numpy as np
import pytest

from evaluation import faults
from phenoscout.raster.bands import VISIBLE
from phenoscout.raster.composite import Composite
from phenoscout.raster.exposure import CROP_LEVEL, crop_level
from phenoscout.raster.flight import Flight
from phenoscout.raster.grid import Box
from phenoscout.raster.view import View
from tests import photo_field

INNER = np.s_[:, 16:-16, 16:-16]


@pytest.fixture
def view(tmp_path):
    def make(colours):
        path = photo_field.write(tmp_path / f"{len(list(tmp_path.iterdir()))}.tif", colours)
        rasters = Flight(ortho=path).open(stack, 2.5)
        return View(rasters.mosaic, rasters.grid, VISIBLE, Composite("crop", 0.5))

    with ExitStack() as stack:
        yield make


def stored(view, colours):
    return view(colours).patch(photo_field.whole(colours)).stored


@pytest.mark.parametrize("fault", ["as it is", "JPEG 90", "half in shadow"])
def test_bands_in_register_are_left_as_they_are(view, fault):
    colours = faults.EVERYDAY[fault](photo_field.picture())
    assert np.array_equal(stored(view, colours), colours.transpose(2, 0, 1))


@pytest.mark.parametrize(("down", "right"), [(0, 1), (-2, 2), (7, -5)])
def test_a_shift_of_whole_pixels_is_undone(view, down, right):
    true = photo_field.picture()
    apart = true.copy()
    apart[..., 0] = np.roll(true[..., 0], (down, right), (0, 1))
    apart[..., 2] = np.roll(true[..., 2], (-right, down), (0, 1))
    assert np.abs(stored(view, apart) - true.transpose(2, 0, 1))[INNER].mean() < 0.3


def test_a_shift_that_turns_round_across_the_mosaic_is_undone(view):
    true = photo_field.picture()
    apart = faults.bands_apart(true, 2, varying=True)
    before = np.abs(apart.astype(float) - true).transpose(2, 0, 1)[INNER].mean()
    assert np.abs(stored(view, apart) - true.transpose(2, 0, 1))[INNER].mean() < before / 4


def test_a_pixel_is_the_same_in_every_window(view):
    colours = faults.half_in_shadow(faults.bands_apart(photo_field.picture(), 1.5, varying=True))
    box = Box(131, 77, 300, 401)
    part = view(colours).patch(box)
    whole = view(colours).patch(photo_field.whole(colours))
    assert np.abs(part.pixels - whole.part(box).pixels).max() < 1e-5


def test_a_road_and_a_clouds_shadow_change_nothing_away_from_their_edges(view):
    true = photo_field.picture()
    wanted = view(true).patch(photo_field.whole(true)).pixels
    assert crop_level(wanted) == pytest.approx(CROP_LEVEL, rel=0.02)
    with_road = np.hstack([true, np.full_like(true, 250)])
    assert np.abs(view(with_road).patch(photo_field.whole(true)).pixels - wanted).max() < 0.01
    shaded = view(faults.half_in_shadow(true)).patch(photo_field.whole(true)).pixels
    for side in (np.s_[..., :150], np.s_[..., -150:]):
        assert np.abs(shaded - wanted)[side].mean() < 0.005


def test_a_band_that_was_moved_by_half_a_pixel_gets_its_detail_back(view):
    """Soft beside a sharp green, it would put coloured fringes on every edge."""
    grey = np.repeat(photo_field.picture()[..., 1:2], 3, axis=2)
    red, green, _ = stored(view, faults.bands_apart(grey, 0.5))[INNER]
    assert np.abs(np.diff(red, 2)).mean() == pytest.approx(np.abs(np.diff(green, 2)).mean(), rel=0.1)
