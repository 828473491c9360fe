"""A ranking is written as layers: the varieties, the plots, the tests and the further means."""

import datetime
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import floor, log10
from typing import Any

from phenoscout.ground import polygons_of, reprojected
from phenoscout.plots.counting import flag_list
from phenoscout.ranking.analysis import PLOT_FIELDS, Analysis, Statistics
from phenoscout.ranking.findings import is_outlier
from phenoscout.ranking.gathering import Gathered
from phenoscout.ranking.trial import Best, Trial
from phenoscout.vector.schema import Layer, Row
from phenoscout.vector.spreadsheets import Sheet
from phenoscout.vector.styles import residual_style, with_ids

TABLE_NAMES = ("ranking", "plots", "tests", "over_treatments", "by_site")
RANKING_FIELDS = {
    "variety": "str", "treatment": "str", "rank": "int", "adjusted_mean": "float", "se": "float",
    "mean": "float", "n_plots": "int", "is_check": "bool", "vs_checks": "float", "vs_checks_se": "float",
    "flags": "str", "letters": "str", "near_best": "bool", "blup": "float", "pct_of_checks": "float",
}  # fmt: skip
_TEST_FIELDS = {
    "term": "str", "value": "float", "df": "int", "error_df": "float", "p": "float",
    "trait": "str", "site": "str",
}  # fmt: skip


@dataclass(frozen=True)
class Ranked:
    """This holds one trait's trial as it was `gathered`, its `analysis`, and what a reader must know."""

    gathered: Gathered
    best: Best
    analysis: Analysis
    limits: list[str]

    @property
    def trial(self) -> Trial:
        """Return the trial."""
        return self.gathered.trial

    def rows(self, layer: str) -> list[dict[str, Any]]:
        """Return the rows of `ranking`, `over_treatments` or `by_site`."""
        rows = [row | {"trait": self.trial.trait} for row in getattr(self.analysis, layer)]
        if self.trial.is_date:
            for row in rows:
                start = self.gathered.year_starts[row.get("site", "")]
                row["adjusted_date"] = row["rank"] and start + datetime.timedelta(round(row["adjusted_mean"]))
        return rows


def ranking_sheets(results: Sequence[Ranked]) -> list[Sheet]:
    """Return the layers of `TABLE_NAMES`, with the rows of every trait. Those that don't apply have none."""
    fields = dict(RANKING_FIELDS)
    if any(result.trial.is_date for result in results):
        fields["adjusted_date"] = "date"
    fields["trait"] = "str"
    of_sites = {"n_sites": "int"} if any(result.trial.sites for result in results) else {}

    def table(name: str, fields: Mapping[str, str]) -> Sheet:
        rows = [(None, dict.fromkeys(fields) | row) for result in results for row in result.rows(name)]
        return Layer(name, "None", fields, description=results[0].analysis.statistics.model), rows

    tests = [
        (None, dict.fromkeys(_TEST_FIELDS) | row | {"trait": result.trial.trait, "site": site})
        for result in results
        for site, own in [(None, result.analysis.statistics), *result.analysis.statistics.sites.items()]
        for row in _test_rows(own)
    ]
    return [
        table("ranking", fields | of_sites),
        _plots(results),
        (Layer("tests", "None", _TEST_FIELDS), tests),
        table(
            "over_treatments",
            {name: kind for name, kind in (fields | of_sites).items() if name != "treatment"},
        ),
        table("by_site", {"site": "str"} | fields),
    ]


def named_figures(statistics: Statistics) -> dict[str, float]:
    """Return the statistics that are single numbers, by their names in the layer `tests`."""
    figures = {
        "mean": statistics.mean,
        "coefficient of variation, %": statistics.cv_pct,
        "least significant difference": statistics.lsd,
        "least significant difference over treatments": statistics.lsd_over_treatments,
    }
    for name, values in (
        ("heritability", statistics.heritability),
        ("genetic variance", statistics.genetic_variance),
    ):
        figures |= {
            f"{name} under {treatment}" if treatment else name: own for treatment, own in values.items()
        }
    figures["variance of the interaction with sites"] = statistics.site_interaction_variance
    figures |= {f"variance of {name}": value for name, value in statistics.variances.items()}
    return {name: value for name, value in figures.items() if value is not None}


def decimals_for(ranking: Sequence[Mapping[str, Any]]) -> int:
    """Return the number of decimals that shows two digits of a typical standard error."""
    errors = sorted(row["se"] for row in ranking if row["se"])
    return max(1 - floor(log10(errors[len(errors) // 4])), 0) if errors else 2


def _test_rows(statistics: Statistics) -> Iterator[dict[str, Any]]:
    for test in statistics.tests:
        yield test | {"term": f"F of {test['term']}", "value": test["f"]}
    for term, value in named_figures(statistics).items():
        yield {"term": term, "value": value}


def _plots(results: Sequence[Ranked]) -> Sheet:
    """Return the layer `plots`, with a row for each plot and trait."""
    has_shapes = all(result.gathered.shapes is not None for result in results)
    factors = (factor for result in results for factor in result.trial.levels)
    fields = dict.fromkeys(("plot_id", *factors), "str") | {"value": "float", **PLOT_FIELDS}
    fields |= dict.fromkeys(("flags", "trait", *["site"] * any(own.trial.sites for own in results)), "str")
    rows: list[Row] = []
    for result in results:
        trial = result.trial
        shapes = result.gathered.shapes
        if has_shapes:
            shapes = reprojected(shapes, result.gathered.crs, results[0].gathered.crs)
        for number, fit in enumerate(result.analysis.plots):
            barred = trial.barred[number]
            row = dict.fromkeys(fields) | {factor: levels[number] for factor, levels in trial.levels.items()}
            row |= {"plot_id": trial.ids[number], "value": trial.values[number], **fit}
            row |= {"trait": trial.trait, "site": trial.site_of(number)}
            row["flags"] = flag_list(**{barred or "": barred}, outlier=is_outlier(fit))
            rows.append((polygons_of(shapes[number]) if has_shapes and shapes is not None else None, row))
    style = with_ids(residual_style(), "plot_id") if has_shapes else ""
    return Layer("plots", "MultiPolygon" if has_shapes else "None", fields, style), rows
