"""Trains PLS-DA or a radial SVM on the user's class polygons or masks."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from phenoscout.api.public import public
from phenoscout.api.types import LayerInput, TableInput
from phenoscout.errors import (
    BandError,
    LabelError,
    LabelWarning,
    ModelWarning,
    SettingError,
    listed,
    require_choice,
    require_range,
    warn,
)
from phenoscout.labels.areas import Area
from phenoscout.labels.confusion import PixelScores, score_pixels
from phenoscout.labels.options import KINDS, LabelOptions
from phenoscout.labels.reading import read_labels
from phenoscout.labels.samples import read_samples
from phenoscout.labels.splitting import named_groups
from phenoscout.leaves.settings import LeafSettings
from phenoscout.models.architectures import FEATURE_METHODS
from phenoscout.models.card import Card, save_model
from phenoscout.models.loading import card_of
from phenoscout.models.pixel_features import FEATURES, feature_context
from phenoscout.outputs import StrPath, as_paths, require_suffix, staged
from phenoscout.progress import ProgressCallback, ignore_progress
from phenoscout.raster.bands import LIGHT
from phenoscout.raster.composite import Composite
from phenoscout.raster.dsm import HeightUnit
from phenoscout.raster.file import bounded_cache
from phenoscout.raster.indices import indices_for
from phenoscout.raster.mosaic import Encoding
from phenoscout.training.false_alarms import LEAF_MM2, FalseAlarms, count_false_alarms
from phenoscout.training.provenance import training_data_entries

Method = Literal["svm", "plsda"]
DEFAULT_FOLDS = 5
_MAX_FALSE_ALARMS_PCT = 5
_LIMITS = (
    "The pixel model's false-alarm rate comes from healthy labels the size of {leaves:,} leaves, and edges "
    "and glints that nobody labelled may raise it. Check its incidence on a healthy plot."
)


@dataclass(frozen=True)
class PixelTraining:
    """This reports a run of `train_pixels`.

    `setting` is the SVM's C or PLS-DA's number of components. `validation` has the cross-validated scores
    over the pixels that were drawn.
    """

    output: Path
    method: Method
    setting: int
    features: list[str]
    resolution_mm: float
    groups: int
    folds: int
    validation: PixelScores
    false_alarms: FalseAlarms | None = None


@public
def train_pixels(
    labels: LayerInput | Sequence[LayerInput],
    output: StrPath,
    *,
    method: Method = "svm",
    features: str | None = None,
    folds: int = DEFAULT_FOLDS,
    group: str | None = None,
    seed: int = 0,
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
) -> PixelTraining:
    """Train a pixel model on polygons or masks of the classes soil, healthy, diseased and other.

    Args:
        labels: Layers of polygons, COCO files, or folders of masks.
        output: The model to write, as a safetensors file.
        method: The model is a radial SVM, or PLS-DA.
        features: Some of bands,indices,shading,dsm. The default is all that there are.
        folds: The number of folds in the cross-validation.
        group: Labels that share a value of this field are held out together.
        seed: Another seed draws other pixels and folds.
        resolution_mm: The pixel size to learn in. The default is 2.5 mm.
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
        >>> run = phenoscout.train_pixels(draft.output, "mine.safetensors", with_drafts=True, method="plsda")
        >>> run.validation.classes["healthy"].recall > 0.8
        True
    """
    options = LabelOptions.among(locals())
    paths = as_paths(labels)
    output = Path(output)
    require_suffix(output, ".safetensors")
    require_choice("`method`", method, FEATURE_METHODS)
    require_range("`folds`", folds, 2, 20)
    require_range("`seed`", seed, 0, 2**31)
    if resolution_mm is None:
        resolution_mm = card_of(None, "leaves").resolution_mm
    resolution_mm = LeafSettings(resolution_mm).resolution_mm
    used = _features(features, bool(dsm))
    with bounded_cache(), staged([output], inputs=paths, overwrite=overwrite) as drafts:
        areas = read_labels(paths, "pixels", options, progress)
        _, groups = np.unique(named_groups(areas, group), return_inverse=True)
        _require_classes(
            [(label.kind, n) for area, n in zip(areas, groups, strict=True) for label in area.labels]
        )
        card = Card(output.stem, "pixels", method, _shared_bands(areas, used), Composite(), resolution_mm)
        card = replace(
            card, settings=dict.fromkeys(used, 1), training_data=training_data_entries(areas, paths, "shapes")
        )

        from phenoscout.training.pixel_fitting import cross_validate, draw_pixels, fit, held_out_models

        samples = read_samples(areas, card, progress, "Reading pixels", feature_context)
        pixels = draw_pixels(samples, groups.tolist(), card, seed)
        # A polygon that holds no pixel's centre has dropped out.
        _require_classes(
            [(KINDS["pixels"][c], n) for c, n in zip(pixels.classes, pixels.groups, strict=True)]
        )
        count = len(set(pixels.groups))
        _, class_sizes = np.unique(pixels.classes, return_counts=True)
        folds = min(folds, count, int(class_sizes.min()))
        setting, confusion = cross_validate(pixels, method, folds, seed, progress)
        scores = score_pixels([confusion])
        model, _ = fit(pixels, method, setting)
        samples = read_samples(areas, card, progress, "Counting false alarms", feature_context)
        models = held_out_models(pixels, method, setting, folds, seed)
        alarms = count_false_alarms(samples, groups.tolist(), models, card)
        card = replace(card, limits=_LIMITS.format(leaves=alarms.leaves), scores={
            "cross-validation, which also chose the setting": asdict(scores),
            "false alarms, held-out healthy labels": asdict(alarms),
            "false_alarm_pct": alarms.pct,
        })  # fmt: skip
        weights = {name: tensor for name, tensor in vars(model).items() if tensor is not None}
        save_model(drafts[output], card, weights)
    _warn_of_false_lesions(scores, alarms)
    return PixelTraining(
        output=output,
        method=method,
        setting=setting,
        features=used,
        resolution_mm=resolution_mm,
        groups=count,
        folds=folds,
        validation=scores,
        false_alarms=alarms,
    )


def _features(given: str | None, has_dsm: bool) -> list[str]:
    """Return the kinds of features that were asked for, or else all that are available."""
    if given:
        names = [name.strip().lower() for name in given.split(",")]
    else:
        names = [name for name in FEATURES if name != "dsm" or has_dsm]
    for name in names:
        require_choice("Each of `features`", name, FEATURES)
    if "dsm" in names and not has_dsm:
        raise SettingError("The dsm features need the flight's `dsm`.")
    return [name for name in FEATURES if name in names]


def _shared_bands(areas: Sequence[Area], features: Sequence[str]) -> tuple[str, ...]:
    """Return the bands that all the areas' pictures have, and refuse too few."""
    bands = list(LIGHT)
    for flight in dict.fromkeys(area.flight for area in areas):
        with ExitStack() as stack:
            mosaic = flight.open(stack).mosaic
            bands = [role for role in bands if role in mosaic.bands]
    if len(bands) < 3 or (list(features) == ["indices"] and not indices_for(bands)):
        raise BandError(
            f"The pictures share only the bands {listed(bands)}, which is too few. Check `bands`."
        )
    return tuple(bands)


def _require_classes(members: Sequence[tuple[str, int]]) -> None:
    """Refuse labels that lack healthy or diseased tissue, or that have a class in only one group.

    Each of the `members` is a class, and a group that has it.
    """
    groups = {kind: len({group for own, group in members if own == kind}) for kind in KINDS["pixels"]}
    present = [kind for kind, count in groups.items() if count]
    if not (groups["healthy"] and groups["diseased"]):
        noun = "class" if len(present) == 1 else "classes"
        raise LabelError(
            f"The labels have only the {noun} {listed(present)}, and severity needs "
            "both healthy and diseased. Label what is lacking, at least a pixel wide, and accept it."
        )
    if lone := [kind for kind in present if groups[kind] < 2]:
        raise LabelError(
            f"Only one polygon, picture or group has {listed(lone)}, so it can't be cross-validated. "
            "Label each class in at least two, and better in ten."
        )


def _warn_of_false_lesions(scores: PixelScores, alarms: FalseAlarms) -> None:
    if not (scores.classes["soil"].pixels or scores.classes["other"].pixels):
        warn(
            "No soil is labelled, so soil along a leaf's edge may pass for a lesion. Label some.",
            LabelWarning,
        )
    if alarms.pct > _MAX_FALSE_ALARMS_PCT:
        warn(
            f"Some healthy pixels were taken for diseased: {alarms.pct:g} % of healthy leaves of "
            f"{LEAF_MM2 // 100} cm² would get a lesion. Incidence by lesion count will be too high: raise "
            "`min_lesion_mm2` when you measure, or use `rule='severity'`.",
            ModelWarning,
        )
