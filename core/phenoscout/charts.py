"""Charts share their colours and width, and can each be saved for print as SVG and PDF."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from phenoscout.outputs import StrPath

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")
"""These are Okabe and Ito's colours, which colour-blind readers can tell apart."""
PREVIEW_SUFFIXES = (".png", ".svg", ".pdf")
WIDTH = 10
"""A chart is this many inches wide."""


def chart_paths(folder: StrPath | None, names: Iterable[str]) -> list[Path]:
    """Return the files that `charts` stands for, or none without a folder."""
    return [Path(folder, f"{name}.{kind}") for name in names for kind in ("svg", "pdf")] if folder else []


def save_charts(
    drafts: dict[Path, Path], folder: StrPath | None, figures: Mapping[str, "Figure | None"]
) -> None:
    """Save figures to the drafts of `chart_paths`, and withdraw the drafts of those that are None.

    Call it within `plain_text`.
    """
    for name, figure in figures.items():
        for path in chart_paths(folder, [name]):
            if figure is None:
                del drafts[path]
            else:
                figure.savefig(drafts[path], dpi=300)
