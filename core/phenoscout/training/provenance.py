"""What a trained model's card says of its labels."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from phenoscout.errors import listed
from phenoscout.labels.areas import Area


def credits(areas: Sequence[Area], paths: Sequence[Path], things: str) -> list[dict[str, str]]:
    """An entry for each kind of labeller."""
    counts = Counter(area.origin for area in areas for _ in area.labels)
    files = listed(p.name for p in paths)
    return [
        {"name": f"{count:,} {things} of {files}", "labels": origin, "licence": ""}
        for origin, count in counts.items()
    ]
