"""The spray job turns measured leaves into a spray map."""

import datetime
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from phenoscout.api.public import public
from phenoscout.api.types import LayerInput, ResultInput, TableInput
from phenoscout.days import parse_day
from phenoscout.outputs import StrPath, as_paths, require_suffix, staged
from phenoscout.plots.incidence import INTERVAL_NOTE, Counting, Rule
from phenoscout.plots.leaf_file import LeafFile
from phenoscout.progress import Progress, ProgressCallback, ignore_progress
from phenoscout.spray.checks import caution_unknown, check_leaves, check_request
from phenoscout.spray.counts import Counts
from phenoscout.spray.decisions import Policy, Unknown, deciding_pct, reasons_to_spray
from phenoscout.spray.exports import Application
from phenoscout.spray.ground import cut_cells
from phenoscout.spray.incidence import calibrated, seen_incidence
from phenoscout.spray.prescription import prescription_layer, prescription_rows
from phenoscout.spray.summary import CALIBRATED_INTERVAL_NOTE, SpraySummary, add_up, sample_risk, status
from phenoscout.spray.thresholds import threshold_file, threshold_on
from phenoscout.spray.typed_counts import counts_among, refuse_to_lose_counts
from phenoscout.vector.geopackage import GeoPackage, describe_file
from phenoscout.vector.isoxml import task_files
from phenoscout.vector.layers import Source, sources
from phenoscout.vector.shapefile import drop_stale_indexes, shapefile_parts
from phenoscout.vector.spreadsheets import table_paths, write_tables
from phenoscout.vector.tables import DateOrder


@public
def prescribe_spray(
    leaves: ResultInput,
    output: StrPath,
    *,
    field: LayerInput,
    cell_m: float,
    rate_l_ha: float,
    date: datetime.date | str | None = None,
    direction_deg: float | None = None,
    exclude: LayerInput | Sequence[LayerInput] | None = None,
    exclude_buffer_m: float = 0.0,
    calibrate: LayerInput | TableInput | None = None,
    uncalibrated: bool = False,
    isoxml: StrPath | None = None,
    shapefile: StrPath | None = None,
    preview: StrPath | None = None,
    table: StrPath | None = None,
    threshold: float | TableInput | None = None,
    treatment: int = 1,
    upper_end: bool = Policy.upper_end,
    buffer_m: float = Policy.buffer_m,
    min_patch_m2: float = Policy.min_patch_m2,
    unknown: Unknown = Policy.unknown,
    rule: Rule = Counting.rule,
    at_least: float = Counting.at_least,
    min_leaf_cm2: float = Counting.min_leaf_cm2,
    min_leaves: int = Counting.min_leaves,
    min_surveyed_pct: float = Counting.min_surveyed_pct,
    field_layer: str | None = None,
    field_crs: str | None = None,
    exclude_layer: str | Sequence[str] | None = None,
    exclude_crs: str | Sequence[str] | None = None,
    calibrate_layer: str | None = None,
    calibrate_crs: str | None = None,
    date_order: DateOrder | None = None,
    overwrite: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> SpraySummary:
    """Decide, cell by cell, where to spray, and write the map for a sprayer.

    It writes the layer `prescription`, from the output of `measure_leaves`.

    Args:
        leaves: The leaves that were measured on the flight.
        output: The GeoPackage to write.
        field: The field's boundary.
        cell_m: The side of a cell, such as a boom section's width.
        rate_l_ha: The litres of tank mix on a hectare. This is not the dose of the product.
        date: The day whose threshold holds. The default is the flight's.
        direction_deg: The driving direction, from true north. The default is the field's long side.
        exclude: Ground that is never sprayed. There may be several such layers.
        exclude_buffer_m: Nothing is sprayed within this distance of `exclude` either.
        calibrate: Your ground counts, as a table or a layer of points.
        uncalibrated: Write files for a sprayer even without ground counts.
        isoxml: Write TASKDATA for an ISOBUS terminal into this folder.
        shapefile: Write the rates, in WGS 84, to this Shapefile.
        preview: Draw the map into this PNG file.
        table: Also write the attributes to this CSV or xlsx file.
        threshold: The incidence from which a cell is sprayed: a number, steps such as 07-31:5,08-15:15,45, or
            a table. The default is the German table.
        treatment: Which of the season's treatments this is, for the German table.
        upper_end: Decide on the upper end of each cell's interval.
        buffer_m: Also spray this far around foci.
        min_patch_m2: Sprayed patches are grown to this area, and smaller gaps are filled.
        unknown: What to do where too little was seen.
        rule: A leaf is diseased by its number of lesions, or by its severity.
        at_least: The least number of lesions, or percent severity, for `rule`.
        min_leaf_cm2: Smaller leaves are not counted.
        min_leaves: A count of fewer leaves is flagged.
        min_surveyed_pct: Ground of which less than this was seen is flagged.
        field_layer: Which layer of `field` to read, if the file has several.
        field_crs: The true CRS of `field`.
        exclude_layer: Which layer to read. Give it once for all, or once for each `exclude`.
        exclude_crs: The true CRS. Give it once for all, or once for each `exclude`.
        calibrate_layer: Which layer of `calibrate` to read, if the file has several.
        calibrate_crs: The true CRS of `calibrate`.
        date_order: Whether the day or the month comes first in a date such as 03/04/2026.
        overwrite: Replace existing outputs, once the new ones are whole.
        progress: A function that is called with each `Progress`. Raise from it to cancel.

    Raises:
        PhenoscoutError: An input or option doesn't suit. Earlier outputs are left as they were.

    Examples:
        >>> field = phenoscout.read_layer("truth.gpkg", "plots").union_all()
        >>> spray = phenoscout.prescribe_spray(
        ...     "leaves.gpkg", "mine.gpkg", field=field, cell_m=0.75, rate_l_ha=200, min_leaves=15
        ... )
        >>> spray.threshold_pct, round(spray.litres / spray.sprayed_ha)
        (5.0, 200)
    """
    for_sprayer = bool(isoxml or shapefile)
    check_request(rate_l_ha, for_sprayer, calibrated=bool(calibrate), uncalibrated=uncalibrated)
    counting = Counting(
        rule=rule,
        at_least=at_least,
        min_leaf_cm2=min_leaf_cm2,
        min_leaves=min_leaves,
        min_surveyed_pct=min_surveyed_pct,
    )
    require_suffix(Path(output), ".gpkg")
    if preview:
        require_suffix(Path(preview), ".png")
    task = task_files(Path(isoxml)) if isoxml else ()
    parts = shapefile_parts(Path(shapefile)) if shapefile else {}
    tables = table_paths(table, ["prescription"])
    outputs = [Path(output), *task, *parts.values(), *tables, *as_paths(preview)]
    inputs = [
        Path(leaves),
        Path(field),
        *as_paths(exclude),
        *as_paths(calibrate),
        *as_paths(threshold_file(threshold)),
    ]

    with staged(outputs, inputs=inputs, overwrite=overwrite) as drafts:
        file = LeafFile(Path(leaves))
        day = parse_day(date) or file.day
        policy = Policy(
            threshold_pct=threshold_on(day, threshold, treatment, date_order),
            upper_end=upper_end,
            buffer_m=buffer_m,
            min_patch_m2=min_patch_m2,
            unknown=unknown,
        )
        check_leaves(file, day, policy.threshold_pct, counting, for_sprayer=for_sprayer)
        boundary = Source(Path(field), "--field", field_layer, field_crs)
        excluded = sources(as_paths(exclude), "--exclude", exclude_layer, exclude_crs)

        cells = cut_cells(boundary, file.crs, cell_m, direction_deg, excluded, exclude_buffer_m)
        incidence = seen_incidence(file, boundary, cells, counting, progress)
        if calibrate:
            counts = Source(Path(calibrate), "--calibrate", calibrate_layer, calibrate_crs)
            incidence = calibrated(incidence, Counts(counts, file.day or day, date_order), cells, file)
        criteria = incidence.criteria(upper_end=upper_end)
        reasons = reasons_to_spray(cells, criteria, policy, incidence.unreadable)
        shared = {"threshold_pct": policy.threshold_pct, "calibrated": bool(calibrate), "date": day}
        deciding = deciding_pct(criteria)
        rows = list(prescription_rows(cells, file.crs, incidence, deciding, reasons, rate_l_ha, dict(shared)))
        counted = counts_among(values for _, values in rows)
        refuse_to_lose_counts(Path(output), tables[0] if tables else None, counted)
        caution_unknown(rows, policy.threshold_pct)

        progress(Progress("Writing the map", 0, 1))
        notes = [
            status(incidence.calibration),
            *sample_risk(rows),
            *file.limits,
            CALIBRATED_INTERVAL_NOTE if calibrate else INTERVAL_NOTE,
        ]
        layer = prescription_layer(bool(calibrate), " ".join(notes), scouted=file.scouted)
        package = GeoPackage(drafts[Path(output)], file.crs, [layer])
        package.append(layer, rows)
        ground = {"cell_m": cell_m, "direction_deg": direction_deg, "exclude_buffer_m": exclude_buffer_m}
        package.record("spray", {
            "date": day,
            "inputs": [describe_file(path) for path in inputs],
            "settings": asdict(counting) | asdict(policy) | ground | {"rate_l_ha": rate_l_ha},
            "models": file.models,
            "calibration": asdict(incidence.calibration) if incidence.calibration else None,
            "counts": counted,
            "limits": notes,
        })  # fmt: skip
        write_tables([drafts[path] for path in tables], [(layer, rows)])
        prefix = "" if calibrate else "UNCALIBRATED "
        name = f"{prefix}{day or ''} {Path(field).stem}".strip()
        application = Application(
            cells=cells,
            crs=file.crs,
            sprayed=reasons != "",
            rate_l_ha=rate_l_ha,
            name=name,
            note=" ".join(notes),
        )
        if parts:
            application.to_shapefile({suffix: drafts[path] for suffix, path in parts.items()})
        grid_ha = None
        if task:
            grid_ha = application.to_isoxml(drafts[task[0]], drafts[task[1]], cell_m) / 1e4
        if preview:
            from phenoscout.spray.preview import draw_prescription

            title = f"{name}: {rate_l_ha:g} l/ha from {policy.threshold_pct:g} % incidence"
            draw_prescription(drafts[Path(preview)], rows, file.crs, title, notes[:-1])

    if shapefile:
        drop_stale_indexes(Path(shapefile))
    exports = [*task[:1], *as_paths(shapefile), *tables, *as_paths(preview)]
    totals = add_up(rows, rate_l_ha)
    return SpraySummary(
        output=Path(output),
        threshold_pct=policy.threshold_pct,
        calibration=incidence.calibration,
        isoxml_sprayed_ha=grid_ha,
        exports=exports,
        limits=notes,
        **totals,
    )
