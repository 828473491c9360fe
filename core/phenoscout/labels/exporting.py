"""Writes leaf labels as COCO, for other tools."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import shapely
import shapely.affinity
from affine import Affine
from PIL import Image
from pycocotools import mask as runs

from phenoscout.ground import polygons_of
from phenoscout.labels.coco import ORIGIN_KEY, PIXEL_KEY
from phenoscout.labels.options import KINDS, LabelOptions
from phenoscout.labels.proposing import as_photo
from phenoscout.labels.reading import read_labels
from phenoscout.labels.samples import Sample, read_samples
from phenoscout.labels.splitting import groups_of
from phenoscout.leaves.settings import LeafSettings
from phenoscout.models.card import Card
from phenoscout.outputs import StrPath, as_paths, staged
from phenoscout.progress import ProgressCallback, ignore_progress
from phenoscout.raster.bands import VISIBLE, composite_bands
from phenoscout.raster.composite import Composite
from phenoscout.raster.file import bounded_cache
from phenoscout.raster.mosaic import Encoding
from phenoscout.raster.outlines import burn


@dataclass(frozen=True)
class ExportSummary:
    """`output` is the COCO file."""

    output: Path
    pictures: int
    leaves: int
    resolution_mm: float


def export_labels(
    labels: StrPath | Sequence[StrPath],
    output: StrPath,
    *,
    resolution_mm: float | None = None,
    composite: str | None = None,
    ortho: StrPath | Sequence[StrPath] | None = None,
    areas: StrPath | None = None,
    whole: bool = False,
    with_drafts: bool = False,
    classes: str | None = None,
    attributes: StrPath | None = None,
    bands: str | Sequence[str] | None = None,
    crs: str | None = None,
    pixel_size_mm: float | None = None,
    encoding: Encoding | None = None,
    labels_layer: str | None = None,
    labels_crs: str | None = None,
    areas_layer: str | None = None,
    areas_crs: str | None = None,
    overwrite: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> ExportSummary:
    """Write `annotations.json` into the folder `output`, and a picture of each labelled area under `images`.

    The options are those of `phenoscout export`, described in docs/labels.md.

    Raises:
        PhenoscoutError: An input or option doesn't suit. An earlier export is left as it was.
    """
    options, paths, index = LabelOptions.among(locals()), as_paths(labels), Path(output, "annotations.json")
    roles = composite_bands(composite) if composite else VISIBLE
    with bounded_cache():
        labelled = read_labels(paths, "leaves", options, progress)
        if resolution_mm is None:
            resolution_mm = round(float(np.median([area.pixel_mm for area in labelled])), 2)
        else:
            LeafSettings(resolution_mm)
        card = Card("", "leaves", "", roles, Composite(), resolution_mm)
        files = [Path(output, "images", f"area-{number:04d}.png") for number in range(1, len(labelled) + 1)]
        inputs = [*paths, *(path for area in labelled for path in area.flight.paths)]
        images: list[dict[str, Any]] = []
        notes: list[dict[str, Any]] = []
        with staged([*files, index], inputs=inputs, overwrite=overwrite) as drafts:
            samples = read_samples(labelled, card, progress, "Writing pictures")
            for sample, file, group in zip(samples, files, groups_of(labelled, None), strict=True):
                Image.fromarray(as_photo(sample.blanked())).save(drafts[file])
                (height, width), area = sample.patch.box.shape, sample.area
                images.append({
                    **area.attributes, "id": len(images) + 1, "file_name": f"images/{file.name}",
                    "width": width, "height": height, "source": area.name, "group": group,
                    ORIGIN_KEY: area.origin, PIXEL_KEY: resolution_mm,
                })  # fmt: skip
                notes += [note | {"image_id": len(images)} for note in _notes(sample)]
            coco = {
                "info": {"description": "Leaves, exported by Phenoscout"},
                "categories": [{"id": n, "name": kind} for n, kind in enumerate(KINDS["leaves"], 1)],
                "images": images,
                "annotations": [note | {"id": number} for number, note in enumerate(notes, 1)],
            }
            drafts[index].write_text(json.dumps(coco, default=str), encoding="utf-8")
    return ExportSummary(index, len(images), len(notes), resolution_mm)


def _notes(sample: Sample) -> list[dict[str, Any]]:
    """COCO's polygons have no holes, so a leaf with one is written as runs."""
    to_pixels, notes = (~sample.grid.transform_of(sample.patch.box)).to_shapely(), []
    for label in sample.area.labels:
        shape = shapely.affinity.affine_transform(label.shape & sample.area.outline, to_pixels)
        if not (shape := polygons_of(shapely.set_precision(shape, 0.01))).area:
            continue
        outline: Any = [shapely.get_coordinates(part)[:-1].round(2).ravel().tolist() for part in shape.geoms]
        if any(part.interiors for part in shape.geoms):
            mask = burn(shape, sample.patch.box.shape, Affine.identity())
            outline = runs.encode(np.asfortranarray(mask, np.uint8))
            outline["counts"] = outline["counts"].decode()
        left, top, right, bottom = shape.bounds
        notes.append({
            "category_id": KINDS["leaves"].index(label.kind) + 1, "segmentation": outline, "iscrowd": 0,
            "bbox": np.round([left, top, right - left, bottom - top], 2).tolist(),
            "area": round(shape.area, 2), "attributes": dict(label.attributes),
        })  # fmt: skip
    return notes
