"""Draws the heading dates, and saves the charts for print or into one HTML file."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from phenoscout.charts import save_charts
from phenoscout.drawing import plain_text
from phenoscout.heading import figures
from phenoscout.heading.counting import SKIP_REASONS
from phenoscout.heading.dating import FLAGS, Method, Signal
from phenoscout.heading.layers import Result
from phenoscout.heading.series import chart_names
from phenoscout.interface import with_flags
from phenoscout.outputs import StrPath
from phenoscout.pages import embedded, write_page
from phenoscout.progress import Progress, ProgressCallback

_MAX_DRAWN = 60


def write_charts(
    drafts: dict[Path, Path],
    folder: StrPath,
    results: Sequence[Result],
    signal: Signal,
    progress: ProgressCallback,
) -> None:
    """Save the charts of `chart_names` to their drafts."""
    overview, *names = chart_names([result.series for result in results])
    with plain_text(*(result.series.label for result in results)):
        save_charts(drafts, folder, {overview: figures.overview(results, signal)})
        for done, (name, result) in enumerate(zip(names, results, strict=True)):
            progress(Progress("Drawing the charts", done, len(names)))
            save_charts(drafts, folder, {name: figures.curves(result, signal)})


def write_report(
    path: Path,
    results: Sequence[Result],
    signal: Signal,
    method: Method,
    limits: Sequence[str],
    progress: ProgressCallback,
) -> None:
    """Write a report with every date in a table, and the curves and frames of each series.

    If there are more series than a page can hold, the flagged ones are drawn first.
    """
    drawn = results
    if len(results) > _MAX_DRAWN:
        drawn = sorted(results, key=lambda result: not result.dating.flags)[:_MAX_DRAWN]
    sections = []
    with plain_text(*(result.series.label for result in results)):
        overview = embedded(figures.overview(results, signal))
        for done, result in enumerate(drawn):
            progress(Progress("Drawing the report", done, len(drawn)))
            skipped = Counter(frame.skipped for frame in result.series.frames if frame.skipped)
            sections.append({
                "label": result.series.label,
                "row": result.row(),
                "cautions": [with_flags(FLAGS[flag]) for flag in result.dating.flags],
                "skipped": {SKIP_REASONS[reason]: count for reason, count in skipped.items()},
                "curves": embedded(figures.curves(result, signal)),
                "samples": embedded(figures.samples(result), "jpeg"),
            })  # fmt: skip
    write_page(
        path,
        "heading/report.html",
        rows=[result.row() | {"label": result.series.label} for result in results],
        overview=overview,
        sections=sections,
        signal=signal,
        method=method,
        limits=limits,
    )
