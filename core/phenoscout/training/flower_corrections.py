"""A few corrected windows refit the last layer of a dense flower model. That needs no PyTorch.

The model keeps the features of windows that it learned from, as anchors. Its answers on those are held in
place, so that it forgets little.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import optimize
from scipy.special import expit, softmax

from phenoscout.cameras.pictures import Pixels
from phenoscout.models.architectures import SOFTNESS
from phenoscout.models.card import Weights
from phenoscout.models.engines import Floats
from phenoscout.models.flower_model import FlowerModel, pooled

FEW_WINDOWS = 400
"""Up to this many windows are corrections of a model, and too few to train all of it."""
_ANCHOR_WEIGHT = 0.1
"""An anchor counts like this share of a corrected window."""
_STIFFNESS = 1.0
"""This weighs the squared change of the layer's weights."""


def turned_features(model: FlowerModel, windows: Sequence[Pixels]) -> Floats:
    """Return the features of each window's cells in its four turns, as (windows, turns, cells, features)."""
    turns = [
        model.features([np.ascontiguousarray(np.rot90(window, n)) for window in windows]) for n in range(4)
    ]
    return np.stack(turns, axis=1)


def refitted(weights: Weights, features: Floats, is_flower: NDArray[np.bool_]) -> Weights:
    """Return a model's weights, with its last layer refitted to windows that have these `turned_features`."""
    start = np.append(weights["head.weight"], weights["head.bias"]).astype(float)
    anchors = _with_ones(np.concatenate(weights["anchors"]))[:, None]
    answers = expit(pooled(anchors @ start))
    cells = _with_ones(features.reshape(-1, *features.shape[2:]))
    turns = features.shape[1]
    labels = np.repeat(is_flower, turns)

    def loss(layer: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        change = layer - start
        total = _STIFFNESS * change @ change / 2
        slopes = _STIFFNESS * change
        for own, wanted, weight in ((cells, labels, 1 / turns), (anchors, answers, _ANCHOR_WEIGHT)):
            of_cells = own @ layer
            logits = pooled(of_cells)
            total += weight * (np.logaddexp(0, logits) - wanted * logits).sum()
            shares = softmax(of_cells / SOFTNESS, axis=1) * (expit(logits) - wanted)[:, None]
            slopes = slopes + weight * np.tensordot(shares, own, 2)
        return float(total), slopes

    layer = optimize.minimize(loss, start, jac=True, method="L-BFGS-B").x.astype(np.float32)
    return {**weights, "head.weight": layer[None, :-1], "head.bias": layer[-1:]}


def held_out_verdicts(
    weights: Weights, features: Floats, is_flower: NDArray[np.bool_], folds: NDArray[np.int_]
) -> NDArray[np.bool_]:
    """Return whether each window is taken for a flower by a layer that was refitted without its fold."""
    verdicts = np.zeros(len(features), bool)
    for fold in np.unique(folds):
        is_held = folds == fold
        own = refitted(weights, features[~is_held], is_flower[~is_held])
        logits = features[is_held] @ np.asarray(own["head.weight"], np.float32)[0] + own["head.bias"]
        verdicts[is_held] = pooled(logits).mean(axis=1) >= 0
    return verdicts


def _with_ones(features: NDArray[np.generic]) -> NDArray[np.float64]:
    return np.concatenate([features, np.ones((*features.shape[:-1], 1))], axis=-1, dtype=float)
