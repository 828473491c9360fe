"""The starters are scored on a real closed beet canopy that they never saw."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from evaluation.pictures import DATA, share
from evaluation.real_pictures import Picture, survey
from recipes.cutouts import read_photo

CANOPY_MM = 4.5
LUMP_CM2 = 500
"""No beet leaf is larger than this."""


def flagged_by_kind(paths: Sequence[Path], middles: Sequence[dict | None]) -> dict:
    """A photo whose middle leaf has no outline counts as not flagged."""
    kinds = np.array([path.parent.name for path in paths])
    is_flagged = np.array([bool(leaf and leaf["lesions"]) for leaf in middles])
    scores = {
        kind: share(is_flagged[kinds == kind].sum(), (kinds == kind).sum())
        for kind in np.unique(kinds).tolist()
    }
    return scores | {"outlined": share(sum(leaf is not None for leaf in middles), len(middles))}


def canopy_of(stage: str) -> Picture:
    """The ten crops of one class of `beet/cercospora`, in two rows."""
    crops = [read_photo(path) for path in sorted((DATA / "beet/cercospora" / stage).glob("*.jpg"))]
    return Picture.placed(np.vstack([np.hstack(crops[:5]), np.hstack(crops[5:])]), CANOPY_MM)


def canopy_outlines(stage: str) -> dict:
    picture = canopy_of(stage)
    result = survey(picture)
    areas_cm2 = np.array([fields["plan_area_cm2"] for fields in result.fields])
    return {
        "outlined cm2 in lumps": share(areas_cm2[areas_cm2 > LUMP_CM2].sum(), areas_cm2.sum()),
        "ground cm2 in single leaves": share(
            areas_cm2[areas_cm2 <= LUMP_CM2].sum(), picture.valid.size * CANOPY_MM**2 / 100
        ),
        "flagged": share(result.is_diseased.sum(), len(areas_cm2)),
    }
