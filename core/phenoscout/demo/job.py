"""Simulates a small field on three dates, and takes it through every job."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from phenoscout.api.public import public
from phenoscout.delivery.job import deliver_map
from phenoscout.demo import adviser, farm, rice
from phenoscout.demo.comparison import Comparison, compare_with_truth
from phenoscout.farm.job import FarmSummary
from phenoscout.heading.job import HeadingSummary
from phenoscout.leaves.job import measure_leaves
from phenoscout.leaves.summary import LeafSummary
from phenoscout.outputs import StrPath, check_outputs
from phenoscout.plots.job import summarise_plots
from phenoscout.progress import ProgressCallback, ignore_progress
from phenoscout.season.job import SeasonSummary, follow_season
from phenoscout.simulation.job import SimulatedField, simulate_field
from phenoscout.spray.job import prescribe_spray
from phenoscout.spray.summary import SpraySummary
from phenoscout.vector.isoxml import task_files

DEFAULT_FOLDER = Path("phenoscout-demo")

_WIDTH_M = 4.0
_LENGTH_M = 1.5
_EARLIER = {"2026-06-30": (0.35, 0.5), "2026-07-14": (0.45, 4.0)}
"""Each earlier flight has a day, with the growth and the severity in the disease focus on that day."""
_DAY = "2026-07-28"
_GROWTH = 0.6
_SEVERITY_PCT = 15.0
_PARTS = len(_EARLIER) + 4
"""The demo's parts are each flight, the season with the spray maps, the adviser's farm, and the rice."""
_FILES = (
    "leaves.gpkg", "classes.tif", "preview.png", "plots.gpkg", "plots.csv", "season.gpkg", "report.html",
    "spray.gpkg", "spray.png", "spray.pdf",
)  # fmt: skip


@dataclass(frozen=True)
class DemoResult:
    """The result holds the demo's files and figures, which all come from simulated data.

    The beet results are those of the last date, except `season`, which covers all the dates.
    """

    field: SimulatedField
    summary: LeafSummary
    classes: Path
    preview: Path
    comparison: Comparison
    plot_table: Path
    season: SeasonSummary
    spray: SpraySummary
    heading: HeadingSummary
    farm: SpraySummary
    """This is the spray map of another field, from spot photos."""
    week: FarmSummary
    """This is the list of an adviser's three fields, in their third week."""


@public
def run_demo(
    folder: StrPath = DEFAULT_FOLDER, *, overwrite: bool = False, progress: ProgressCallback = ignore_progress
) -> DemoResult:
    """Take a simulated field from mosaics to a spray map, and simulated rice to its heading dates.

    Args:
        folder: The folder to write into.
        overwrite: Replace existing outputs, once the new ones are whole.
        progress: A function that is called with each `Progress`. Raise from it to cancel.

    Raises:
        PhenoscoutError: An input or option doesn't suit. Earlier outputs are left as they were.

    Examples:
        >>> demo = phenoscout.run_demo("another-demo")
        >>> demo.summary.leaves > 100, len(demo.heading.cameras)
        (True, 3)
    """
    folder = Path(folder)
    check_outputs(
        [
            *(folder / name for name in (*_FILES, *farm.FILES, *adviser.FILES, *rice.FILES)),
            *task_files(folder),
        ],
        overwrite=overwrite,
    )

    def for_part(number: int) -> dict[str, Any]:
        """Return the options that the jobs of one part share. Their stages carry the part's number."""
        label = f"Part {number} of {_PARTS}"
        return {
            "overwrite": overwrite,
            "progress": lambda step: progress(replace(step, stage=f"{label}: {step.stage}")),
        }

    classes = folder / "classes.tif"
    preview = folder / "preview.png"
    field, leaves = _survey(
        folder, _DAY, _GROWTH, _SEVERITY_PCT, for_part(1), classes=classes, preview=preview
    )
    for number, (day, (growth, severity_pct)) in enumerate(_EARLIER.items(), 2):
        _survey(folder / day, day, growth, severity_pct, for_part(number))
    shared = for_part(_PARTS - 2)
    results = [folder / day / "plots.gpkg" for day in (*_EARLIER, "")]
    season = follow_season(results, folder / "season.gpkg", report=folder / "report.html", **shared)
    spray = prescribe_spray(
        leaves.output,
        folder / "spray.gpkg",
        field=field.truth,
        field_layer="plots",
        cell_m=0.75,
        rate_l_ha=200,
        min_leaves=15,
        uncalibrated=True,
        preview=folder / "spray.png",
        **shared,
    )
    delivery = deliver_map(
        spray.output,
        terminal="isoxml",
        to=folder,
        pdf=folder / "spray.pdf",
        field_name="Demo strip",
        **shared,
    )
    spray = replace(spray, exports=[*spray.exports, *delivery.files])
    comparison = compare_with_truth(leaves.output, field.truth)
    from_photos = farm.run_farm_demo(folder, **shared)
    week = adviser.run_adviser_demo(folder, **for_part(_PARTS - 1))
    heading = rice.run_rice_demo(folder, **for_part(_PARTS))
    return DemoResult(
        field=field,
        summary=leaves,
        classes=classes,
        preview=preview,
        comparison=comparison,
        plot_table=folder / "plots.csv",
        season=season,
        spray=spray,
        heading=heading,
        farm=from_photos,
        week=week,
    )


def _survey(
    folder: Path, day: str, growth: float, severity_pct: float, shared: dict[str, Any], **extras: Any
) -> tuple[SimulatedField, LeafSummary]:
    """Simulate one day's flight, measure its leaves and summarise its plots."""
    field = simulate_field(
        folder,
        width_m=_WIDTH_M,
        length_m=_LENGTH_M,
        growth=growth,
        severity_pct=severity_pct,
        focus_radius_m=0.5,
        **shared,
    )
    leaves = measure_leaves(
        folder / "ortho.tif", folder / "leaves.gpkg", dsm=field.dsm, date=day, **extras, **shared
    )
    summarise_plots(
        leaves.output,
        folder / "plots.gpkg",
        plots=field.truth,
        plots_layer="plots",
        id_field="plot_id",
        variants=True,
        table=folder / "plots.csv",
        **shared,
    )
    return field, leaves
