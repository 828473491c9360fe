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
from pycocotools import mask as rle

from phenoscout.api.public import public
from phenoscout.api.types import LayerInput, TableInput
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
from phenoscout.raster.outlines import rasterise_mask


@dataclass(frozen=True)
class ExportSummary:
    """This counts what `export_labels` wrote. `output` is the COCO file."""

    output: Path
    pictures: int
    leaves: int
    resolution_mm: float


@public
def export_labels(
    labels: LayerInput | Sequence[LayerInput],
    output: StrPath,
    *,
    resolution_mm: float | None = None,
    composite: str | None = None,
    ortho: StrPath | Sequence[StrPath] | None = None,
    areas: LayerInput | None = None,
    whole: bool = False,
    with_drafts: bool = False,
    classes: str | None = None,
    attributes: TableInput | None = None,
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
    """Write leaf labels and their pictures in the COCO format.

    It writes `annotations.json`, and a picture of each labelled area under `images`.

    Args:
        labels: Layers of polygons, COCO files, or folders of masks.
        output: The folder to write into.
        resolution_mm: The pixel size of the pictures. The default is that of the labelled rasters.
        composite: Three bands for the model to see as red, green and blue.
        ortho: The mosaic that polygons were drawn on, or one file for each band. A draft names its own.
        areas: The polygons inside which every leaf is outlined.
        whole: Every leaf of the whole mosaic is outlined.
        with_drafts: Also use the model-labelled drafts that nobody has accepted.
        classes: What your classes are in ours, such as 2=diseased,weed=skip.
        attributes: A table with a row of attributes for each picture.
        bands: The bands in order, such as blue,green,red,rededge,nir; or a preset: metashape, micasense, odm,
            sequoia or rgb.
        crs: The mosaic's true CRS, such as EPSG:32632.
        pixel_size_mm: The side of a pixel, for a picture that has no place on the map.
        encoding: The values are linear for reflectance, and gamma for a photo. RGB is taken for gamma.
        labels_layer: Which layer of `labels` to read, if the file has several.
        labels_crs: The true CRS of `labels`.
        areas_layer: Which layer of `areas` to read, if the file has several.
        areas_crs: The true CRS of `areas`.
        overwrite: Replace existing outputs, once the new ones are whole.
        progress: A function that is called with each `Progress`. Raise from it to cancel.

    Raises:
        PhenoscoutError: An input or option doesn't suit. Earlier outputs are left as they were.

    Examples:
        >>> draft = phenoscout.draft_labels("ortho.tif", "labels.gpkg", tiles=4)
        >>> phenoscout.export_labels(draft.output, "coco", with_drafts=True).pictures
        4
    """
    options = LabelOptions.among(locals())
    paths = as_paths(labels)
    index = Path(output, "annotations.json")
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
        annotations: list[dict[str, Any]] = []
        with staged([*files, index], inputs=inputs, overwrite=overwrite) as drafts:
            samples = read_samples(labelled, card, progress, "Writing pictures")
            for sample, file, group in zip(samples, files, groups_of(labelled, None), strict=True):
                Image.fromarray(as_photo(sample.blanked())).save(drafts[file])
                height, width = sample.patch.box.shape
                area = sample.area
                images.append({
                    **area.attributes,
                    "id": len(images) + 1,
                    "file_name": f"images/{file.name}",
                    "width": width,
                    "height": height,
                    "source": area.name,
                    "group": group,
                    ORIGIN_KEY: area.origin,
                    PIXEL_KEY: resolution_mm,
                })  # fmt: skip
                annotations += [entry | {"image_id": len(images)} for entry in _annotations(sample)]
            coco = {
                "info": {"description": "Leaves, exported by Phenoscout"},
                "categories": [{"id": n, "name": kind} for n, kind in enumerate(KINDS["leaves"], 1)],
                "images": images,
                "annotations": [entry | {"id": number} for number, entry in enumerate(annotations, 1)],
            }
            drafts[index].write_text(json.dumps(coco, default=str), encoding="utf-8")
    return ExportSummary(index, pictures=len(images), leaves=len(annotations), resolution_mm=resolution_mm)


def _annotations(sample: Sample) -> list[dict[str, Any]]:
    """Return the COCO annotations of a sample's leaves.

    COCO's polygons have no holes, so a leaf with one is written as a run-length mask.
    """
    to_pixels = (~sample.grid.transform_of(sample.patch.box)).to_shapely()
    annotations = []
    for label in sample.area.labels:
        shape = shapely.affinity.affine_transform(label.shape & sample.area.outline, to_pixels)
        shape = polygons_of(shapely.set_precision(shape, 0.01))
        if not shape.area:
            continue
        outline: Any = [shapely.get_coordinates(part)[:-1].round(2).ravel().tolist() for part in shape.geoms]
        if any(part.interiors for part in shape.geoms):
            mask = rasterise_mask(shape, sample.patch.box.shape, Affine.identity())
            outline = rle.encode(np.asfortranarray(mask, np.uint8))
            outline["counts"] = outline["counts"].decode()
        left, top, right, bottom = shape.bounds
        annotations.append({
            "category_id": KINDS["leaves"].index(label.kind) + 1,
            "segmentation": outline,
            "iscrowd": 0,
            "bbox": np.round([left, top, right - left, bottom - top], 2).tolist(),
            "area": round(shape.area, 2),
            "attributes": dict(label.attributes),
        })  # fmt: skip
    return annotations
