"""A plan takes a flight's readings to an estimate, to each cell's decision, and to the scout's next round."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import shapely

from phenoscout.incidence.shares import Numbers
from phenoscout.plots.counting import Counting
from phenoscout.spray.assessment import Assessment, Findings
from phenoscout.spray.checks import caution_counts
from phenoscout.spray.decisions import Policy, decide
from phenoscout.spray.flight import Flight
from phenoscout.spray.ground import Cells
from phenoscout.spray.lessons import Lesson, kind_of, link_for
from phenoscout.spray.points import near_counts
from phenoscout.spray.prescription import cell_columns
from phenoscout.spray.rates import Rates
from phenoscout.spray.readings import Readings
from phenoscout.spray.summary import unseen_note
from phenoscout.spray.thresholds import Threshold


@dataclass(frozen=True)
class Plan:
    """A plan has the `columns` of the layer, and its own `notes` and part of the `record`.

    `lesson` is that of an earlier flight, if it was used.
    """

    assessment: Assessment
    columns: dict[str, Any]
    notes: list[str]
    record: dict[str, Any]
    lesson: Lesson | None
    left_out_error: float | None


def plan_cells(
    flight: Flight,
    cells: Cells,
    field: shapely.Geometry,
    readings: Readings,
    threshold: Threshold,
    levels: Numbers,
    policy: Policy,
    rates: Rates,
    counting: Counting,
) -> Plan:
    """Plan every cell of the `field`, which is given on the map. Each has its threshold in `levels`."""
    counts = flight.counts(cells, threshold.level)
    if flight.source.counts:
        readings = near_counts(cells, counts.is_counted)
    lesson = flight.lesson(counting)
    if threshold.value and readings.value:
        assessment = Assessment.of_nothing(len(cells.open), None)
        estimate = readings.value.only(readings.is_known)
        measured = readings.at_points + np.zeros(len(cells.open))
    else:
        link = link_for(flight.source, readings.pattern, lesson)
        findings = Findings(readings, link, flight.error_rates(counting), counts, flight.crop, flight.day)
        assessment = findings.assess(cells.grid, threshold.level)
        estimate = assessment.cells_pct
        # Even the few leaves of an unknown cell may show that it is diseased.
        seen_pct = np.where(readings.is_known, np.nan, readings.columns.get("di_low_pct", np.nan))
        measured = np.fmax(counts.total_pct, seen_pct if policy.unknown == "skip" else np.nan)

    decisions = decide(cells, readings, estimate, measured, threshold, levels, policy)
    columns = cell_columns(
        readings, counts, assessment, decisions, rates.of_cells(estimate.median, threshold)
    )
    columns["threshold_pct"] = levels
    to_count = assessment.cells_to_count(cells.grid, readings, counts, decisions.reasons == "doubt")
    columns["point"], rounds = flight.rounds.number(cells, field, to_count)
    columns["to_count"] = np.isfinite(columns["point"])

    calibration = assessment.calibration
    caution_counts(counts, calibration if readings.pattern else None, threshold.level, flight.crop)
    teaches = None
    if assessment.lesson and flight.day:
        teaches = asdict(Lesson(kind_of(flight.source, counting), flight.day, assessment.lesson))
    record = rounds | {
        "verdict": asdict(assessment.verdict),
        "verdict_line": str(assessment.verdict),
        "calibration": calibration and asdict(calibration),
        "count_files": {str(cell + 1): counts.files[cell] for cell in np.flatnonzero(counts.is_counted)},
        "was_taught": lesson and asdict(lesson),
        "teaches": teaches,
    }
    notes = [
        *([flight.review.note] if flight.review else []),
        *unseen_note(counts, flight.crop),
        *readings.notes,
    ]
    left_out_error = calibration.cv_error if calibration and flight.source.counts else readings.left_out_error
    return Plan(assessment, columns, notes, record, lesson, left_out_error)
