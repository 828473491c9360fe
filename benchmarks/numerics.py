"""What each library call would add to `leaves`, in place of our own numerics.

Run it as `taskset -c 0 python -m benchmarks.numerics WORK`. Both versions get the very same arguments.
The default path has no torch, so the library for RoIAlign is ONNX Runtime.
"""

import argparse
import time
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from affine import Affine
from rasterio.warp import Resampling, reproject

import phenoscout
from benchmarks.canopy import closed_canopy
from phenoscout.models import leaf_model
from phenoscout.raster import file


@cache
def roi_align_session(bins: int, samples: int, stride: int) -> onnxruntime.InferenceSession:
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["": 16]>
        graph (float[1, c, h, w] map, float[n, 4] boxes, int64[n] pictures) => (float[n, c, b, b] bins) {{
            bins = RoiAlign <output_height = {bins}, output_width = {bins}, sampling_ratio = {samples},
                spatial_scale = {1 / stride}, coordinate_transformation_mode = "output_half_pixel">
                (map, boxes, pictures)
        }}""")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


class LibraryRoiAlign:
    """ONNX Runtime wants the channels first. A tile's maps are turned only once."""

    maps = None

    def __call__(self, maps, boxes, bins, samples, scale_px):
        if maps is not self.maps:
            self.maps = maps
            self.turned = [np.ascontiguousarray(level.transpose(2, 0, 1))[None] for level in maps]
        side = np.sqrt((boxes[:, 2:] - boxes[:, :2]).prod(axis=1)).clip(1e-3)
        levels = (np.floor(np.log2(side / scale_px) + 1e-6) + 2).clip(0, len(maps) - 1).astype(int)
        for level in np.unique(levels).tolist():
            own = boxes[levels == level]
            feeds = {"map": self.turned[level], "boxes": own, "pictures": np.zeros(len(own), np.int64)}
            roi_align_session(bins, samples, 4 << level).run(None, feeds)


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


LIBRARY_CALLS = {
    (leaf_model, "roi_align"): LibraryRoiAlign(),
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
