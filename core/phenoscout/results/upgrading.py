"""Results of format 1 are brought to format 2. No other module knows what an earlier release wrote.

Releases 0.1 and 0.2 both wrote format 1, and 0.1 recorded less. What a file does record always wins.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from phenoscout.crops import canopy_loss
from phenoscout.crops.crop import Crop
from phenoscout.errors import SprayMapWarning, warn
from phenoscout.ground import Frame, dissolved
from phenoscout.results.result import Result
from phenoscout.vector.field_ground import Ground
from phenoscout.vector.layers import Features
from phenoscout.vector.records import find_described


def upgrade(result: Result) -> Result:
    """Return a result of format 1 as one of format 2."""
    step = _STEPS.get(result.record["job"])
    upgraded = step(result) if step else result
    return replace(upgraded, record=upgraded.record | {"format_version": 2})


def _filled(result: Result, settings: dict[str, Any] | None = None, **keys: Any) -> Result:
    """Return the result with these keys and settings, where its record has none of its own."""
    record = keys | result.record
    if settings:
        record["settings"] = settings | record["settings"]
    return replace(result, record=record)


def _leaves(result: Result) -> Result:
    """Release 0.1 outlined leaves and judged lesions at the one pixel size that it was given."""
    resolution_mm = result.record["settings"]["resolution_mm"]
    return _filled(result, {"lesion_resolution_mm": resolution_mm, "scales_chosen": False})


def _review(result: Result) -> Result:
    """A browser kept a review's verdicts under the key of its sample."""
    return _filled(result, id=result.record["key"])


def _heading(result: Result) -> Result:
    return _filled(result, regions=[], learned=[])


def _season(result: Result) -> Result:
    """Release 0.1 didn't flag the plots that lost their canopy, so they would rank as healthy."""
    filled = _filled(result, {"lost_as_disease": False}, named_columns={}, checks=[])
    if "lost_as_disease" in result.record["settings"]:
        return filled
    dates = defaultdict(list)
    for row in sorted(result.features("observations", "plots").rows, key=lambda row: row["date"]):
        dates[row["plot_id"]].append(row)
    flags = [canopy_loss.LOST]
    if canopy_loss.is_disease(result.record["settings"]["trait"]):
        flags.append(canopy_loss.UNRANKABLE)
    plots = result.features("season", "plots")
    lost = {
        number: {"flags": ",".join(filter(None, [row["flags"], *flags]))}
        for number, row in zip(plots.feature_ids, plots.rows, strict=True)
        if canopy_loss.lost_on_each_date(dates[row["plot_id"]]).any()
    }
    return replace(filled, amended={"season": lost})


def _spray(result: Result) -> Result:
    """What a map doesn't record is worked out from its cells."""
    record = result.record
    settings = dict(record["settings"])
    threshold_pct = settings.pop("threshold_pct")
    if "verdict" not in record:
        # It was decided by a laxer rule, which a new map must not take over.
        settings["upper_end"] = True
    source = dict.fromkeys(("value", "layer", "crs", "bands", "digest"))
    source |= record.get("source") or record["inputs"][0]
    cells = result.features("prescription", "spray_map")
    counted = [row for row in cells.rows if record["calibration"] and row.get("counted_pct") is not None]
    filled = _filled(
        replace(result, record=record | {"settings": settings, "source": source}),
        {"threshold": threshold_pct, "dose": None, "label_range": None},
        threshold={"level": threshold_pct},
        verdict=None,
        crop=asdict(Crop.read()),
        calibrated=bool(record["calibration"]),
        uncalibrated=False,
        counts={str(row["cell_id"]): round(row["counted_pct"], 3) for row in counted},
        n_features=len(cells.rows),
        ground=record.get("ground") or _ground_of(cells).to_record(),
        exclusions=[],
        treated=[],
        first_point=1,
        points={},
        count_files={},
        models={},
        **dict.fromkeys(("flight_date", "field_name", "review", "picture", "teaches", "was_taught")),
    )
    if "exclusions" not in record and not Ground.from_record(filled.record["ground"]).excluded.is_empty:
        _warn_of_changed_inputs(result)
    if "planned_l_ha" in cells.fields:
        return filled
    planned = {
        number: {"planned_l_ha": settings["rate_l_ha"] if row.get("reason") else 0}
        for number, row in zip(cells.feature_ids, cells.rows, strict=True)
        if row.get("cell_id") is not None
    }
    return replace(filled, amended={"prescription": planned})


def _ground_of(cells: Features) -> Ground:
    frame = Frame(cells.crs, cells.shapes)
    shapes = frame.to_metres(cells.shapes)
    is_excluded = np.array([row.get("decision") == "excluded" for row in cells.rows])
    return Ground(cells.crs, *(frame.to_map(dissolved(parts)) for parts in (shapes, shapes[is_excluded])))


def _warn_of_changed_inputs(result: Result) -> None:
    """A map lists its inputs, but doesn't say which of them were exclusions, so none can be read again."""
    for described in result.record["inputs"][1:]:
        path = find_described(described, result.path)
        if path.is_file() and path.stat().st_size != described["bytes"]:
            warn(
                f"{path} has changed since {result.path} was made. If it holds exclusions, make the map "
                "again with it as `exclude`.",
                SprayMapWarning,
            )


_STEPS: dict[str, Callable[[Result], Result]] = {
    "leaves": _leaves,
    "review": _review,
    "heading": _heading,
    "season": _season,
    "spray": _spray,
}
