"""Keeps what the detector saw in each tile on disk, so that no tile is run twice and memory stays flat."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from phenoscout.leaves.tiling import Tile
from phenoscout.models.protocols import Sighting


def stored(folder: Path, detect: Callable[[Tile], Sighting]) -> Callable[[Tile], Sighting]:
    """`detect`, run only for tiles that have no file in `folder` yet."""
    folder.mkdir(exist_ok=True)

    def sight(tile: Tile) -> Sighting:
        path = folder / f"{tile[0]}_{tile[1]}.npz"
        if path.exists():
            with np.load(path) as arrays:
                return Sighting(arrays["labels"], arrays["confidences"])
        sighting, draft = detect(tile), path.with_suffix(".draft.npz")
        np.savez_compressed(draft, labels=sighting.labels, confidences=sighting.confidences)
        draft.replace(path)
        return sighting

    return sight
