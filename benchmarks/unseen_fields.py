"""The starters in fields that they never saw: `python -m benchmarks.unseen_fields WORK [PART ...]`.

Every figure comes from `find_leaves` or `leaves` at their defaults. Settings are chosen with `--validation`.
"""

import tempfile
import warnings
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import geopandas
import numpy as np
import shapely
from scipy import ndimage
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

import phenoscout
from benchmarks.real_pictures import run_parts
from evaluation import field_photos
from evaluation.field_photos import FLIGHTS, photos_of
from evaluation.laid_out import FINE_MM
from evaluation.pictures import share
from evaluation.real_pictures import Picture, models, shared_areas, survey
from evaluation.unseen_fields import canopy_of, canopy_outlines, flagged_by_kind
from phenoscout.models.loading import card_of

Scores = Iterator[tuple[str, dict]]

STAGES = ("healthy", "first_symptoms", "medium", "severe")
SICK_SHARE = 0.3
_CHANCE_BINS = (0, 0.1, 0.5, 0.9, 1.01)


def orchard(split: str, work: Path) -> Scores:
    """No model learned from the orchard, though they know frogeye from leaves on a bench."""
    paths = photos_of("orchard", split)
    for flight in FLIGHTS:
        yield f"{flight}, one by one", flagged_by_kind(paths, field_photos.one_by_one(paths, flight))


def orchard_mosaic(split: str, work: Path) -> Scores:
    paths = photos_of("orchard", split)
    is_sick = np.array([path.parent.name != "healthy" for path in paths])
    for flight in FLIGHTS:
        middles = field_photos.in_a_mosaic(paths, flight)
        yield f"{flight}, as a mosaic", flagged_by_kind(paths, middles)
        chances = np.array([leaf and leaf["disease_chance"] for leaf in middles], float)
        yield "  leaves, their mean chance, and the share that is sick", reliability(chances, is_sick)


def reliability(chances: np.ndarray, is_sick: np.ndarray) -> dict:
    """A chance is calibrated if that share of its leaves are sick, where `SICK_SHARE` of all are."""
    weights = _weights(is_sick)
    bins = {}
    for low, high in pairwise(_CHANCE_BINS):
        if (own := (chances >= low) & (chances < high)).any():
            means = np.average([chances[own], is_sick[own]], axis=1, weights=weights[own])
            bins[f"from {low:g}"] = [int(own.sum()), *means.round(2).tolist()]
    return bins


def chance_settings(split: str, work: Path) -> Scores:
    """The card's calibration, by Platt's method, on the validation photos of every readable flight."""
    if split == "validation":
        paths = photos_of("orchard", split)
        leaves = [
            (leaf["disease_chance"], path.parent.name != "healthy")
            for flight in FLIGHTS
            if flight.is_readable
            for leaf, path in zip(field_photos.in_a_mosaic(paths, flight), paths, strict=True)
            if leaf and leaf["disease_chance"] is not None
        ]
        chances, is_sick = np.transpose(leaves)
        settings = card_of(models.get("pixel_model"), "pixels").settings
        raw = (logit(chances.clip(1e-4, 1 - 1e-4)) - settings["chance_offset"]) / settings["chance_slope"]
        line = LogisticRegression(C=1e6).fit(raw[:, None], is_sick, _weights(is_sick > 0))
        yield (
            "fitted",
            {"chance_slope": round(line.coef_.item(), 2), "chance_offset": round(line.intercept_.item(), 2)},
        )


def _weights(is_sick: np.ndarray) -> np.ndarray:
    return np.where(is_sick, SICK_SHARE / is_sick.mean(), (1 - SICK_SHARE) / (1 - is_sick.mean()))


def bean(split: str, work: Path) -> Scores:
    """The starters learned from other photos of these fields. `--pixel-model` can name one that didn't."""
    paths = photos_of("bean", "test") if split == "test" else []
    for flight in FLIGHTS if paths else ():
        yield f"{flight}, one by one", flagged_by_kind(paths, field_photos.one_by_one(paths, flight))


def neighbours(split: str, work: Path) -> Scores:
    """An outline stands for the leaf that fills most of it."""
    for flight in (FLIGHTS[0], FLIGHTS[2]):
        flags = {"healthy, touching a sick leaf": [], "other healthy": [], "sick": []}
        for seed in range(5):
            layout = field_photos.closed_canopy(split, work, seed)
            result = survey(Picture.placed(flight.camera(layout.flown(flight.pixel_mm)), flight.pixel_mm))
            leaf_ids = layout.leaf_ids[1::2, 1::2]
            outlines = result.numbers(leaf_ids.shape, Picture.placed(layout.picture, 2 * FINE_MM).transform)
            leaves = shared_areas(outlines, leaf_ids, len(result.shapes))[:, 1:].argmax(axis=0)
            is_sick = np.append(False, layout.kinds != "healthy")
            touching = np.unique(leaf_ids[ndimage.binary_dilation(is_sick[leaf_ids], iterations=2)])
            for leaf, is_flagged in zip(leaves[leaves > 0], result.is_diseased[leaves > 0], strict=True):
                healthy = "healthy, touching a sick leaf" if leaf in touching else "other healthy"
                flags["sick" if is_sick[leaf] else healthy].append(is_flagged)
        yield str(flight), {name: share(sum(own), len(own)) for name, own in flags.items()}


def canopy_damage() -> dict:
    """Each later class is a plot's second flight, and the healthy class its first."""
    damage = {}
    with (
        tempfile.TemporaryDirectory() as name,
        warnings.catch_warnings(action="ignore", category=phenoscout.PhenoscoutWarning),
    ):
        work = Path(name)
        for stage in STAGES:
            picture = canopy_of(stage)
            day = "2020-08-01" if stage == "healthy" else "2020-09-03"
            leaves = phenoscout.measure_leaves(
                picture.write(work / f"{stage}.tif"), work / f"{stage}.gpkg", date=day, **models
            )
            corners = (*picture.transform @ (0, 0), *picture.transform @ picture.valid.shape[::-1])
            plot = geopandas.GeoDataFrame({"plot": [1]}, geometry=[shapely.box(*corners)], crs=picture.crs)
            phenoscout.summarise_plots(
                leaves.output, work / f"{stage}-plots.gpkg", plots=plot, id_field="plot"
            )
        for stage in STAGES[1:]:
            dates = [work / f"{own}-plots.gpkg" for own in ("healthy", stage)]
            season = phenoscout.follow_season(dates, work / "season.gpkg", overwrite=True)
            damage[stage] = round(phenoscout.read_layer(season.output, "observations").damage_pct.iloc[-1], 1)
    return damage


def beet_canopy(split: str, work: Path) -> Scores:
    """A real closed canopy with Cercospora. It has no part to choose settings on."""
    if split == "test":
        for stage in (*STAGES, "soil"):
            yield stage, canopy_outlines(stage)
        yield "damage_pct", canopy_damage()


PARTS = {
    part.__name__: part for part in (orchard, orchard_mosaic, chance_settings, bean, neighbours, beet_canopy)
}

if __name__ == "__main__":
    run_parts(__doc__, PARTS, with_work=True)
