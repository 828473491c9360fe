"""Fits PLS-DA or a radial SVM with scikit-learn, and cross-validates it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.svm import SVC

from phenoscout.classes import PixelClass
from phenoscout.labels.confusion import Confusion, confusion_of
from phenoscout.labels.samples import Sample
from phenoscout.models.card import Card
from phenoscout.models.feature_model import Discriminant, Floats, standardised
from phenoscout.models.pixel_features import pixel_features
from phenoscout.progress import Progress, ProgressCallback
from phenoscout.raster.mosaic import Patch
from phenoscout.training.variations import through_a_camera

_MAX_PIXELS = 12_000
"""A model learns from about this many pixels at most, because an SVM's time grows with their number."""
_MIN_SHARES = {"svm": 0.05, "plsda": 0.12}
"""A rare class gets at least this share of the pixels that each method learns from.

Lesions in held-out coffee leaves get their true area at these shares.
"""
_KEPT_PIXELS = 600_000
_AUGMENTED_SHARE = 0.3
_MIN_SPREAD = 0.1
"""A feature's standard deviation is taken to be at least this.

A feature that hardly varies among the labels would put a leaf's rim far from every one of them.
"""
_SETTINGS = {"svm": (1, 10, 100), "plsda": (2, 4, 8, 16)}
"""Cross-validation chooses among these values of the SVM's C and of PLS-DA's number of components."""


@dataclass(frozen=True)
class Pixels:
    """These are labelled pixels, with their features, classes and groups."""

    features: Floats
    classes: NDArray[np.int8]
    groups: NDArray[np.int64]
    is_varied: NDArray[np.bool_] | None = None
    """This marks the pixels that went through a random camera. They are learned from, and not scored."""

    def __getitem__(self, rows: NDArray[np.int64]) -> "Pixels":
        is_varied = None if self.is_varied is None else self.is_varied[rows]
        return Pixels(self.features[rows], self.classes[rows], self.groups[rows], is_varied)


def draw_pixels(samples: Iterable[Sample], groups: Sequence[int], card: Card, seed: int) -> Pixels:
    """Draw labelled pixels at random, with the classes near their labelled proportions."""
    rng = np.random.default_rng(seed)
    most = max(_KEPT_PIXELS // len(groups) // len(PixelClass), 20)
    parts = []
    weights = []
    for sample, group in zip(samples, groups, strict=True):
        features = pixel_features(sample.patch, card)
        classes = sample.classes()
        is_varied = _augment(features, classes, sample.patch, card, rng)
        for code in np.unique(classes[classes >= 0]):
            own = features[classes == code]
            drawn = rng.permutation(len(own))[:most]
            kept = own[drawn]
            kept_classes = np.full(len(kept), code)
            kept_groups = np.full(len(kept), group)
            parts.append((kept, kept_classes, kept_groups, is_varied[classes == code][drawn]))
            weights.append(np.full(len(kept), len(own) / len(kept)))
    pixels = Pixels(*map(np.concatenate, zip(*parts, strict=True)))
    weight = np.concatenate(weights)
    chosen = []
    least = _MIN_SHARES[card.architecture]
    for code in np.unique(pixels.classes):
        rows = np.flatnonzero(pixels.classes == code)
        wanted = round(_MAX_PIXELS * max(weight[rows].sum() / weight.sum(), least))
        chances = weight[rows] / weight[rows].sum()
        chosen.append(rng.choice(rows, min(wanted, len(rows)), replace=False, p=chances))
    return pixels[np.concatenate(chosen)]


def _augment(
    features: Floats, classes: NDArray[np.int8], patch: Patch, card: Card, rng: np.random.Generator
) -> NDArray[np.bool_]:
    """Give some pixels the features that a random camera would, and return which.

    On the border of two classes a camera mixes their colours, so no pixel is varied there.
    """
    inner = ndimage.minimum_filter(classes, 3) == ndimage.maximum_filter(classes, 3)
    is_varied = np.asarray(inner & (rng.random(classes.shape) < _AUGMENTED_SHARE))
    seen = replace(patch, pixels=through_a_camera(patch.pixels, rng))
    features[is_varied] = pixel_features(seen, card)[is_varied]
    return is_varied


def fit(pixels: Pixels, method: str, setting: int) -> tuple[Discriminant, Any]:
    """Fit a model, and return it in our form and in scikit-learn's, which takes `standardised` features."""
    known = np.ma.masked_invalid(pixels.features)
    mean = known.mean(axis=0).filled(0)
    spread = known.std(axis=0).filled(0).clip(_MIN_SPREAD)
    mean = mean.astype(np.float32)
    spread = spread.astype(np.float32)
    rows = standardised(pixels.features, mean, spread)
    classes = np.unique(pixels.classes).astype(np.uint8)
    if method == "plsda":
        components = min(setting, np.linalg.matrix_rank(rows - rows.mean(axis=0)))
        pls = PLSRegression(max(components, 1), scale=False).fit(rows, pixels.classes[:, None] == classes)
        biases = pls.predict(np.zeros((1, len(mean))))[0]
        return Discriminant(mean, spread, classes, *_floats(pls.coef_.T, biases)), pls
    svm = SVC(C=setting, gamma=1 / len(mean), cache_size=500).fit(rows, pixels.classes)
    # libsvm keeps each support vector's weights against the other classes, in their order.
    owners = np.repeat(np.arange(len(classes)), svm.n_support_)
    pairs = combinations(range(len(classes)), 2)
    weights = [(owners == a) * svm.dual_coef_[b - 1] + (owners == b) * svm.dual_coef_[a] for a, b in pairs]
    sign = -1 if len(classes) == 2 else 1  # scikit-learn turns a lone pair round.
    tensors = _floats(sign * np.transpose(weights), sign * svm.intercept_, svm.support_vectors_, [svm.gamma])
    return Discriminant(mean, spread, classes, *tensors), svm


def cross_validate(
    pixels: Pixels, method: str, folds: int, seed: int, progress: ProgressCallback
) -> tuple[int, Confusion]:
    """Return the setting with the best mean IoU, and its confusion matrix. No group is on both sides."""
    splits = _splits(pixels, folds, seed)
    confusions = {}
    scored = slice(None) if pixels.is_varied is None else ~pixels.is_varied
    settings = _SETTINGS[method]
    for number, setting in enumerate(settings):
        found = np.zeros(len(pixels.classes), np.uint8)
        for fold, (learned, held) in enumerate(splits):
            progress(Progress("Cross-validating", number * folds + fold, len(settings) * folds))
            classes = np.unique(pixels.classes[learned])
            if len(classes) == 1:
                found[held] = classes[0]
            elif len(held):
                model, _ = fit(pixels[learned], method, setting)
                found[held] = model.predict(pixels.features[held])
        confusions[setting] = confusion_of(pixels.classes[scored], found[scored])
    best = max(confusions, key=lambda setting: _mean_iou(confusions[setting]))
    return best, confusions[best]


def held_out_models(
    pixels: Pixels, method: str, setting: int, folds: int, seed: int
) -> dict[int, Discriminant]:
    """Return, for each group, the model of the fold that didn't learn from it."""
    models: dict[int, Discriminant] = {}
    for learned, held in _splits(pixels, folds, seed):
        if len(np.unique(pixels.classes[learned])) > 1:
            model, _ = fit(pixels[learned], method, setting)
            models |= dict.fromkeys(pixels.groups[held].tolist(), model)
    return models


def _splits(pixels: Pixels, folds: int, seed: int) -> list[tuple[NDArray[np.int64], NDArray[np.int64]]]:
    splitter = StratifiedGroupKFold(folds, shuffle=True, random_state=seed)
    return list(splitter.split(pixels.features, pixels.classes, pixels.groups))


def _mean_iou(confusion: Confusion) -> float:
    both = confusion.diagonal()
    return float(np.mean(both / np.maximum(confusion.sum(axis=0) + confusion.sum(axis=1) - both, 1)))


def _floats(*arrays: Any) -> list[Floats]:
    return [np.asarray(array, np.float32) for array in arrays]
