"""Scores a leaf or pixel model against labels."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from phenoscout.api.public import public
from phenoscout.api.types import LayerInput, TableInput
from phenoscout.errors import LabelError
from phenoscout.labels.areas import Area, Label
from phenoscout.labels.confusion import PixelScores, confusion_of, score_pixels
from phenoscout.labels.matching import AreaMatches, LeafScores, outline_sample, score_leaves
from phenoscout.labels.options import LabelOptions
from phenoscout.labels.reading import attribute_name, read_labels
from phenoscout.labels.samples import read_samples
from phenoscout.leaves.classification import classify_patch
from phenoscout.leaves.settings import LeafSettings
from phenoscout.models.card import Card
from phenoscout.models.loading import card_of, load_detector, load_pixel_classifier
from phenoscout.models.pixel_model import for_pixel_size
from phenoscout.models.protocols import LeafDetector, PixelClassifier
from phenoscout.outputs import StrPath, as_paths, require_suffix, staged
from phenoscout.progress import ProgressCallback, ignore_progress
from phenoscout.raster.dsm import HeightUnit
from phenoscout.raster.file import bounded_cache
from phenoscout.raster.mosaic import Encoding

_MAX_PARTS = 100


@dataclass(frozen=True)
class LeafEvaluation:
    """This holds a leaf model's scores over all `areas`.

    `parts` has the scores for each value of the attributes that were asked for.
    """

    model: str
    resolution_mm: float
    areas: int
    labelled_by: list[str]
    scores: LeafScores
    parts: dict[str, LeafScores]


@dataclass(frozen=True)
class PixelEvaluation:
    """This holds a pixel model's scores over all `areas`, each of which is a polygon or a picture.

    `parts` has the scores for each value of the attributes that were asked for.
    """

    model: str
    resolution_mm: float
    areas: int
    labelled_by: list[str]
    scores: PixelScores
    parts: dict[str, PixelScores]


@public
def evaluate_leaves(
    labels: LayerInput | Sequence[LayerInput],
    *,
    model: StrPath | LeafDetector | None = None,
    by: str | None = None,
    overlay: StrPath | None = None,
    resolution_mm: float | None = None,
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
) -> LeafEvaluation:
    """Score a leaf model against outlines, by COCO's mask AP, precision and recall.

    Args:
        labels: Layers of polygons, COCO files, or folders of masks.
        model: The model to score. The default is the starter.
        by: Also give the scores for each value of these attributes, such as light,stage.
        overlay: Also draw the hits and misses into this PNG file.
        resolution_mm: The pixel size to work in. The default is the model's.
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
        >>> truth = phenoscout.read_layer("truth.gpkg", "leaves")
        >>> result = phenoscout.evaluate_leaves(truth, ortho="ortho.tif", whole=True)
        >>> result.scores.ap50 > 0.5
        True
    """
    options = LabelOptions.among(locals())
    paths = as_paths(labels)
    card = _at_resolution(card_of(model, "leaves"), resolution_mm)
    from phenoscout.labels import overlays

    with bounded_cache(), staged(_overlay_paths(overlay), inputs=paths, overwrite=overwrite) as drafts:
        labelled = read_labels(paths, "leaves", options, progress)
        breakdowns = _breakdowns(labelled, by)
        detector = load_detector(model)
        results = []
        panels = []
        for number, sample in enumerate(read_samples(labelled, card, progress, "Outlining leaves")):
            results.append(outline_sample(detector, sample))
            if overlay and number in overlays.shown(len(labelled)):
                panels.append(overlays.leaf_panel(sample, results[-1], card.bands))
        parts = {name: part for names in breakdowns for name, part in _leaf_parts(results, names).items()}
        if overlay:
            overlays.draw_panels(drafts[Path(overlay)], panels, overlays.LEAF_LEGEND)
    origins = sorted({area.origin for area in labelled})
    return LeafEvaluation(
        model=card.name,
        resolution_mm=card.resolution_mm,
        areas=len(labelled),
        labelled_by=origins,
        scores=score_leaves(results),
        parts=parts,
    )


@public
def evaluate_pixels(
    labels: LayerInput | Sequence[LayerInput],
    *,
    model: StrPath | PixelClassifier | None = None,
    by: str | None = None,
    overlay: StrPath | None = None,
    resolution_mm: float | None = None,
    ortho: StrPath | Sequence[StrPath] | None = None,
    dsm: StrPath | None = None,
    with_drafts: bool = False,
    classes: str | None = None,
    attributes: TableInput | None = None,
    bands: str | Sequence[str] | None = None,
    crs: str | None = None,
    pixel_size_mm: float | None = None,
    encoding: Encoding | None = None,
    dsm_unit: HeightUnit | None = None,
    labels_layer: str | None = None,
    labels_crs: str | None = None,
    overwrite: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> PixelEvaluation:
    """Score a pixel model against labelled classes, by a confusion matrix and each class's rates.

    Args:
        labels: Layers of polygons, COCO files, or folders of masks.
        model: The model to score. The default is the starter.
        by: Also give the scores for each value of these attributes, such as light,stage.
        overlay: Also draw the hits and misses into this PNG file.
        resolution_mm: The pixel size to work in. The default is the model's.
        ortho: The mosaic that polygons were drawn on, or one file for each band. A draft names its own.
        dsm: A surface model, for a pixel model that reads heights.
        with_drafts: Also use the model-labelled drafts that nobody has accepted.
        classes: What your classes are in ours, such as 2=diseased,weed=skip.
        attributes: A table with a row of attributes for each picture.
        bands: The bands in order, such as blue,green,red,rededge,nir; or a preset: metashape, micasense, odm,
            sequoia or rgb.
        crs: The mosaic's true CRS, such as EPSG:32632.
        pixel_size_mm: The side of a pixel, for a picture that has no place on the map.
        encoding: The values are linear for reflectance, and gamma for a photo. RGB is taken for gamma.
        dsm_unit: The unit of the heights.
        labels_layer: Which layer of `labels` to read, if the file has several.
        labels_crs: The true CRS of `labels`.
        overwrite: Replace existing outputs, once the new ones are whole.
        progress: A function that is called with each `Progress`. Raise from it to cancel.

    Raises:
        PhenoscoutError: An input or option doesn't suit. Earlier outputs are left as they were.

    Examples:
        >>> draft = phenoscout.draft_labels("ortho.tif", "labels.gpkg", tiles=4)
        >>> result = phenoscout.evaluate_pixels(draft.output, with_drafts=True)
        >>> result.labelled_by, list(result.scores.classes)
        (['model-labelled'], ['soil', 'healthy', 'diseased', 'other'])
    """
    options = LabelOptions.among(locals())
    paths = as_paths(labels)
    card = _at_resolution(card_of(model, "pixels"), resolution_mm)
    from phenoscout.labels import overlays

    with bounded_cache(), staged(_overlay_paths(overlay), inputs=paths, overwrite=overwrite) as drafts:
        labelled = read_labels(paths, "pixels", options, progress)
        breakdowns = _breakdowns(labelled, by)
        classifier = for_pixel_size(load_pixel_classifier(model), card.resolution_mm)
        panels = []
        confusions = []
        parts = defaultdict(list)
        samples = read_samples(labelled, card, progress, "Classing pixels", classifier.context)
        for number, sample in enumerate(samples):
            found = classify_patch(classifier, sample.patch).classes
            confusions.append(confusion_of(sample.classes(), found))
            for names in breakdowns:
                for name, own in _labels_by_part(sample.area, names).items():
                    part = replace(sample, area=replace(sample.area, labels=own))
                    parts[name].append(confusion_of(part.classes(), found))
            if overlay and number in overlays.shown(len(labelled)):
                panels.append(overlays.pixel_panel(sample, found, card.bands))
        if overlay:
            overlays.draw_panels(drafts[Path(overlay)], panels, overlays.PIXEL_LEGEND)
    origins = sorted({area.origin for area in labelled})
    return PixelEvaluation(
        model=card.name,
        resolution_mm=card.resolution_mm,
        areas=len(labelled),
        labelled_by=origins,
        scores=score_pixels(confusions),
        parts={name: score_pixels(parts[name]) for name in sorted(parts)},
    )


def _at_resolution(card: Card, resolution_mm: float | None) -> Card:
    settings = LeafSettings(card.resolution_mm if resolution_mm is None else resolution_mm)
    return replace(card, resolution_mm=settings.resolution_mm)


def _overlay_paths(overlay: StrPath | None) -> list[Path]:
    """Return the overlay's path as a list of one or none, and refuse any but a PNG file."""
    for path in as_paths(overlay):
        require_suffix(path, ".png")
    return as_paths(overlay)


def _breakdowns(areas: Sequence[Area], by: str | None) -> list[list[str]]:
    """Return the sets of attributes to break the scores down by.

    Each attribute comes alone, and then all together, as in Table 3 of Barreto et al. (2023).
    """
    names = [attribute_name(areas, name, "`by`") for name in by.split(",")] if by else []
    if names and len({part for area in areas for part in _labels_by_part(area, names)}) > _MAX_PARTS:
        raise LabelError(f"`by` {by} makes over {_MAX_PARTS} parts. Choose attributes with fewer values.")
    breakdowns = [[name] for name in names]
    if len(names) > 1:
        breakdowns.append(names)
    return breakdowns


def _part_name(area: Area, label: Label | None, names: Sequence[str]) -> str:
    """Name the part that a label belongs to by its attributes, as in `light sun, stage early`."""
    values = dict(area.attributes)
    if label:
        values.update(label.attributes)
        values["class"] = label.kind
    terms = []
    for name in names:
        value = "(empty)" if values.get(name) in (None, "") else values[name]
        terms.append(f"{name} {value}")
    return ", ".join(terms)


def _labels_by_part(area: Area, names: Sequence[str]) -> dict[str, list[Label]]:
    parts = defaultdict(list)
    for label in area.labels:
        parts[_part_name(area, label, names)].append(label)
    return parts or {_part_name(area, None, names): []}


def _leaf_parts(results: Sequence[AreaMatches], names: Sequence[str]) -> dict[str, LeafScores]:
    """Score the leaves of each part.

    False outlines can be assigned to a part only if each area belongs to one part as a whole. Otherwise a
    part gets only its recall.
    """
    members = defaultdict(list)
    for result in results:
        for part in _labels_by_part(result.area, names):
            members[part].append(result)
    has_whole_areas = sum(map(len, members.values())) == len(results)

    def scores(part: str) -> LeafScores:
        if has_whole_areas:
            return score_leaves(members[part])
        return score_leaves(members[part], lambda area, label: _part_name(area, label, names) == part)

    return {part: scores(part) for part in sorted(members)}
