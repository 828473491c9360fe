"""Our reading and writing, against the standards and other people's tools."""

import os
import subprocess

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from PIL import ExifTags, Image

import phenoscout
from phenoscout.cameras.pictures import read_pixels
from tests import garden, labelled

VALIDATOR = ["/usr/bin/python3", "-I", "-m", "osgeo_utils.samples.validate_gpkg"]
STORED = {
    1: lambda picture: picture,
    2: np.fliplr,
    3: lambda picture: np.rot90(picture, 2),
    4: np.flipud,
    5: lambda picture: picture.swapaxes(0, 1),
    6: np.rot90,
    7: lambda picture: np.rot90(picture, 2).swapaxes(0, 1),
    8: lambda picture: np.rot90(picture, -1),
}
"""For each of EXIF's orientations, how an upright picture is stored."""


def test_gdals_validator_passes_every_kind_of_geopackage(demo, tmp_path, ortho):
    found = (
        os.access(VALIDATOR[0], os.X_OK) and b"Usage" in subprocess.run(VALIDATOR, capture_output=True).stdout
    )
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Needs Debian's python3-gdal.")
    area = garden.write_layer(tmp_path / "area.shp", [labelled.EVERYWHERE])
    garden.measure(ortho, sample=3, plots=area)
    local = garden.write(tmp_path / "local.tif", garden.photograph(), crs=None, transform=None)
    garden.measure(local, tmp_path / "local.gpkg", pixel_size_mm=2.5)
    phenoscout.lay_out_grid(tmp_path / "grid.gpkg", field=area, cell_m=0.2)
    phenoscout.measure_canopy(ortho, tmp_path / "canopy.gpkg", plots=area, id_field="number")
    phenoscout.draft_labels(demo[0] / "ortho.tif", tmp_path / "labels.gpkg", tiles=1)
    files = [*demo[0].glob("*.gpkg"), *tmp_path.glob("*.gpkg")]
    assert len(files) == 11
    for file in files:
        checked = subprocess.run(
            [*VALIDATOR, "--extra", "--warning-as-error", file], capture_output=True, text=True
        )
        assert checked.returncode == 0, f"{file.name}: {checked.stdout}{checked.stderr}"


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
@pytest.mark.parametrize("scale", [1, 0.25])
def test_every_exif_orientation_comes_out_upright(tmp_path, suffix, scale):
    upright = np.zeros((64, 96, 3), np.uint8)
    upright[:32, :48] = 255
    for orientation, store in STORED.items():
        (exif := Image.Exif())[ExifTags.Base.Orientation] = orientation
        Image.fromarray(store(upright)).save(path := tmp_path / f"{orientation}{suffix}", exif=exif)
        step = round(1 / scale)
        assert np.array_equal(read_pixels(path, scale) > 127, upright[::step, ::step] > 127), orientation


def with_void(colour):
    values = garden.photograph()
    values[:, 140:, :100] = np.reshape(colour, (3, 1, 1))
    return values


def nodata_colour(folder):
    """GDAL masks the pixels whose every band has its value in NODATA_VALUES."""
    with rasterio.open(garden.write(folder / "o.tif", with_void((20, 170, 20))), "r+") as dataset:
        dataset.update_tags(NODATA_VALUES="20 170 20")
    return folder / "o.tif"


def nodata_for_each_band(folder):
    rasterio.shutil.copy(
        garden.write(folder / "o.tif", with_void((1, 171, 3))), folder / "o.vrt", driver="VRT"
    )
    text = (folder / "o.vrt").read_text()
    for band, value in (("Red", 1), ("Green", 171), ("Blue", 3)):
        text = text.replace(f"<ColorInterp>{band}", f"<NoDataValue>{value}</NoDataValue><ColorInterp>{band}")
    (folder / "o.vrt").write_text(text.replace("<NoDataValue>1</NoDataValue>", ""))
    return folder / "o.vrt"


def mask_beside_the_file(folder):
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False):
        garden.write(folder / "o.tif", with_void(garden.LEAF), mask=(with_void((0, 0, 0)) > 0).all(axis=0))
    assert (folder / "o.tif.msk").exists()
    return folder / "o.tif"


@pytest.mark.parametrize("save", [nodata_colour, nodata_for_each_band, mask_beside_the_file])
def test_the_void_is_what_gdal_masks(tmp_path, save):
    with rasterio.open(ortho := save(tmp_path)) as dataset:
        masked = (dataset.read_masks() == 0).any(axis=0)
    assert masked.sum() == 100 * 100
    garden.assert_true_leaves(garden.measure(ortho))
    assert garden.surveyed_m2(tmp_path) == pytest.approx((~masked).sum() * 0.0025**2, rel=0.002)
