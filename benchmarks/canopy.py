"""The closed canopies on which speed is measured, and larger mosaics that repeat them."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import rasterio
from PIL import Image
from rasterio.windows import Window

from evaluation.laid_out import FINE_MM, PARTNERS, SICK, photographs, soil
from evaluation.simulated_accuracy import simulated
from phenoscout.raster.composite import Composite, white_level
from recipes.colour_labels import spot_classes
from recipes.cutouts import read_photo

SIDE_M = 5.84
"""Twice this is exactly 11 tiles of 512 pixels that overlap by 96, so the peers waste no part of a tile."""
_PITCH_PX = 128
_SICK_SHARE = 0.05


def closed_canopy(work: Path, side_m: float = SIDE_M, seed: int = 970) -> Path:
    """The field's folder, with an 8-bit `rgb.tif` too, as the peers read nothing else."""
    disease = {"severity_pct": 10, "focus_radius_m": side_m / 4}
    folder = simulated(work, width_m=side_m, length_m=side_m, growth=1, **disease, seed=seed)
    with rasterio.open(folder / "ortho.tif") as ortho:
        values = ortho.read([3, 2, 1]).astype(np.float32)
        profile = ortho.profile
    picture = Composite().apply(values, white_level(values), linear=True).clip(0, 1)
    with rasterio.open(folder / "rgb.tif", "w", **profile | {"count": 3, "dtype": "uint8"}) as rgb:
        rgb.write((255 * picture).round().astype(np.uint8))
    return folder


def real_canopy(work: Path) -> Path:
    """A mosaic of real apple and strawberry leaves, 16 cm wide and 8 cm apart, laid on real soil at 2.5 mm.

    One in twenty has real spots. The starters learned from other leaves of this source.
    """
    if not (path := work / "real.tif").exists():
        leaves = {True: [], False: []}
        for kind in PARTNERS:
            for photo in map(read_photo, photographs("test", kind)):
                leaves[kind in SICK].append((photo, spot_classes(photo, sick=kind in SICK) > 0))
        rng = np.random.default_rng(0)
        side_px = round(1000 * SIDE_M / FINE_MM)
        picture = soil("test", (side_px + 3 * _PITCH_PX,) * 2)
        steps = np.arange(0, side_px + _PITCH_PX // 2, _PITCH_PX)
        corners = rng.permutation(np.stack(np.meshgrid(steps, steps), -1).reshape(-1, 2))
        for top, left in corners + rng.integers(_PITCH_PX // 2, size=corners.shape):
            own = leaves[bool(rng.random() < _SICK_SHARE)]
            turns = rng.integers(4)
            photo, inside = (np.rot90(plane, turns) for plane in own[rng.integers(len(own))])
            picture[top : top + len(photo), left : left + len(photo)][inside] = photo[inside]
        colours = Image.fromarray(picture[_PITCH_PX:, _PITCH_PX:][:side_px, :side_px]).reduce(4)
        with (
            rasterio.open(closed_canopy(work) / "rgb.tif") as like,
            rasterio.open(path, "w", **like.profile) as file,
        ):
            file.write(np.asarray(colours).transpose(2, 0, 1))
    return path


def repeated(source: Path, target: Path, times: int) -> Path:
    """A GeoTIFF of so many repeats a side."""
    with rasterio.open(source) as small:
        values = small.read()
        rows, columns = small.shape
        with rasterio.open(
            target, "w", **small.profile | {"height": times * rows, "width": times * columns}
        ) as large:
            for top, left in np.ndindex(times, times):
                large.write(values, window=Window(left * columns, top * rows, columns, rows))
    return target


def virtual(source: Path, target: Path, side_m: float) -> Path:
    """A square VRT of repeats."""
    with rasterio.open(source) as small:
        side = round(side_m / small.res[0])
        rows, columns = small.shape
        root = ElementTree.Element("VRTDataset", rasterXSize=str(side), rasterYSize=str(side))
        ElementTree.SubElement(root, "SRS").text = small.crs.to_wkt()
        ElementTree.SubElement(root, "GeoTransform").text = ",".join(map(str, small.transform.to_gdal()))
        kinds = [{"uint8": "Byte", "float32": "Float32"}[dtype] for dtype in small.dtypes]
    size = {"xSize": str(columns), "ySize": str(rows)}
    for number, kind in enumerate(kinds, 1):
        band = ElementTree.SubElement(root, "VRTRasterBand", dataType=kind, band=str(number))
        for top, left in np.ndindex(-(-side // rows), -(-side // columns)):
            part = ElementTree.SubElement(band, "SimpleSource")
            ElementTree.SubElement(part, "SourceFilename").text = str(source.absolute())
            ElementTree.SubElement(part, "SourceBand").text = str(number)
            ElementTree.SubElement(part, "SrcRect", size, xOff="0", yOff="0")
            ElementTree.SubElement(part, "DstRect", size, xOff=str(left * columns), yOff=str(top * rows))
    ElementTree.ElementTree(root).write(target)
    return target
