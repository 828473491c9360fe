"""The plots' rows and columns show how a trial was laid out."""

from collections.abc import Sequence

import numpy as np

from phenoscout.ranking.reml import Codes
from phenoscout.vector.tables import natural_order

_TOGETHER = 0.6
"""Plots lie together if they are over this share of those in the rectangle around them."""


def positions(levels: Sequence[object]) -> Codes:
    """Return each level's place in natural order."""
    texts = list(map(str, levels))
    ordered = sorted(set(texts), key=natural_order)
    places = {text: place for place, text in enumerate(ordered)}
    return np.array([places[text] for text in texts])


def lie_together(groups: Codes, replicates: Codes, rows: Sequence[object], columns: Sequence[object]) -> bool:
    """Return whether most groups of plots each fill one piece of their replicate, as main plots do."""
    places = np.column_stack([positions(rows), positions(columns)])
    shares = []
    for group in range(groups.max() + 1):
        is_own = groups == group
        own = places[is_own]
        is_around = ((places >= own.min(axis=0)) & (places <= own.max(axis=0))).all(axis=1)
        shares.append(len(own) / (is_around & (replicates == replicates[is_own][0])).sum())
    return bool(np.median(shares) > _TOGETHER)
