"""A result is one of our GeoPackages: its record, and its layers."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from phenoscout.vector.layers import Features, Kind, Source, read_features


@dataclass(frozen=True)
class Result:
    """A result has its `record`, which is empty for an exported copy.

    `amended` has the values that an upgrade gives the rows of a layer, by their feature ids.
    """

    path: Path
    record: dict[str, Any]
    amended: Mapping[str, Mapping[int, dict[str, Any]]] = field(default_factory=dict)

    def features(self, layer: str, keyword: str, kind: Kind = "polygon") -> Features:
        """Read a layer. `keyword` is the option that the file was given with, for messages."""
        features = read_features(Source(self.path, keyword, layer), kind)
        amended = self.amended.get(layer, {})
        rows = zip(features.rows, features.feature_ids, strict=True)
        return replace(features, rows=[row | amended.get(number, {}) for row, number in rows])
