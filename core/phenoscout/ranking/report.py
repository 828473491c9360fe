"""A ranking's charts are drawn, and saved for print or into one HTML report that needs no other file."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from phenoscout.charts import save_charts
from phenoscout.drawing import plain_text
from phenoscout.interface import with_flags
from phenoscout.outputs import StrPath
from phenoscout.pages import embedded, write_page
from phenoscout.ranking.analysis import Analysis
from phenoscout.ranking.figures import CHARTS, charts_of
from phenoscout.ranking.layers import Ranked, decimals_for, named_figures
from phenoscout.vector.aliases import label_of


def chart_names(traits: Sequence[str]) -> list[dict[str, str]]:
    """Return, for each trait, the name of each chart's file. Of several traits, each has its own in it."""
    if len(traits) == 1:
        return [{name: name for name in CHARTS}]
    words = ["-".join(re.findall(r"\w+", trait))[:40] for trait in traits]
    return [{name: f"{number}-{word}-{name}" for name in CHARTS} for number, word in enumerate(words, 1)]


def page_values(analysis: Analysis) -> dict[str, Any]:
    """Return what the macros of analysis.html need of an analysis."""
    return {
        "statistics": analysis.statistics,
        "figures": named_figures(analysis.statistics),
        "digits": decimals_for(analysis.ranking),
    }


def present(
    results: Sequence[Ranked],
    drafts: dict[Path, Path],
    *,
    report: StrPath | None,
    charts: StrPath | None,
    names: Sequence[Mapping[str, str]],
) -> None:
    """Write the `report` and the `charts`, of those that are wanted, to their drafts."""
    sections = []
    for result, files in zip(results, names, strict=True):
        trial = result.trial
        gathered = result.gathered
        words = label_of(trial.trait) if gathered.is_own else trial.trait
        label = f"{words} (day of the year)" if trial.is_date else words
        texts = {level for own in (*trial.levels.values(), *trial.sites.values()) for level in own if level}
        with plain_text(trial.trait, *texts, *trial.ids):
            drawn = charts_of(trial, result.analysis, label, gathered.shapes, gathered.crs)
            save_charts(drafts, charts, {files[name]: figure for name, figure in drawn.items()})
            pictures = {name: embedded(figure) for name, figure in drawn.items()} if report else {}
        rows = {name: result.rows(name) for name in ("ranking", "over_treatments", "by_site")}
        sections.append({
            "words": words, "best": result.best, "trial": trial, "columns": gathered.columns,
            "pictures": pictures, "limits": list(map(with_flags, result.limits)),
            **rows, **page_values(result.analysis),
            "main": {row["variety"]: row for row in rows["over_treatments"] or rows["ranking"]},
            "at_site": {(row["variety"], row["treatment"], row["site"]): row for row in rows["by_site"]},
        })  # fmt: skip
    if report:
        write_page(drafts[Path(report)], "ranking/report.html", sections=sections)
