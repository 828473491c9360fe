"""The spray job writes its map, and the exports that were asked for with it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from phenoscout.incidence.verdict import Verdict
from phenoscout.outputs import StrPath, as_paths, require_suffix
from phenoscout.spray.ground import Cells
from phenoscout.spray.prescription import VERDICT, verdict_rows
from phenoscout.spray.stick import Delivered, TaskFolder, task_name
from phenoscout.spray.thresholds import Threshold
from phenoscout.spray.zones import Zones
from phenoscout.vector.field_ground import Ground
from phenoscout.vector.geopackage import GeoPackage, Layer, Row
from phenoscout.vector.isoxml import USUAL_GRID_TYPE, Names
from phenoscout.vector.shapefile import MAX_TEXT_BYTES, drop_stale_indexes, shapefile_parts
from phenoscout.vector.spreadsheets import table_paths, write_tables


@dataclass(frozen=True)
class MapOutputs:
    """These are the paths of a map and of its exports. `shapefile` has that of each part, by its suffix."""

    map: Path
    task: TaskFolder | None
    shapefile: Mapping[str, Path]
    preview: Path | None
    table: Path | None

    @classmethod
    def named(
        cls,
        output: StrPath,
        isoxml: StrPath | None,
        shapefile: StrPath | None,
        preview: StrPath | None,
        table: StrPath | None,
    ) -> "MapOutputs":
        """Return the outputs that the job's options name, and refuse a name that hides its format."""
        require_suffix(Path(output), ".gpkg")
        if preview:
            require_suffix(Path(preview), ".png")
        return cls(
            map=Path(output),
            task=TaskFolder(Path(isoxml)) if isoxml else None,
            shapefile=shapefile_parts(Path(shapefile)) if shapefile else {},
            preview=Path(preview) if preview else None,
            table=next(iter(table_paths(table, ["prescription"])), None),
        )

    @property
    def paths(self) -> list[Path]:
        """Return every file that is written."""
        return [
            self.map,
            *(self.task.paths if self.task else ()),
            *self.shapefile.values(),
            *as_paths(self.table),
            *as_paths(self.preview),
        ]

    @property
    def amended(self) -> list[Path]:
        """Return the files that are added to."""
        return [self.task.paths[0]] if self.task else []

    @property
    def exports(self) -> list[Path]:
        """Return the main file of each export."""
        return [
            *self.amended,
            *as_paths(self.shapefile.get(".shp")),
            *as_paths(self.table),
            *as_paths(self.preview),
        ]

    @property
    def are_for_sprayer(self) -> bool:
        """Return whether any of the files could drive a sprayer."""
        return bool(self.task or self.shapefile)

    def write(
        self,
        drafts: dict[Path, Path],
        layer: Layer,
        rows: Sequence[Row],
        record: Mapping[str, Any],
        ground: Ground,
        cells: Cells,
        *,
        overwrite: bool,
    ) -> float | None:
        """Write the drafts, and return the hectares that the ISOXML grid sprays, if there is one."""
        note = " ".join(record["limits"])
        layer = replace(layer, description=note)
        package = GeoPackage(drafts[self.map], ground.crs, [layer, VERDICT])
        with package.in_bulk(layer) as append:
            append(rows)
        verdict = Verdict(**record["verdict"])
        package.append(VERDICT, verdict_rows(ground.field, verdict, record["date"]))
        package.record("spray", record)
        write_tables([drafts[path] for path in as_paths(self.table)], [(layer, rows)])
        name = task_name(record["date"], record["field_name"], is_calibrated=record["calibrated"])
        settings = record["settings"]
        if self.preview:
            from phenoscout.spray.preview import draw_prescription

            threshold = Threshold(**record["threshold"])
            title = f"{name}: {settings['rate_l_ha']:g} l/ha from {threshold.words}\n{verdict}"
            draw_prescription(drafts[self.preview], rows, ground.crs, threshold, title, record["limits"])
        if not self.are_for_sprayer:
            return None
        frame = cells.layout.frame
        shapes = frame.to_metres(np.array([shape for shape, _ in rows]))
        zones = Zones.of(
            ground, frame, shapes, np.array([values["rate_l_ha"] for _, values in rows]), cells.side_m
        )
        if self.shapefile:
            parts = {suffix: drafts[path] for suffix, path in self.shapefile.items()}
            zones.to_shapefile(parts, {"note": note}, MAX_TEXT_BYTES)
        if not self.task:
            return None
        names = Names(field=record["field_name"], rate_l_ha=settings["rate_l_ha"])
        grid = zones.as_grid()
        task = zones.as_task(grid, name=name, note=note, names=names)
        new = Delivered([names.field], task.field, str(record["date"] or ""), record["calibrated"])
        self.task.write(drafts, task, new, USUAL_GRID_TYPE, overwrite=overwrite)
        return grid.sprayed_m2 / 1e4

    def tidy(self) -> None:
        """Delete what the files that were replaced have left behind."""
        if self.task:
            self.task.tidy()
        if self.shapefile:
            drop_stale_indexes(self.shapefile[".shp"])
