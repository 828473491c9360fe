"""The input of the spray job is opened as the kind of source that it is."""

from contextlib import ExitStack
from pathlib import Path

import shapely

from phenoscout.crops.crop import Crop
from phenoscout.errors import LayerError, SettingError
from phenoscout.plots.leaf_file import LeafFile
from phenoscout.raster.file import is_raster
from phenoscout.spray.count_columns import count_headings
from phenoscout.spray.points import PhotoSource, counts_source
from phenoscout.spray.second_run import Start
from phenoscout.spray.sources import LeafSource, MapSource
from phenoscout.spray.values import LayerSource, open_raster
from phenoscout.urls import is_url
from phenoscout.vector.layers import layer_sizes, read_features
from phenoscout.vector.points import read_points
from phenoscout.vector.records import job_of
from phenoscout.vector.tables import EAST, LONGITUDE, TABLE_SUFFIXES, DateOrder, heading_key


def open_source(
    start: Start, crop: Crop, date_order: DateOrder | None, scratch: Path, stack: ExitStack
) -> MapSource:
    """Open leaves, counts, or what has the value. It may use `scratch` until `stack` closes.

    Counts at points are read as counts, even if `value` names their column.
    """
    source = start.source
    path = source.path
    if start.bands and not start.value:
        raise SettingError("`bands` says how an index is read. Give `value`.")
    headings = count_headings(crop)
    if path.suffix.lower() in TABLE_SUFFIXES and not is_url(path):
        features = read_points(source, *([start.value] if start.value else [*headings, *LONGITUDE, *EAST]))
    elif is_url(path) or is_raster(path):
        if not start.value:
            raise _nothing_to_map(path)
        return open_raster(source, start.value, start.bands, scratch, stack)
    elif not start.value and (job_of(path) in ("leaves", "photos") or "leaves" in layer_sizes(path)):
        file = LeafFile(path)
        return PhotoSource(file, file.photos) if file.photos else LeafSource(file)
    else:
        features = read_features(source, "any")
    if not start.value:
        if not features.as_table().find(*headings, "leaves"):
            raise _nothing_to_map(path)
    elif heading_key(start.value) not in map(heading_key, headings) or shapely.area(features.shapes).any():
        return LayerSource(features, start.value)
    return counts_source(features, date_order)


def _nothing_to_map(path: Path) -> LayerError:
    return LayerError(
        f"{path} holds no measured leaves, and no counts. Give the output of `phenoscout leaves` or "
        "`phenoscout photos`, or name the field, band or index to decide on with `value`. For counts of "
        "another crop, give `crop`."
    )
