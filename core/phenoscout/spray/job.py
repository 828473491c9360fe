"""From measured leaves to a spray map."""

import datetime
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from phenoscout.days import parse_day
from phenoscout.errors import GeoreferenceError, SettingError, require_range, warn
from phenoscout.outputs import StrPath, as_paths, require_suffix, staged
from phenoscout.plots.incidence import INTERVAL_NOTE, Counting, Rule
from phenoscout.plots.leaf_file import LeafFile
from phenoscout.progress import Progress, ProgressCallback, ignore_progress
from phenoscout.spray.calibration import Calibration
from phenoscout.spray.decisions import Policy, Unknown, reasons_to_spray
from phenoscout.spray.exports import Application
from phenoscout.spray.ground import cut_cells
from phenoscout.spray.prescription import DECISION_COLOURS, prescription_layer, prescription_rows, scout
from phenoscout.spray.thresholds import threshold_file, threshold_on
from phenoscout.vector.geopackage import GeoPackage, Row, describe_file
from phenoscout.vector.isoxml import task_files
from phenoscout.vector.layers import Source
from phenoscout.vector.shapefile import drop_stale_indexes, shapefile_parts
from phenoscout.vector.spreadsheets import table_paths, write_tables
from phenoscout.vector.tables import DateOrder

_UNCALIBRATED = "UNCALIBRATED scouting map: incidence seen from above is not what a scout would count."
_STALE_DAYS = 7


@dataclass(frozen=True)
class SpraySummary:
    """`decided_ha` has the hectares of each decision. The saving is against spraying all open ground."""

    output: Path
    threshold_pct: float
    decided_ha: dict[str, float]
    sprayed_ha: float
    litres: float
    saved_litres: float
    saving_pct: float
    calibration: Calibration | None
    isoxml_sprayed_ha: float | None
    exports: list[Path]
    limits: list[str]


def prescribe_spray(
    leaves: StrPath,
    output: StrPath,
    *,
    field: StrPath,
    cell_m: float,
    rate_l_ha: float,
    date: datetime.date | str | None = None,
    direction_deg: float | None = None,
    exclude: StrPath | Sequence[StrPath] | None = None,
    exclude_buffer_m: float = 0.0,
    calibrate: StrPath | None = None,
    uncalibrated: bool = False,
    isoxml: StrPath | None = None,
    shapefile: StrPath | None = None,
    preview: StrPath | None = None,
    table: StrPath | None = None,
    threshold: float | StrPath | None = None,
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
    exclude_layer: str | None = None,
    exclude_crs: str | None = None,
    calibrate_layer: str | None = None,
    calibrate_crs: str | None = None,
    date_order: DateOrder | None = None,
    overwrite: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> SpraySummary:
    """Write the layer `prescription`, and any sprayer files. `rate_l_ha` is litres of tank mix.

    The options are those of `phenoscout spray`, described in docs/spraying.md.

    Raises:
        PhenoscoutError: An input or option doesn't suit. Earlier outputs are left as they were.
    """
    require_range("--rate", rate_l_ha, 1, 5000)
    _check_consent(bool(isoxml or shapefile), bool(calibrate), uncalibrated)
    counting = Counting(rule, at_least, min_leaf_cm2, min_leaves, min_surveyed_pct)
    require_suffix(Path(output), ".gpkg")
    if preview:
        require_suffix(Path(preview), ".png")
    task = task_files(Path(isoxml)) if isoxml else ()
    parts, tables = (
        shapefile_parts(Path(shapefile)) if shapefile else {},
        table_paths(table, ["prescription"]),
    )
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
            threshold_on(day, threshold, treatment, date_order), upper_end, buffer_m, min_patch_m2, unknown
        )
        _check_leaves(file, day, policy.threshold_pct, for_sprayer=bool(isoxml or shapefile))
        boundary = Source(Path(field), "--field", field_layer, field_crs)
        excluded = [Source(path, "--exclude", exclude_layer, exclude_crs) for path in as_paths(exclude)]
        counts = Source(Path(calibrate), "--calibrate", calibrate_layer, calibrate_crs) if calibrate else None

        cells = cut_cells(boundary, file.crs, cell_m, direction_deg, excluded, exclude_buffer_m)
        scouting = scout(file, boundary, cells, counting, counts, progress)
        reasons = reasons_to_spray(cells, scouting.known("di_high_pct" if upper_end else "di_pct"), policy)
        shared = {"threshold_pct": policy.threshold_pct, "calibrated": bool(calibrate), "date": day}
        rows = list(prescription_rows(cells, scouting, reasons, rate_l_ha, dict(shared)))

        progress(Progress("Writing the map", 0, 1))
        notes = [_status(scouting.calibration), *file.limits, INTERVAL_NOTE]
        layer = prescription_layer(bool(calibrate), " ".join(notes))
        package = GeoPackage(drafts[Path(output)], file.crs, [layer])
        package.append(layer, rows)
        ground = {"cell_m": cell_m, "direction_deg": direction_deg, "exclude_buffer_m": exclude_buffer_m}
        package.record("spray", {
            "date": day,
            "inputs": [describe_file(path) for path in inputs],
            "settings": asdict(counting) | asdict(policy) | ground | {"rate_l_ha": rate_l_ha},
            "models": file.models,
            "calibration": asdict(scouting.calibration) if scouting.calibration else None,
            "limits": notes,
        })  # fmt: skip
        write_tables([drafts[path] for path in tables], [(layer, rows)])
        name = f"{'' if calibrate else 'UNCALIBRATED '}{day or ''} {Path(field).stem}".strip()
        application = Application(cells, file.crs, reasons != "", rate_l_ha, name, " ".join(notes))
        if parts:
            application.to_shapefile({suffix: drafts[path] for suffix, path in parts.items()})
        grid_ha = application.to_isoxml(drafts[task[0]], drafts[task[1]], cell_m) / 1e4 if task else None
        if preview:
            from phenoscout.spray.preview import draw_prescription

            title = f"{name}: {rate_l_ha:g} l/ha from {policy.threshold_pct:g} % incidence"
            draw_prescription(drafts[Path(preview)], rows, file.crs, title, notes[:-1])

    if shapefile:
        drop_stale_indexes(Path(shapefile))
    decided_ha, sprayed_ha = _hectares(rows, policy)
    saved_ha = max(sum(decided_ha.values()) - decided_ha["excluded"] - sprayed_ha, 0)
    return SpraySummary(
        Path(output),
        policy.threshold_pct,
        decided_ha,
        sprayed_ha,
        litres=rate_l_ha * sprayed_ha,
        saved_litres=rate_l_ha * saved_ha,
        saving_pct=100 * saved_ha / (saved_ha + sprayed_ha) if saved_ha else 0.0,
        calibration=scouting.calibration,
        isoxml_sprayed_ha=grid_ha,
        exports=[*task[:1], *as_paths(shapefile), *tables, *as_paths(preview)],
        limits=notes,
    )


def _check_consent(for_sprayer: bool, calibrated: bool, uncalibrated: bool) -> None:
    if calibrated and uncalibrated:
        raise SettingError("Give --calibrate or --uncalibrated, not both.")
    if for_sprayer and not (calibrated or uncalibrated):
        raise SettingError(
            "Incidence seen from above is not what a scout would count. For a sprayer file, give your own "
            "ground counts with --calibrate, or accept that with --uncalibrated."
        )


def _check_leaves(
    file: LeafFile, day: datetime.date | None, threshold_pct: float, *, for_sprayer: bool
) -> None:
    if for_sprayer and file.crs.is_engineering:
        raise GeoreferenceError(f"{file.path} has no place on Earth, so no sprayer could follow its map.")
    if file.false_alarm_pct is None:
        if file.models:
            warn("The pixel model's card gives no false-alarm rate, so the threshold isn't checked.")
    elif threshold_pct <= file.false_alarm_pct:
        raise SettingError(
            f"The pixel model gives {file.false_alarm_pct:g} % of healthy leaves a lesion, so a healthy "
            f"field could reach {threshold_pct:g} %. Give a higher --threshold, or use a better model."
        )
    if day and file.day and not 0 <= (day - file.day).days <= _STALE_DAYS:
        warn(f"The map is for {day}, but shows the disease as it was on the flight of {file.day}.")


def _status(calibration: Calibration | None) -> str:
    if calibration is None:
        return _UNCALIBRATED
    return (
        f"Calibrated on {calibration.counts} cells, to {calibration.cv_error:.1f} points (cross-validated)."
    )


def _hectares(rows: Sequence[Row], policy: Policy) -> tuple[dict[str, float], float]:
    """Of each decision, and of the sprayed ground."""
    decided = dict.fromkeys(DECISION_COLOURS, 0.0)
    for _, values in rows:
        decided[values["decision"]] += float(values["area_m2"]) / 1e4
    if decided["unknown"] > 0.2 * (total := sum(decided.values())):
        warn(
            f"{100 * decided['unknown'] / total:.0f} % of the field is unknown, and is "
            f"{'sprayed' if policy.unknown == 'spray' else 'NOT sprayed'}: its cells have too few leaves, "
            "or too little was surveyed. A larger --cell holds more leaves."
        )
    return decided, sum(float(values["area_m2"]) for _, values in rows if values["rate_l_ha"]) / 1e4
