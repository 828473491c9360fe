"""Later jobs read the output of the leaf job through this module."""

import datetime
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phenoscout.days import parse_day
from phenoscout.errors import LayerError, ModelWarning, warn
from phenoscout.incidence.shares import Numbers
from phenoscout.leaves.layers import LEAVES, SCOUTED_FIELDS, SURVEYED, TRAITS
from phenoscout.models.card import Card
from phenoscout.models.loading import card_of
from phenoscout.plots.photo_points import PhotoPoints
from phenoscout.raster.bands import VISIBLE
from phenoscout.raster.composite import Composite
from phenoscout.results.opening import read_result
from phenoscout.vector.reading import StoredLayer

_REQUIRED = ("leaf_id", "plan_area_cm2", "area_cm2", "ds_cover_pct", "lesions")
"""Incidence is counted from these fields. Any other trait may have been deleted."""
_UNKNOWN_MISSES_PCT = 45
"""A model whose card gives no misses is taken to have about this many."""
NOT_JUDGED = (
    "The pictures of these leaves weren't judged, so blur or JPEG may have hidden young spots. "
    "Run `phenoscout leaves` again to judge them."
)


class Chunk(NamedTuple):
    """A chunk holds the outlines and the numbers of consecutive leaves, with NaN for NULL."""

    shapes: NDArray[np.object_]
    columns: dict[str, Numbers]


class LeafFile:
    """A leaf file gives the layers `leaves` and `surveyed`, and what their record says.

    If its leaves are from photos, `photos` has their points. An exported copy has no record.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.record = read_result(path, "leaves", "photos", or_copy=True).record
        names = StoredLayer.of(path, LEAVES.name).field_names
        has_quadrats = "quadrat" in names
        self.photos = PhotoPoints(path) if "photo_id" in names else None
        self.scouted = bool(self.record.get("scouting") if self.record else has_quadrats)
        extra = list(SCOUTED_FIELDS) if self.scouted else []
        extra += ["photo_id"] * bool(self.photos)
        self._numbers = list(dict.fromkeys([*_REQUIRED, *extra, *TRAITS]))
        self.leaves = StoredLayer.of(path, LEAVES.name, [*_REQUIRED, *extra])
        self.surveyed = StoredLayer.of(path, SURVEYED.name, extra)
        self.judged = "quality" in self.surveyed.field_names
        self.crs = self.leaves.crs
        if self.surveyed.crs != self.crs:
            raise LayerError(f"The layers leaves and surveyed of {path} differ in CRS. Reproject both alike.")
        self.models: dict[str, Any] = self.record.get("models", {})
        if not self.record:
            warn(
                f"{path} doesn't record which models measured it, so their limits can't be checked.",
                ModelWarning,
            )

    def leaf_chunks(self) -> Iterator[Chunk]:
        """Yield the leaves a part at a time. A trait that the file lacks is NaN."""
        for chunk in self.leaves.chunks(self._numbers):
            yield Chunk(chunk.shapes, {name: chunk.numbers(name) for name in self._numbers})

    def ground_chunks(self) -> Iterator[tuple[NDArray[np.object_], Numbers, NDArray[np.str_]]]:
        """Yield the shapes, weights and qualities of the surveyed ground. An unjudged quality is empty."""
        for chunk in self.surveyed.chunks(["weight", "quality"]):
            qualities = chunk.arrays.get("quality", np.full(len(chunk.shapes), ""))
            yield chunk.shapes, chunk.numbers("weight"), qualities.astype(str)

    @property
    def day(self) -> datetime.date | None:
        """Return the day of the flight, if it is known. The leaves' own wins, as a user may have set it."""
        # pandas stores a day as its midnight.
        own = str(self.leaves.first("date") or "").partition("T")[0]
        return parse_day(own or self.record.get("date"))

    @property
    def limits(self) -> list[str]:
        """Return what the model cards warn of, and a note if the pictures went unjudged."""
        limits = dict.fromkeys(card["limits"] for card in self.models.values() if card["limits"])
        return [*limits, *self.record.get("notes", []), *([] if self.judged else [NOT_JUDGED])]

    @property
    def is_sample(self) -> bool:
        """Return whether the leaves come in clusters that stand for more ground: quadrats, or photos."""
        return self.scouted or bool(self.photos)

    @property
    def sample(self) -> int | None:
        """Return the number of leaves that each photo was to give, if that is recorded."""
        return self.record.get("settings", {}).get("sample")  # type: ignore[no-any-return]

    @property
    def picture(self) -> dict[str, Any] | None:
        """Return the mosaic's files and how they were read, if the record names them."""
        if not (ortho := self.record.get("inputs", {}).get("ortho")):
            return None
        settings = self.record["settings"]
        return {
            "ortho": ortho,
            "bands": settings["bands"],
            "encoding": settings["encoding"],
            "crs": self.crs.to_wkt(),
        }

    @property
    def pixel_card(self) -> Card:
        """Return a card for seeing the leaves in natural colours, at the pixel model's scale and exposure."""
        starter = card_of(None, "pixels")
        recorded = self.models.get("pixels", {})
        if "composite" not in recorded or not set(VISIBLE) <= set(recorded["bands"]):
            return starter
        composite = Composite(**recorded["composite"])
        return replace(
            starter,
            composite=composite,
            settings=recorded["settings"],
            resolution_mm=recorded["resolution_mm"],
        )

    @property
    def error_rates(self) -> tuple[float, float]:
        """Return the pixel model's share of false alarms, and the share of diseased leaves that it flags.

        Of the sources on its card, the usual one counts for the first and the worst for the second.
        """
        scores = self.models.get("pixels", {}).get("scores", {})
        sources = [source for source in scores.get("leaf verdicts", []) if source["readable"] is not False]
        alarms_pct = [source["false_alarms"]["pct"] for source in sources if source["false_alarms"]]
        misses_pct = [source["misses"]["pct"] for source in sources if source["misses"]]
        usual_pct = median(alarms_pct or [scores.get("false_alarm_pct") or 0])
        return usual_pct / 100, 1 - max(misses_pct, default=_UNKNOWN_MISSES_PCT) / 100

    @property
    def method(self) -> dict[str, object]:
        """Return all that must be the same for two dates to be comparable."""
        if not self.record:
            return {"models": "unknown"}
        settings = self.record["settings"]
        return {
            **{
                f"model for {task}": "{name} {fingerprint:.10} {settings}".format(**card).removesuffix(" {}")
                for task, card in self.models.items()
            },
            "DSM": "used" if self.record["inputs"]["dsm"] else "none",
            # Scales that were chosen to suit each flight are one method.
            "resolution_mm": "chosen" if settings["scales_chosen"] else settings["resolution_mm"],
            **{name: settings[name] for name in ("confidence", "min_lesion_mm2")},
        }
