"""Says on a trained model's card where its labels came from."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from phenoscout.errors import listed
from phenoscout.labels.areas import Area


def training_data_entries(areas: Sequence[Area], paths: Sequence[Path], things: str) -> list[dict[str, str]]:
    """Return a card's `training_data` entries, one for each origin of labels."""
    counts = Counter(area.origin for area in areas for _ in area.labels)
    files = listed(p.name for p in paths)
    return [
        {"name": f"{count:,} {things} of {files}", "labels": origin, "licence": ""}
        for origin, count in counts.items()
    ]
