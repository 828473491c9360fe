"""The spray job writes its map, and the table and the picture that were asked for with it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from phenoscout.incidence.verdict import Verdict
from phenoscout.outputs import StrPath, as_paths, require_suffix
from phenoscout.spray.prescription import VERDICT, map_name, verdict_rows
from phenoscout.spray.thresholds import Threshold
from phenoscout.vector.field_ground import Ground
from phenoscout.vector.geopackage import GeoPackage
from phenoscout.vector.schema import Layer, Row
from phenoscout.vector.spreadsheets import table_paths, write_tables


@dataclass(frozen=True)
class MapOutputs:
    """These are the paths of a map and of its exports."""

    map: Path
    preview: Path | None
    table: Path | None

    @classmethod
    def named(cls, output: StrPath, preview: StrPath | None, table: StrPath | None) -> "MapOutputs":
        """Return the outputs that the job's options name, and refuse a name that hides its format."""
        require_suffix(Path(output), ".gpkg")
        if preview:
            require_suffix(Path(preview), ".png")
        return cls(
            map=Path(output),
            preview=Path(preview) if preview else None,
            table=next(iter(table_paths(table, ["prescription"])), None),
        )

    @property
    def exports(self) -> list[Path]:
        """Return the files besides the map."""
        return [*as_paths(self.table), *as_paths(self.preview)]

    @property
    def paths(self) -> list[Path]:
        """Return every file that is written."""
        return [self.map, *self.exports]

    def write(
        self,
        drafts: dict[Path, Path],
        layer: Layer,
        rows: Sequence[Row],
        record: Mapping[str, Any],
        ground: Ground,
    ) -> None:
        """Write the drafts."""
        layer = replace(layer, description=" ".join(record["limits"]))
        package = GeoPackage(drafts[self.map], ground.crs, [layer, VERDICT])
        package.append(layer, rows)
        verdict = Verdict(**record["verdict"])
        package.append(VERDICT, verdict_rows(ground.field, verdict, record["date"]))
        package.record("spray", record)
        write_tables([drafts[path] for path in as_paths(self.table)], [(layer, rows)], ground.crs)
        if self.preview:
            from phenoscout.spray.preview import draw_prescription

            name = map_name(record["date"], record["field_name"], is_calibrated=record["calibrated"])
            threshold = Threshold(**record["threshold"])
            title = f"{name}: {record['settings']['rate_l_ha']:g} l/ha from {threshold.words}\n{verdict}"
            draw_prescription(drafts[self.preview], rows, ground.crs, threshold, title, record["limits"])
