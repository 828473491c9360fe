"""Simulates a small field, measures it with the real pipeline, and compares the result with the truth."""

from dataclasses import dataclass
from pathlib import Path

from phenoscout.demo.comparison import Comparison, compare_with_truth
from phenoscout.leaves.job import measure_leaves
from phenoscout.leaves.summary import LeafSummary
from phenoscout.outputs import StrPath, check_outputs
from phenoscout.progress import ProgressCallback, ignore_progress
from phenoscout.simulation.job import SimulatedField, simulate_field

DEFAULT_FOLDER = Path("phenoscout-demo")


@dataclass(frozen=True)
class DemoResult:
    """The demo's files and figures, all from simulated data."""

    field: SimulatedField
    summary: LeafSummary
    classes: Path
    preview: Path
    comparison: Comparison


def run_demo(
    folder: StrPath = DEFAULT_FOLDER, *, overwrite: bool = False, progress: ProgressCallback = ignore_progress
) -> DemoResult:
    """Write a simulated flight and its measured leaves into `folder`. Nothing is downloaded.

    Raises:
        PhenoscoutError: One of the files exists and `overwrite` is false.
    """
    leaves, classes, preview = (Path(folder) / name for name in ("leaves.gpkg", "classes.tif", "preview.png"))
    check_outputs([leaves, classes, preview], overwrite=overwrite)
    field = simulate_field(folder, overwrite=overwrite, progress=progress)
    summary = measure_leaves(
        field.ortho,
        leaves,
        dsm=field.dsm,
        classes=classes,
        preview=preview,
        overwrite=overwrite,
        progress=progress,
    )
    return DemoResult(field, summary, classes, preview, compare_with_truth(leaves, field.truth))
