"""A user's plot layer is read here, and a result is written beside its own columns."""

import datetime
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from phenoscout.errors import FlaggedPlotWarning, LayerError, listed, warn
from phenoscout.ground import polygons_of
from phenoscout.leaves.quality import FAULTS
from phenoscout.outputs import StrPath, require_suffix
from phenoscout.vector.geopackage import GeoPackage
from phenoscout.vector.layers import Features
from phenoscout.vector.records import describe_file
from phenoscout.vector.schema import Layer, kept_fields
from phenoscout.vector.spreadsheets import table_paths, write_tables
from phenoscout.vector.styles import with_ids
from phenoscout.vector.tables import id_key


@dataclass(frozen=True)
class PlotSummary:
    """This summary holds the totals of a result for plots.

    `flagged` counts the plots under each flag. Each of the `means` is over the number of plots in `valued`.
    """

    output: Path
    plots: int
    flagged: dict[str, int]
    means: dict[str, float]
    valued: dict[str, int]
    limits: list[str]
    date: datetime.date | None = None


def plot_outputs(output: StrPath, table: StrPath | None) -> list[Path]:
    """Return the path of the GeoPackage, and then that of the table if one is wanted."""
    require_suffix(Path(output), ".gpkg")
    return [Path(output), *table_paths(table, ["plots"])]


class PlotLayer:
    """A plot layer holds plots with distinct ids. If they `are_cells` of ours, those ids mean nothing."""

    def __init__(self, features: Features, id_field: str, *, are_cells: bool = False) -> None:
        self.source = source = features.source
        self._crs = features.crs
        self._are_cells = are_cells
        self.shapes = features.shapes
        self._fields = features.fields
        self._rows = features.rows
        named = [name for name in self._fields if name.casefold() == id_field.casefold()]
        self._id = named[0] if len(named) == 1 else id_field
        if self._id not in self._fields:
            if id_field.casefold() != "fid":
                raise LayerError(
                    f"{source.path} has no field '{id_field}'. "
                    f"Give `id_field` one of: {listed([*self._fields, 'fid'])}."
                )
            features = features.with_feature_ids(id_field)
            self._fields = features.fields
            self._rows = features.rows
        self.ids = [id_key(row[self._id]) for row in self._rows]
        if blank := self.ids.count(""):
            raise LayerError(
                f"{self._id} is empty in {blank} of the plots of {source.path}. "
                "Fill it in, or choose another `id_field`."
            )
        if repeated := [key for key, count in Counter(self.ids).items() if count > 1]:
            raise LayerError(
                f"{source.path} repeats the {self._id} {listed(repeated)}. Give each plot its own, merge the "
                "parts of a plot into one feature, or choose another `id_field`."
            )

    def write(
        self,
        drafts: Mapping[Path, Path],
        layer: Layer,
        values: Sequence[Mapping[str, Any]],
        record: Mapping[str, Any],
    ) -> PlotSummary:
        """Write a row of `values` for each plot to the drafts of `plot_outputs`."""
        kept = kept_fields(self._fields, layer.fields, self.source.path)
        style = layer.style if self._are_cells else with_ids(layer.style, kept[self._id][0])
        whole = replace(layer, fields=dict(kept.values()) | dict(layer.fields), style=style)
        rows = [
            (polygons_of(shape), {kept[name][0]: value for name, value in own.items()} | dict(ours))
            for shape, own, ours in zip(self.shapes, self._rows, values, strict=True)
        ]
        output, *tables = drafts
        package = GeoPackage(drafts[output], self._crs, [whole])
        package.append(whole, rows)
        plots = describe_file(self.source.path) | {"layer": self.source.layer, "crs": self.source.crs}
        package.record(layer.name, {
            **record,
            "inputs": record["inputs"] | {"plots": None if self._are_cells else plots},
            "id_field": kept[self._id][0],
            "measures": list(layer.fields),
        })  # fmt: skip
        write_tables([drafts[table] for table in tables], [(whole, rows)], self._crs)

        flagged: dict[str, list[str]] = {}
        for key, ours in zip(self.ids, values, strict=True):
            for flag in filter(None, (ours["flags"] or "").split(",")):
                flagged.setdefault(flag, []).append(key)
        for flag, keys in flagged.items():
            meaning = f" Young spots may be hidden: {FAULTS[flag]}." if flag in FAULTS else ""
            which = (
                f"{len(keys):,} of {len(rows):,} cells"
                if self._are_cells
                else f"{self._id} {listed(keys, 10)}"
            )
            warn(f"Flagged {flag}: {which}.{meaning}", FlaggedPlotWarning)
        means = {}
        valued = {}
        for name in (name for name, kind in layer.fields.items() if kind == "float"):
            # Only NaN differs from itself.
            known = [float(ours[name]) for ours in values if ours[name] == ours[name]]
            if known:
                means[name] = sum(known) / len(known)
                valued[name] = len(known)
        counts = {flag: len(keys) for flag, keys in flagged.items()}
        return PlotSummary(
            output=output,
            plots=len(rows),
            flagged=counts,
            means=means,
            valued=valued,
            limits=record["limits"],
            date=record["date"],
        )
