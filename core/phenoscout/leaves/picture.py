"""The leaf job can also run on one picture that is in memory."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phenoscout.api.public import public
from phenoscout.api.types import GeoDataFrame
from phenoscout.errors import PhenoscoutError, PictureError
from phenoscout.leaves.job import measure_leaves
from phenoscout.leaves.settings import LeafSettings
from phenoscout.models.engines import Engine
from phenoscout.models.protocols import LeafDetector, PixelClassifier
from phenoscout.outputs import StrPath
from phenoscout.raster.mosaic import Encoding
from phenoscout.raster.writing import write_picture
from phenoscout.vector.frames import read_frame

_MAX_BANDS = 16
_MIN_SIDE_PX = 32


@public
def find_leaves(
    picture: np.ndarray,  # From NumPy 2.5 on, `NDArray` is no class, so `public` could not check it.
    pixel_size_mm: float,
    *,
    bands: str | Sequence[str] | None = None,
    encoding: Encoding | None = None,
    resolution_mm: float | None = None,
    confidence: float = LeafSettings.confidence,
    min_lesion_mm2: float = LeafSettings.min_lesion_mm2,
    leaf_model: StrPath | LeafDetector | None = None,
    pixel_model: StrPath | PixelClassifier | None = None,
    engine: Engine = "auto",
) -> GeoDataFrame:
    """Outline and measure the leaves of a picture, and return them as a GeoDataFrame.

    The columns are those of the layer `leaves` without `date`, and so are the method and the warnings.
    The outlines are in pixels: x is the column and y the row, counted from the picture's top left corner.

    Args:
        picture: An array of (rows, columns, bands) or (bands, rows, columns). Masked pixels are left out.
        pixel_size_mm: The side of a pixel on the leaves.
        bands: The bands in order. The default is red, green and blue. OpenCV reads blue,green,red.
        encoding: The values are linear for reflectance, and gamma for a photo. RGB is taken for gamma.
        resolution_mm: One pixel size for both outlines and lesions. By default each gets its own.
        confidence: The least confidence of a leaf.
        min_lesion_mm2: The area of the smallest lesion.
        leaf_model: A leaf model to use instead of the starter.
        pixel_model: A pixel model to use instead of the starter.
        engine: int8 runs on the processor, half on a GPU, and float in PyTorch on either.

    Raises:
        PhenoscoutError: The array is no picture, or an option doesn't suit.

    Examples:
        >>> import rasterio
        >>> with rasterio.open("ortho.tif") as mosaic:
        ...     picture = mosaic.read([3, 2, 1])[:, :400, :400]
        >>> leaves = phenoscout.find_leaves(picture, 2.5, encoding="linear")
        >>> len(leaves) > 20, bool(leaves.total_bounds.max() <= 400)
        (True, True)
    """
    planes = _bands_first(picture)
    with TemporaryDirectory() as folder:
        file = Path(folder, "picture.tif")
        output = Path(folder, "leaves.gpkg")
        write_picture(file, planes)
        try:
            measure_leaves(
                file,
                output,
                pixel_size_mm=pixel_size_mm,
                bands=bands or ("rgb" if len(planes) == 3 else None),
                encoding=encoding,
                resolution_mm=resolution_mm,
                confidence=confidence,
                min_lesion_mm2=min_lesion_mm2,
                leaf_model=leaf_model,
                pixel_model=pixel_model,
                engine=engine,
            )
        except PhenoscoutError as error:
            error.args = (str(error).replace(str(file), "`picture`"),)
            raise
        leaves = read_frame(output, "leaves").drop(columns="date")
    leaves.attrs.clear()
    # A picture with no place lies in metres, with its bottom left corner at the origin.
    per_m = 1000 / pixel_size_mm
    outlines = leaves.geometry.affine_transform([per_m, 0, 0, -per_m, 0, planes.shape[1]])
    return leaves.set_geometry(outlines).set_crs(None, allow_override=True)


def _bands_first(picture: NDArray[Any]) -> NDArray[Any]:
    """Return the picture as (bands, rows, columns), and refuse an array that is no picture."""
    if picture.ndim == 3 and picture.dtype.kind in "uif":
        planes = np.moveaxis(picture, 2, 0) if picture.shape[2] <= _MAX_BANDS else picture
        if 0 < len(planes) <= _MAX_BANDS and min(planes.shape[1:]) >= _MIN_SIDE_PX:
            return planes
    raise PictureError(
        f"`picture` must hold numbers in (rows, columns, bands), with at least {_MIN_SIDE_PX} pixels a "
        f"side. It holds {picture.dtype} in {picture.shape}."
    )
