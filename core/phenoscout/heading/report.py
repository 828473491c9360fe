"""Writes the heading dates as one HTML file."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from phenoscout.drawing import plain_text
from phenoscout.heading import figures
from phenoscout.heading.counting import SKIP_REASONS
from phenoscout.heading.dating import FLAGS, Method, Signal
from phenoscout.heading.layers import Result
from phenoscout.pages import embedded, write_page
from phenoscout.progress import Progress, ProgressCallback

_MAX_DRAWN = 60


@plain_text()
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
    for done, result in enumerate(drawn):
        progress(Progress("Drawing the report", done, len(drawn)))
        skipped = Counter(frame.skipped for frame in result.series.frames if frame.skipped)
        sections.append({
            "row": result.row(),
            "cautions": [FLAGS[flag] for flag in result.dating.flags],
            "skipped": {SKIP_REASONS[reason]: count for reason, count in skipped.items()},
            "curves": embedded(figures.curves(result, signal)),
            "samples": embedded(figures.samples(result), "jpeg"),
        })  # fmt: skip
    rows = [result.row() for result in results]
    write_page(
        path, "heading/report.html", rows=rows, sections=sections, signal=signal, method=method, limits=limits
    )
