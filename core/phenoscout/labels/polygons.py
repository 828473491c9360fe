"""Reads labels that are polygons over a mosaic, as `draft` writes them or as people draw them."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from phenoscout.errors import LabelError, SkippedInputWarning, warn
from phenoscout.ground import polygons_of
from phenoscout.labels.areas import MODEL_LABELLED, USER_LABELLED, Area, Label, LabelTask, within
from phenoscout.labels.layers import AREAS
from phenoscout.labels.options import SKIP, LabelOptions, class_key
from phenoscout.outputs import as_paths
from phenoscout.raster.flight import Flight
from phenoscout.urls import as_path
from phenoscout.vector.layers import Features, Source, layer_sizes, read_features
from phenoscout.vector.records import find_record

_CLASS_FIELDS = ("class", "label", "category")
_ORIGINS = {"simulate": "simulated", "leaves": MODEL_LABELLED}


def read_polygons(path: Path, task: LabelTask, options: LabelOptions) -> list[Area]:
    """Read the labelled areas of a vector file.

    Leaves come in the areas that are marked as complete. Each polygon of a pixel class is its own area.
    """
    sizes = layer_sizes(path)
    record = find_record(path) if path.suffix.lower() == ".gpkg" else {}
    layer = options.labels_layer or (task if task in sizes else None)
    if not any(size for name, size in sizes.items() if layer in (None, name) or layer not in sizes):
        raise LabelError(f"{path} holds no labels for {task}. Draw some, and save the edits.")
    flight = _flight(path, record, options)
    with ExitStack() as stack:
        mosaic = flight.open(stack).mosaic
        grid = mosaic.files[0].grid
    source = Source(path, "labels", layer, options.labels_crs)
    footprint = grid.footprint(grid.box)
    features = read_features(source).to_crs(grid.crs, "the mosaic")
    origin = _ORIGINS.get(record.get("job", ""), USER_LABELLED)
    everything = _labels(features, task, options)
    labels = within(everything, footprint)
    if everything and not labels:
        raise source.misplaced("the mosaic")
    if off := len(everything) - len(labels):
        warn(f"{off:,} labels of {path} lie off the mosaic, and are left out.", SkippedInputWarning)
    drafts = [label for label in labels if origin == MODEL_LABELLED or _is_draft(label.attributes)]
    if drafts and options.with_drafts:
        origin = MODEL_LABELLED if len(drafts) == len(labels) else f"partly {MODEL_LABELLED}"
        drafts = []
    if drafts and len(drafts) == len(labels):
        raise LabelError(
            f"Every label of {path} is still {MODEL_LABELLED}. Correct and accept some, and save the edits; "
            "or use them as they are, with `with_drafts=True`."
        )
    drafted = set(map(id, drafts))
    labels = [label for label in labels if id(label) not in drafted]
    whole = Area(path.name, path.name, flight, grid, footprint, labels, origin=origin)
    if task == "pixels":
        return _each_polygon(whole)
    marked = _marked_areas(path, whole, AREAS.name in sizes, options)
    return _without_drafts(marked, drafts, path)


def _flight(path: Path, record: Mapping[str, Any], options: LabelOptions) -> Flight:
    """Return the flight that the options name, or else the one that a draft records.

    A draft's mosaic may since have moved along with it, so it is also looked for beside the draft.
    """
    if paths := as_paths(options.ortho):
        return options.flight(paths)
    if record.get("job") != "draft":
        raise LabelError(f"Name the mosaic that {path} was drawn on, with `ortho`.")
    recorded = [as_path(file["path"]) for file in record["inputs"]["ortho"]]
    paths = [file if file.exists() else path.parent / file.name for file in recorded]
    if not all(file.exists() for file in paths):
        raise LabelError(f"{path} was drafted on {recorded[0]}, which has gone. Name it with `ortho`.")
    stated = {name: getattr(options, name) or value for name, value in record["reading"].items()}
    return replace(options.flight(paths), **stated)


def _labels(features: Features, task: LabelTask, options: LabelOptions) -> list[Label]:
    path = features.source.path
    fields = {name.casefold(): name for name in features.fields}
    field = next((fields[name] for name in _CLASS_FIELDS if name in fields), None)
    if task == "pixels" and not field:
        raise LabelError(f"{path} has no field called class. Add one: soil, healthy, diseased or other.")
    names = [row[field] if field else None for row in features.rows]
    kinds = options.kinds(set(names), task, path)
    return [
        Label(shape, kinds[name], row | {"fid": number})
        for shape, name, row, number in zip(
            features.shapes, names, features.rows, features.feature_ids, strict=True
        )
        if kinds[name] != SKIP and not shape.is_empty
    ]


def _is_draft(attributes: Mapping[str, object]) -> bool:
    return class_key(attributes.get("status")) == MODEL_LABELLED


def _each_polygon(whole: Area) -> list[Area]:
    """Make an area of each polygon.

    Where polygons overlap the smaller wins, so that a lesion can be drawn on top of a leaf.
    """
    labels = sorted(whole.labels, key=lambda label: label.shape.area)
    own = _disjoint([label.shape & whole.outline for label in labels])
    areas = []
    for label, shape in zip(labels, own, strict=True):
        if shape.area:
            name = f"{whole.name}, polygon {label.attributes['fid']}"
            area = replace(whole, name=name, group=name, outline=shape)
            areas.append(replace(area, labels=[label], attributes=label.attributes))
    return areas


def _marked_areas(path: Path, whole: Area, has_areas: bool, options: LabelOptions) -> list[Area]:
    """Return the areas that are marked as having every leaf outlined, each with its labels."""
    if options.whole:
        return [whole]
    if not options.areas and not has_areas:
        raise LabelError(
            f"{path} doesn't say where every leaf is outlined, and a leaf with no label would count as "
            "ground. Mark those parts with `areas`, or give `whole=True` if the whole mosaic is labelled."
        )
    if options.areas:
        layer = options.areas_layer or None
        crs = options.areas_crs or None
    else:
        layer = options.areas_layer or AREAS.name
        crs = options.areas_crs or options.labels_crs
    source = Source(Path(options.areas or path), "areas", layer, crs)
    features = read_features(source).whole().to_crs(whole.grid.crs, "the mosaic")
    done = [number for number, row in enumerate(features.rows) if options.with_drafts or not _is_draft(row)]
    if not done:
        raise LabelError(
            f"No area of {source.path} is accepted. Accept those in which every leaf is outlined."
        )
    areas = []
    for number, shape in zip(done, _disjoint(features.shapes[done] & whole.outline), strict=True):
        if shape.area:
            name = f"{whole.name}, area {features.feature_ids[number]}"
            attributes = features.rows[number]
            areas.append(replace(whole, name=name, group=name, outline=shape, attributes=attributes))
    if not areas:
        raise source.misplaced("the mosaic")
    return [replace(area, labels=within(whole.labels, area.outline)) for area in areas]


def _without_drafts(areas: list[Area], drafts: Sequence[Label], path: Path) -> list[Area]:
    """Cut the drafts out of the areas: a draft that nobody has judged is neither leaf nor ground."""
    left = [within(drafts, area.outline) for area in areas]
    if count := sum(map(len, left)):
        warn(
            f"{count:,} leaves in the accepted areas of {path} are still {MODEL_LABELLED}, and are blanked.",
            SkippedInputWarning,
        )
    blanked = []
    for area, own in zip(areas, left, strict=True):
        doubtful = shapely.union_all([label.shape for label in own])
        doubtful -= shapely.union_all([label.shape for label in area.labels] if own else [])
        blanked.append(replace(area, outline=polygons_of(area.outline - doubtful)))
    return [area for area in blanked if area.outline.area]


def _disjoint(shapes: Sequence[shapely.Geometry]) -> list[shapely.Geometry]:
    """Return each shape less the shapes before it."""
    array = np.array(shapes, object)
    tree = shapely.STRtree(array)
    remainders = []
    for number, shape in enumerate(shapes):
        earlier = [other for other in tree.query(shape) if other < number]
        remainders.append(polygons_of(shape - shapely.union_all(array[earlier])))
    return remainders
