"""A review is read back with its verdicts, and checked against the leaves that it is to correct."""

from collections import Counter
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyproj

from phenoscout.errors import LayerError, ReviewWarning, SettingError, listed, warn
from phenoscout.incidence.error_rates import VERDICTS, ErrorRates, Rate
from phenoscout.plots.counting import Counting
from phenoscout.plots.leaf_file import LeafFile
from phenoscout.results.opening import read_result
from phenoscout.vector.reading import StoredLayer, read_rows
from phenoscout.vector.records import find_described

STRATA = {"one_lesion": True, "more_lesions": True, "near_flagged": False, "far_from_flagged": False}
"""This says of each stratum whether the model has flagged its leaves."""
MIN_JUDGED = 20
INTERVAL_NOTE = "The 95 % interval of incidence holds the errors of sampling and of the review."
CORRECTED_FIELDS = {"uncorrected_di_pct": "float"}
_WIDEST_MISSES_PCT = 35
_MOST_UNSURE_SHARE = 0.2


class Review:
    """A review gives the verdict on each sampled leaf, by its id, and what follows from them.

    The record keeps each leaf's stratum, which is the model's answer, out of the reviewer's sight.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.record = read_result(path, "review").record
        self.sample: dict[int, dict[str, Any]] = {leaf["leaf_id"]: leaf for leaf in self.record["sample"]}
        self.verdicts: dict[int, str] = {}
        for _, row in read_rows(path, "review"):
            if (verdict := as_verdict(row.get("verdict"), path)) and row["leaf_id"] in self.sample:
                self.verdicts[row["leaf_id"]] = verdict

    @cached_property
    def rates(self) -> ErrorRates | None:
        """Return the flight's error rates, or None while too few leaves are judged."""
        shares = {name: share for name, share in self.record["shares"].items() if share}
        tally = Counter((self.sample[leaf]["stratum"], verdict) for leaf, verdict in self.verdicts.items())
        counts = np.array([[tally[name, verdict] for verdict in VERDICTS] for name in shares])
        if len(self.verdicts) < min(MIN_JUDGED, len(self.sample)) or not counts.sum(axis=1).all():
            return None
        return ErrorRates(
            np.array(list(shares.values())), np.array([STRATA[name] for name in shares]), counts
        )

    @property
    def obstacle(self) -> str | None:
        """Say why the review can't correct incidence, or return None if it can."""
        if self.rates is None:
            return (
                f"{len(self.verdicts)} of its {len(self.sample)} leaves are judged. Judge at least "
                f"{MIN_JUDGED}, in their order."
            )
        if list(self.verdicts.values()).count("unsure") > len(self.verdicts) / 2:
            return "Most of its leaves are unsure, so the picture is too poor to show young spots."
        return None

    @property
    def cautions(self) -> list[str]:
        """Return what makes a usable review less sure than it could be."""
        if self.obstacle or self.rates is None:
            return []
        cautions = []
        misses = Rate.of(self.rates.misses)
        if len(self.verdicts) < len(self.sample):
            cautions.append(
                f"Only {len(self.verdicts)} of the review's {len(self.sample)} leaves are judged."
            )
        elif (
            "diseased" in self.verdicts.values()
            and misses.high_pct - misses.low_pct > _WIDEST_MISSES_PCT
            and len(self.sample) < self.record["leaves"]
        ):
            cautions.append(
                f"The misses may be anything from {misses.low_pct:.0f} to {misses.high_pct:.0f} %. To narrow "
                f"that, run the review again with `size={3 * len(self.sample)}`, and judge the new leaves."
            )
        if (unsure := list(self.verdicts.values()).count("unsure")) > _MOST_UNSURE_SHARE * len(self.verdicts):
            cautions.append(
                f"{unsure} leaves are unsure, so the picture may be too poor to show young spots."
            )
        return cautions

    @property
    def note(self) -> str:
        """Return the sentence that a corrected result carries."""
        rates = self.usable_rates()
        errors = {"false alarms": rates.false_alarms, "misses": rates.misses}
        known = [f"{name} of {Rate.of(draws)}" for name, draws in errors.items() if np.isfinite(draws[0])]
        found = " and ".join(known) or "the model's errors"
        return (
            f"Corrected by a review of {len(self.verdicts)} leaves, for {found}. "
            "A review doesn't replace counts on the ground."
        )

    def usable_rates(self) -> ErrorRates:
        """Return the rates, or refuse a review that can't correct incidence."""
        if self.obstacle or self.rates is None:
            raise LayerError(f"The review {self.path} can't correct incidence. {self.obstacle}")
        return self.rates

    @property
    def crs(self) -> pyproj.CRS:
        """Return the CRS of the review's outlines."""
        return StoredLayer.of(self.path, "review").crs

    def leaves(self) -> LeafFile:
        """Open the leaves that the review was drawn from, and refuse them if they have changed."""
        path = find_described(self.record["inputs"]["leaves"], self.path)
        if not (path.is_file() and self.is_of(file := LeafFile(path))):
            raise LayerError(f"{self.path} was drawn from {path}, which is gone or has changed. Put it back.")
        return file

    def is_of(self, file: LeafFile) -> bool:
        """Return whether a file has the very leaves that were sampled, measured as they were then."""
        ids = ",".join(map(str, map(int, self.sample)))
        rows = read_rows(file.path, "leaves", where=f"leaf_id IN ({ids})")
        found = {row["leaf_id"]: (row["lesions"], round(row["plan_area_cm2"], 1)) for _, row in rows}
        return found == {number: (leaf["lesions"], leaf["area_cm2"]) for number, leaf in self.sample.items()}

    def rates_for(self, file: LeafFile, counting: Counting) -> ErrorRates:
        """Return the rates by which these leaves are corrected, and warn of their weaknesses."""
        if not self.is_of(file):
            raise LayerError(
                f"{self.path} is a review of other leaves than {file.path}. Errors differ from flight to "
                "flight, so review these."
            )
        if counting.definition != Counting().definition or counting.min_leaf_cm2:
            raise SettingError(
                "A review judges whether any leaf has any lesion. Leave out `rule`, `at_least` and "
                "`min_leaf_cm2`."
            )
        rates = self.usable_rates()
        for caution in self.cautions:
            warn(caution, ReviewWarning)
        return rates


def as_verdict(text: str | None, path: Path) -> str | None:
    """Return a verdict as it is stored, however it was typed, or None for a blank."""
    verdict = "_".join(str(text or "").lower().split())
    if verdict and verdict not in VERDICTS:
        raise LayerError(f"{path} has the verdict '{text}'. It must be one of {listed(VERDICTS)}.")
    return verdict or None
