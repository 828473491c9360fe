"""What each library call would add to `leaves`, in place of our own numerics.

Run it as `taskset -c 0 python -m benchmarks.numerics WORK`. Both versions get the very same arguments.
"""

import argparse
import time
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
from affine import Affine
from rasterio import features
from rasterio.warp import Resampling, reproject

import phenoscout
from benchmarks.canopy import closed_canopy
from phenoscout.models import leaf_model
from phenoscout.raster import file, outlines


def library_resample(source, to_source, shape, *, average):
    to_map = Affine(1, 0, 1000, 0, -1, 1000)
    reproject(
        source,
        np.full((len(source), *shape), np.nan, np.float32),
        to_map,
        src_crs="EPSG:3857",
        src_nodata=np.nan,
        dst_transform=to_map @ to_source,
        dst_crs="EPSG:3857",
        dst_nodata=np.nan,
        resampling=Resampling.average if average else Resampling.bilinear,
    )


def library_trace(labels):
    list(features.shapes(labels, labels > 0))


def library_suppression(boxes, scores, max_iou):
    cv2.dnn.NMSBoxes(np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]]), scores, 0, max_iou)


LIBRARY_CALLS = {
    (outlines, "trace"): library_trace,
    (leaf_model, "non_maximum_suppression"): library_suppression,
    (file, "resample"): library_resample,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    work = parser.parse_args().work
    folder = closed_canopy(work)
    ours = Counter()
    theirs = Counter()

    def compare(module, name, library_call) -> None:
        own_call = getattr(module, name)

        def both(*arguments, **options):
            started = time.process_time()
            library_call(*arguments, **options)
            between = time.process_time()
            result = own_call(*arguments, **options)
            theirs[name] += between - started
            ours[name] += time.process_time() - between
            return result

        setattr(module, name, both)

    for (module, name), library_call in LIBRARY_CALLS.items():
        compare(module, name, library_call)
    measure_leaves = phenoscout.measure_leaves
    for title, resolution_mm in (("In the mosaic's own pixels", None), ("Resampled to 2.4 mm", 2.4)):
        ours.clear()
        theirs.clear()
        options = {"dsm": folder / "dsm.tif", "resolution_mm": resolution_mm, "workers": 1, "overwrite": True}
        started = time.process_time()
        measure_leaves(folder / "rgb.tif", work / "speed.gpkg", **options)
        total = time.process_time() - started - theirs.total()
        print(f"{title}: {total:.1f} s")
        for name in ours:
            print(f"  {name}: the library call would add {(theirs[name] - ours[name]) / total:+.1%}")


if __name__ == "__main__":
    main()
