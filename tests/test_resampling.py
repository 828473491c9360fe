"""Our resampling against GDAL's."""

import numpy as np
import pytest
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from rasterio.warp import Resampling, reproject

from phenoscout.raster.resampling import resample


@given(
    step=st.sampled_from([0.3, 0.5, 1, 1.1, 1.5, 2, 3.7]),
    offset=st.sampled_from([2, 2.3]),
    hole=st.booleans(),
)
def test_resampling_gives_gdals_values_and_void(step, offset, hole):
    source = np.random.default_rng(0).random((2, 90, 90), np.float32)
    if hole:
        source[:, 5:14, 6:11] = np.nan
    to_source = Affine(step, 0, offset, 0, step, offset)
    theirs = np.full((2, 20, 20), np.nan, np.float32)
    to_map = Affine(1, 0, 1000, 0, -1, 1000)
    reproject(
        source, theirs, to_map, src_crs="EPSG:3857", src_nodata=np.nan, dst_transform=to_map @ to_source,
        dst_crs="EPSG:3857", dst_nodata=np.nan, XSCALE=1, YSCALE=1,
        resampling=Resampling.average if step > 1.2 else Resampling.bilinear,
    )  # fmt: skip
    assert resample(source, to_source, (20, 20), average=step > 1.2) == pytest.approx(
        theirs, abs=1e-3, nan_ok=True
    )
