"""A survey's blocks are written to its GeoPackage, class map, preview and table."""

import datetime
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from math import prod
from pathlib import Path

from phenoscout.leaves.blocks import Block
from phenoscout.leaves.given_outlines import Outlines
from phenoscout.leaves.layers import leaf_layers
from phenoscout.leaves.summary import LeafSummary
from phenoscout.leaves.survey import Survey
from phenoscout.outputs import StrPath, require_suffix
from phenoscout.raster.writing import class_map
from phenoscout.vector.geopackage import GeoPackage
from phenoscout.vector.reading import read_rows
from phenoscout.vector.spreadsheets import write_table
from phenoscout.vector.styles import CLASS_STYLE

_LARGE_PX = 100_000_000


@dataclass(frozen=True)
class LeafOutputs:
    """These are the files that a survey writes."""

    package: Path
    classes: Path | None
    preview: Path | None
    table: Path | None

    @classmethod
    def checked(
        cls, output: StrPath, classes: StrPath | None, preview: StrPath | None, table: StrPath | None
    ) -> "LeafOutputs":
        """Return the outputs that a user named, and refuse any that lacks its format's suffix."""
        formats = [[".gpkg"], [".tif", ".tiff"], [".png"], [".csv", ".parquet"]]
        for path, suffixes in zip((output, classes, preview, table), formats, strict=True):
            if path is not None:
                require_suffix(Path(path), *suffixes)
        return cls(Path(output), *(Path(path) if path else None for path in (classes, preview, table)))

    @property
    def paths(self) -> list[Path]:
        """Return the paths of the outputs that are wanted."""
        return [path for path in (self.package, self.classes, self.preview, self.table) if path]

    def style_class_map(self) -> None:
        """Put a style with the classes' names beside the class map, for QGIS, unless one is there."""
        if self.classes:
            with suppress(OSError), self.classes.with_suffix(".qml").open("x", encoding="utf-8") as file:
                file.write(CLASS_STYLE)

    def among(self, drafts: Mapping[Path, Path]) -> "LeafOutputs":
        """Return the drafts that stand for these outputs until they are whole."""
        others = (drafts[path] if path else None for path in (self.classes, self.preview, self.table))
        return LeafOutputs(drafts[self.package], *others)


def write_blocks(
    drafts: LeafOutputs,
    blocks: Iterable[Block],
    survey: Survey,
    outlines: Outlines | None,
    summary: LeafSummary,
    day: datetime.date | None,
    record: Mapping[str, object],
) -> None:
    """Write every block, and count it into `summary`. The preview shows the block with the most leaves."""
    leaves, *others = leaf_layers(scouted=bool(summary.scouted_cells))
    if outlines:
        leaves = replace(leaves, fields={**leaves.fields, **outlines.fields})
        blocks = map(outlines.with_own_values, blocks)
    package = GeoPackage(
        drafts.package,
        survey.grid.crs,
        [leaves, *others],
        will_be_large=prod(survey.grid.box.shape) > _LARGE_PX,
    )
    busiest = (-1, survey.grid.box)
    with ExitStack() as stack:
        add_classes = stack.enter_context(class_map(drafts.classes, survey.grid)) if drafts.classes else None
        add_leaves, add_ground, add_lesions = (
            stack.enter_context(package.buffered(layer, date=day)) for layer in package.layers
        )
        for block in blocks:
            add_leaves(block.leaves)
            add_ground(block.surveyed)
            add_lesions(block.lesions)
            if add_classes:
                add_classes(block.core, block.classes)
            summary.add(block)
            busiest = max(busiest, (len(block.leaves), block.core))
    package.record("leaves", record)
    if drafts.table:
        write_table(drafts.table, leaves, read_rows(drafts.package, leaves.name), survey.grid.crs)
    if drafts.preview:
        from phenoscout.leaves.preview import draw_preview

        draw_preview(drafts.preview, survey, drafts.package, busiest[1])
