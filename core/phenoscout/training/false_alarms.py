"""Estimates how often a user's pixel model would give a healthy leaf a lesion."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from phenoscout.classes import PixelClass
from phenoscout.labels.samples import Sample
from phenoscout.leaves.lesions import keep_lesions
from phenoscout.leaves.settings import LeafSettings
from phenoscout.models.card import Card
from phenoscout.models.feature_model import Discriminant
from phenoscout.models.pixel_features import pixel_features

LEAF_MM2 = 5000
"""This is the visible area of a typical leaf."""
_MAX_PIXELS = 1_500_000
_MAX_LEAVES = 1000


@dataclass(frozen=True)
class FalseAlarms:
    """This counts the `leaves` of `LEAF_MM2` that the healthy labels make, and those that got a lesion."""

    with_a_lesion: int
    leaves: int

    @property
    def pct(self) -> float:
        """Return the false-alarm rate."""
        return round(100 * self.with_a_lesion / self.leaves, 1)


def count_false_alarms(
    samples: Iterable[Sample], groups: Sequence[int], models: Mapping[int, Discriminant], card: Card
) -> FalseAlarms:
    """Count the leaf-sized pieces of the healthy labels in which a lesion is found.

    Each group is classed by its model in `models`, which must not have learned from it.
    """
    leaf_px = max(round(LEAF_MM2 / card.resolution_mm**2), 1)
    max_px = max(min(_MAX_PIXELS, _MAX_LEAVES * leaf_px) // len(groups), leaf_px)
    in_lesions = []
    for sample, group in zip(samples, groups, strict=True):
        healthy = sample.classes() == PixelClass.HEALTHY
        if group in models and healthy.any():
            places = _square_by_square(np.argwhere(healthy), round(leaf_px**0.5))
            start = max(len(places) - max_px, 0) // 2
            at = tuple(places[start : start + max_px].T)
            diseased = np.zeros(healthy.shape, bool)
            features = pixel_features(sample.patch, card)[at]
            diseased[at] = models[group].predict(features) == PixelClass.DISEASED
            lesions = keep_lesions(diseased, sample.grid.pixel_area_m2(), LeafSettings.min_lesion_mm2)
            in_lesions.append(lesions[at])
    pixels = np.concatenate([np.zeros(0, bool), *in_lesions])
    leaves = np.array_split(pixels, max(len(pixels) // leaf_px, 1))
    return FalseAlarms(sum(bool(leaf.any()) for leaf in leaves), len(leaves))


def _square_by_square(places: np.ndarray, side_px: int) -> np.ndarray:
    """Sort pixels by the square that holds them, so that a run of them lies together as a leaf's do."""
    return np.asarray(places[np.lexsort((places // side_px).T)])
