"""PLS-DA and the radial SVM run here as matrix products. scikit-learn only fits them."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from phenoscout.classes import NOT_SURVEYED, PixelClass
from phenoscout.models.card import ModelFile, damaged
from phenoscout.models.pixel_features import feature_context, pixel_features
from phenoscout.raster.grid import Box
from phenoscout.raster.mosaic import Patch

_LARGEST_Z_SCORE = 6
"""Features are clipped at this many standard deviations, as a quotient in deep shade can be wild."""
_PIXELS_AT_ONCE = 256

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Discriminant:
    """A discriminant holds the tensors of a model file. Its scores are `inputs @ weights + biases`.

    In PLS-DA the inputs are the features, and each class has a score. In an SVM they are the kernels
    exp(-gamma * distance²) to the `support` vectors, and each pair of classes has a score, as a vote.
    """

    mean: Floats
    spread: Floats
    classes: NDArray[np.uint8]
    weights: Floats
    biases: Floats
    support: Floats | None = None
    gamma: Floats | None = None

    def predict(self, features: Floats) -> NDArray[np.uint8]:
        """Return the class of each row of features."""
        rows = standardised(features, self.mean, self.spread)
        if self.support is None or self.gamma is None:
            return np.asarray(self.classes[(rows @ self.weights + self.biases).argmax(axis=1)])
        # The squared lengths ride along as two more columns, so that one product gives the exponent.
        ones = np.ones((len(rows), 1), np.float32)
        squares = (rows**2).sum(axis=1, keepdims=True)
        negative_squares = -(self.support**2).sum(axis=1)
        rows = np.hstack([rows, ones, squares])
        support = np.vstack([2 * self.support.T, negative_squares, -np.ones_like(negative_squares)])
        scores = np.empty((len(rows), len(self.biases)), np.float32)
        support = self.gamma * support
        for start in range(0, len(rows), _PIXELS_AT_ONCE):
            # Beyond the floor the kernel is a subnormal number, which is a hundred times slower to multiply.
            kernels = np.maximum(rows[start : start + _PIXELS_AT_ONCE] @ support, -40)
            scores[start : start + _PIXELS_AT_ONCE] = np.exp(kernels, out=kernels) @ self.weights
        votes = np.zeros((len(rows), len(self.classes)), np.int8)
        pairs = combinations(range(len(self.classes)), 2)
        for (first, second), wins in zip(pairs, (scores + self.biases > 0).T, strict=True):
            votes[:, first] += wins
            votes[:, second] += ~wins
        return np.asarray(self.classes[votes.argmax(axis=1)])


def standardised(features: Floats, mean: Floats, spread: Floats) -> Floats:
    """Return features as clipped z-scores. An unknown one, as in a hole of the DSM, counts as the mean."""
    return np.asarray(np.nan_to_num((features - mean) / spread).clip(-_LARGEST_Z_SCORE, _LARGEST_Z_SCORE))


class FeatureModel:
    """This pixel classifier runs the PLS-DA or SVM of a model file."""

    def __init__(self, file: ModelFile) -> None:
        self.card = file.card
        self.fingerprint = file.fingerprint
        weights = file.weights
        grey = np.ones((len(self.card.bands), 2, 2), np.float32)
        try:
            self._discriminant = Discriminant(**weights)  # type: ignore[arg-type]
            self.classify(Patch(Box(0, 0, 2, 2), grey, grey[0] > 0, grey[0]))
            is_intact = all(np.isfinite(value).all() for value in weights.values())
        except (TypeError, ValueError, IndexError):
            is_intact = False
        if not is_intact or not set(weights["classes"].tolist()) <= set(PixelClass):
            raise damaged(file.path)

    def context(self, box: Box) -> Box:
        """Return the box to read so that the classes in `box` don't depend on where it was cut."""
        return feature_context(box)

    def classify(self, patch: Patch) -> NDArray[np.uint8]:
        """Return the class of each pixel of a patch that covers a `context` box."""
        classes = np.full(patch.valid.shape, NOT_SURVEYED, np.uint8)
        classes[patch.valid] = self._discriminant.predict(pixel_features(patch, self.card)[patch.valid])
        return classes
