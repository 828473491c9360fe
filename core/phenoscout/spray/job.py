"""The spray job turns measured leaves, or any other map of a field, into a spray map."""

import datetime
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

from phenoscout.api.public import public
from phenoscout.api.types import LayerInput, ResultInput, TableInput
from phenoscout.crops.crop import Crop
from phenoscout.days import parse_day
from phenoscout.errors import GeoreferenceError, SettingError
from phenoscout.outputs import StrPath, as_paths, check_outputs, staged
from phenoscout.plots.counting import Rule
from phenoscout.progress import Progress, ProgressCallback, ignore_progress
from phenoscout.spray.checks import caution_stale, caution_unknown, with_range_note
from phenoscout.spray.decisions import Unknown
from phenoscout.spray.exclusions import Exclusion, recorded, with_exclusions_of
from phenoscout.spray.flight import Flight
from phenoscout.spray.ground import cut_cells
from phenoscout.spray.map_outputs import MapOutputs
from phenoscout.spray.opening import open_source
from phenoscout.spray.planning import plan_cells
from phenoscout.spray.prescription import prescription_layer, prescription_rows
from phenoscout.spray.rates import Rates
from phenoscout.spray.second_run import Start
from phenoscout.spray.settings import SpraySettings
from phenoscout.spray.sources import MapSource, NotOnField
from phenoscout.spray.summary import SpraySummary, add_up, sample_note, status, verdict_note
from phenoscout.spray.thresholds import Side, Threshold, threshold_file, threshold_on
from phenoscout.spray.treated import cell_thresholds, earlier_sprays
from phenoscout.spray.typed_counts import counts_among, refuse_to_lose_counts
from phenoscout.urls import as_path
from phenoscout.vector.isoxml import checked_name
from phenoscout.vector.layers import Source, sources
from phenoscout.vector.records import describe_file, job_of
from phenoscout.vector.tables import DateOrder


@public
def prescribe_spray(
    leaves: ResultInput | TableInput,
    output: StrPath,
    *,
    field: LayerInput | None = None,
    field_name: str | None = None,
    cell_m: float | None = None,
    rate_l_ha: float | None = None,
    like: StrPath | None = None,
    date: datetime.date | str | None = None,
    direction_deg: float | None = None,
    exclude: LayerInput | Sequence[LayerInput] | None = None,
    exclude_buffer_m: float | None = None,
    drop_exclusions: bool = False,
    always: LayerInput | None = None,
    calibrate: LayerInput | TableInput | None = None,
    uncalibrated: bool = False,
    review: StrPath | None = None,
    value: str | None = None,
    spray_if: Side | None = None,
    bands: str | None = None,
    rates: str | None = None,
    dose: float | None = None,
    label_range: str | None = None,
    preview: StrPath | None = None,
    table: StrPath | None = None,
    threshold: float | TableInput | None = None,
    treatment: int | None = None,
    treated: LayerInput | None = None,
    crop: StrPath | None = None,
    upper_end: bool | None = None,
    buffer_m: float | None = None,
    min_patch_m2: float | None = None,
    unknown: Unknown | None = None,
    rule: Rule | None = None,
    at_least: float | None = None,
    min_leaf_cm2: float | None = None,
    min_leaves: int | None = None,
    min_surveyed_pct: float | None = None,
    field_layer: str | None = None,
    field_crs: str | None = None,
    exclude_layer: str | Sequence[str] | None = None,
    exclude_crs: str | Sequence[str] | None = None,
    always_layer: str | None = None,
    always_crs: str | None = None,
    treated_layer: str | None = None,
    treated_crs: str | None = None,
    calibrate_layer: str | None = None,
    calibrate_crs: str | None = None,
    value_layer: str | None = None,
    value_crs: str | None = None,
    date_order: DateOrder | None = None,
    dry_run: bool = False,
    overwrite: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> SpraySummary:
    """Say whether a field is over the threshold, and decide cell by cell where to spray.

    It writes the layers `verdict` and `prescription`, which `deliver_map` takes to the scout and the sprayer.
    Given an earlier map, it takes every setting that is left out from that map, in place of the default.

    Args:
        leaves: The leaves of a mosaic or of photos; a scout's counts; an earlier spray map, to make it again;
            or with `value` any layer, table of points or raster.
        output: The GeoPackage to write.
        field: The field's boundary. A first map needs it, and `cell_m` and `rate_l_ha`.
        field_name: The field's name, which also chooses it if `field` has several. The default is the file's.
        cell_m: The side of a cell, such as a boom section's width.
        rate_l_ha: The litres of tank mix on a hectare. This is not the dose of the product.
        like: An earlier spray map, whose field and settings serve for this flight too.
        date: The day whose threshold holds. The default is the flight's. An input that has no date is taken
            to be of this day.
        direction_deg: The driving direction, from true north. The default is the field's long side.
        exclude: Ground that is never sprayed. There may be several such layers.
        exclude_buffer_m: Nothing is sprayed within this distance of `exclude` either.
        drop_exclusions: Don't keep the exclusions of the earlier map, or of the one that is replaced.
        always: Cells that reach into these shapes are sprayed, whatever they show, unless they are excluded.
        calibrate: Your ground counts: the scout's round, or any table or layer.
        uncalibrated: Use no ground counts, not even the earlier map's, and let the map go to a sprayer so.
        review: A review of the leaves, which tells the model's errors on this flight.
        value: Decide on this field, band or vegetation index of the input, such as ndre.
        spray_if: The side of your own threshold on which `value` is sprayed. An index is sprayed below it.
        bands: The mosaic's bands, for an index: a list such as blue,green,red,rededge,nir, or a preset.
        rates: Other rates by class, such as 15:250,45:300 for 250 l/ha from 15 % and 300 l/ha from 45 %.
        dose: The litres or kilograms of product that a hectare gets at `rate_l_ha`.
        label_range: The least and the most that the label allows, as in 0.8-1.2. It is of the product if
            `dose` is given, and else of the tank mix.
        preview: Draw the map into this PNG file.
        table: Also write the result to this CSV, xlsx or GeoParquet file.
        threshold: The incidence from which a cell is sprayed: a number, steps such as 07-31:5,08-15:15,45, or
            a table. The default is the crop's. Without counts, `value` needs a number in its own unit.
        treatment: Which of the season's treatments this is, for the crop's thresholds. The default is 1.
        treated: Or the ground of this season's earlier sprays, with one feature for each. Ground that a spray
            skipped keeps the earlier treatment's threshold.
        crop: The file of another crop than sugar beet, with its diseases and thresholds.
        upper_end: Skip a cell only if its whole 95 % interval is under the threshold, which is the default.
            Otherwise its one-sided 95 % bound decides.
        buffer_m: Also spray this far around foci.
        min_patch_m2: Sprayed patches are grown to this area, and smaller gaps are filled.
        unknown: What to do where too little was seen. The default is to spray.
        rule: A leaf is diseased by its number of lesions, which is the default, or by its severity.
        at_least: The least number of lesions, or percent severity, for `rule`. The default is 1.
        min_leaf_cm2: Smaller leaves are not counted.
        min_leaves: A count of fewer leaves is flagged. The default is 50.
        min_surveyed_pct: Ground of which less than this was seen is flagged. The default is 80.
        field_layer: Which layer of `field` to read, if the file has several.
        field_crs: The true CRS of `field`.
        exclude_layer: Which layer to read. Give it once for all, or once for each `exclude`.
        exclude_crs: The true CRS. Give it once for all, or once for each `exclude`.
        always_layer: Which layer of `always` to read, if the file has several.
        always_crs: The true CRS of `always`.
        treated_layer: Which layer of `treated` to read, if the file has several.
        treated_crs: The true CRS of `treated`.
        calibrate_layer: Which layer of `calibrate` to read, if the file has several.
        calibrate_crs: The true CRS of `calibrate`.
        value_layer: Which layer of the input has `value`, if the file has several.
        value_crs: The true CRS of the input that has `value`.
        date_order: Whether the day or the month comes first in a date such as 03/04/2026.
        dry_run: Only check the options and layers, before the leaves are measured. The input isn't read,
            every cell is unknown, and nothing is written.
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
        >>> again = phenoscout.prescribe_spray("mine.gpkg", "again.gpkg", threshold=45)
        >>> again.sprayed_ha < spray.sprayed_ha, again.verdict.threshold_pct
        (True, 45.0)
    """
    arguments = locals()
    given = {setting.name: arguments[setting.name] for setting in fields(SpraySettings)}
    if table_of_thresholds := threshold_file(threshold):
        given["threshold"] = str(table_of_thresholds.absolute())
    if calibrate and uncalibrated:
        raise SettingError("Give `calibrate` or `uncalibrated=True`, not both.")
    if treated and (treatment or threshold is not None):
        raise SettingError(
            "`treated` chooses among the crop's thresholds. Leave out `treatment` and `threshold`."
        )
    outputs = MapOutputs.named(output, preview, table)
    if not (like or field) and job_of(Path(leaves)) != "spray" and job_of(outputs.map) == "spray":
        like = outputs.map
    start = Start.of(
        Source(as_path(leaves), "value", value_layer, value_crs), value, bands, Path(like) if like else None
    )
    earlier = start.earlier
    inputs = [
        start.source.path,
        *as_paths(field),
        *as_paths(exclude),
        *as_paths(always),
        *as_paths(treated),
        *as_paths(calibrate),
    ]
    inputs += [*as_paths(table_of_thresholds), *as_paths(review), *as_paths(crop)]
    boundary = Source.of(field, "field", field_layer, field_crs)
    if dry_run:
        check_outputs(outputs.paths, inputs=inputs, overwrite=overwrite)

    with (
        staged([] if dry_run else outputs.paths, inputs=inputs, overwrite=overwrite) as drafts,
        ExitStack() as stack,
    ):
        grown = earlier.crop if earlier and not crop else Crop.read(crop)
        if dry_run:
            source = MapSource(path=start.source.path, crs=start.crs(boundary))
        else:
            source = open_source(start, grown, date_order, drafts[outputs.map].parent, stack)
        flight = Flight(
            source=source,
            crop=grown,
            earlier=earlier,
            same=start.of_this_flight(source, parse_day(date)),
            given_day=parse_day(date),
            given_review=Path(review) if review and not dry_run else None,
            given_counts=Source.of(calibrate, "calibrate", calibrate_layer, calibrate_crs),
            keeps_counts=not uncalibrated,
            date_order=date_order,
        )
        sprays = earlier_sprays(
            Source.of(treated, "treated", treated_layer, treated_crs),
            earlier if treatment is None and threshold is None else None,
            source.crs,
        )
        if sprays:
            given["treatment"] = len(sprays) + 1
        own_value = flight.own_value(has_threshold=threshold is not None)
        same_scale = bool(earlier and earlier.threshold.value == own_value)
        settings = SpraySettings.merged(given, earlier.settings if earlier else {}, same_scale=same_scale)
        level = _threshold(settings, own_value, flight)
        classes = Rates.parse(settings.rate_l_ha, settings.rates, settings.dose, settings.label_range)
        policy = settings.policy
        caution_stale(flight.map_day, flight.day)
        start.mind_edits(outputs.map)

        ground = start.ground(boundary, field_name, source.crs)
        excluding_maps = [] if drop_exclusions else start.excluding_maps(outputs.map)
        exclusions = []
        for excluding in excluding_maps:
            ground = with_exclusions_of(excluding, ground)
            exclusions += Exclusion.all_of(excluding)
        layers = sources(as_paths(exclude), "exclude", exclude_layer, exclude_crs)
        exclusions += [Exclusion(layer, settings.exclude_buffer_m) for layer in layers]
        ground = ground.excluding(layers, settings.exclude_buffer_m if exclude else exclude_buffer_m or 0)
        ground = ground.always_spraying(Source.of(always, "always", always_layer, always_crs))
        cells = cut_cells(ground, settings.cell_m, settings.direction_deg)
        try:
            readings = source.read(cells, settings.counting, progress)
        except NotOnField:
            if boundary:
                raise boundary.misplaced(f"the ground surveyed in {source.path}") from None
            raise GeoreferenceError(
                f"{source.path} shows another field than the earlier map. Give `field`."
            ) from None
        before = [replace(settings, treatment=number + 1) for number in range(len(sprays))]
        levels, skipped_notes = cell_thresholds(
            cells.open,
            [cells.layout.frame.to_metres(spray) for spray in sprays],
            [*(_threshold(own, own_value, flight).level for own in before), level.level],
        )
        plan = plan_cells(
            flight,
            cells,
            ground.field,
            with_range_note(readings, level),
            level,
            levels,
            policy,
            classes,
            settings.counting,
        )

        progress(Progress("Writing the map", 0, 1))
        source_fields = source.fields | ({"uncorrected_di_pct": "float"} if flight.review else {})
        layer = prescription_layer(source_fields, level, classes, calibrated=flight.has_counts)
        verdict = plan.assessment.verdict
        calibration = plan.assessment.calibration
        shared = {
            "threshold_pct": verdict.threshold_pct,
            "calibrated": flight.has_counts,
            "date": flight.map_day,
        }
        rows = list(prescription_rows(layer, cells, source.crs, plan.columns, shared))
        typed = counts_among(values for _, values in rows)
        refuse_to_lose_counts(outputs.map, outputs.table, typed, grown)
        if not dry_run:
            caution_unknown(rows)
        totals = add_up(rows, settings.rate_l_ha)
        notes = [
            status(calibration, source, level, plan.lesson),
            *verdict_note(verdict, totals["sprayed_ha"]),
            *skipped_notes,
            *sample_note(rows),
            *source.limits,
            *plan.notes,
        ]
        record: dict[str, Any] = {
            **flight.to_record(outputs.map),
            **plan.record,
            "made": datetime.datetime.now().astimezone().isoformat(timespec="minutes"),
            "field_name": checked_name("`field_name`", field_name) or start.field_name(boundary),
            "inputs": [describe_file(path) for path in inputs if path.exists()],
            "source": start.described(outputs.map),
            "settings": asdict(settings),
            "threshold": asdict(level),
            "uncalibrated": uncalibrated,
            "counts": typed,
            "limits": notes,
            "treated": [spray.wkb_hex for spray in sprays],
            "n_features": len(rows),
            "ground": ground.to_record(),
            "exclusions": recorded(exclusions, outputs.map),
        }
        if not dry_run:
            outputs.write(drafts, layer, rows, record, ground)
    return SpraySummary(
        output=outputs.map,
        verdict=verdict,
        threshold_pct=verdict.threshold_pct,
        decided_by=level.words,
        calibration=None if source.counts else calibration,
        left_out_error=plan.left_out_error,
        exports=[] if dry_run else outputs.exports,
        is_dry_run=dry_run,
        limits=notes,
        taken_over=start.kept(boundary, excluding_maps, counts=flight.has_earlier_counts)
        | settings.taken_over(given),
        **totals,
    )


def _threshold(settings: SpraySettings, value: str | None, flight: Flight) -> Threshold:
    """Return the user's own threshold for a `value`, or else that of incidence on the map's day."""
    if value:
        return Threshold.of_value(value, settings.threshold, settings.spray_if)
    if settings.spray_if:
        raise SettingError(
            "`spray_if` is for a `value` without counts. Incidence is sprayed above its threshold."
        )
    level = threshold_on(
        flight.map_day, settings.threshold, settings.treatment, flight.date_order, flight.crop
    )
    return Threshold(level, origin=flight.crop.thresholds_name if settings.threshold is None else None)
