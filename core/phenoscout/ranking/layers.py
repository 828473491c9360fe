"""A ranking is written as three layers: the varieties, the plots and the tests."""

import datetime
from collections.abc import Mapping, Sequence
from math import floor, log10
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phenoscout.ground import polygons_of
from phenoscout.plots.counting import flag_list
from phenoscout.ranking.analysis import Analysis, Trial, is_outlier
from phenoscout.vector.schema import Layer
from phenoscout.vector.spreadsheets import Sheet
from phenoscout.vector.styles import residual_style, with_ids

TABLE_NAMES = ("ranking", "plots", "tests")
RANKING_FIELDS = {
    "variety": "str", "treatment": "str", "rank": "int", "adjusted_mean": "float", "se": "float",
    "mean": "float", "n_plots": "int", "is_check": "bool", "vs_checks": "float", "vs_checks_se": "float",
    "flags": "str",
}  # fmt: skip
FIT_FIELDS = dict.fromkeys(("trend", "residual", "standardised_residual"), "float")
_TESTS = Layer(
    "tests", "None", {"term": "str", "value": "float", "df": "int", "error_df": "float", "p": "float"}
)


def ranking_sheets(
    trial: Trial, analysis: Analysis, shapes: NDArray[np.object_] | None, year_start: datetime.date | None
) -> list[Sheet]:
    """Return the layers of `TABLE_NAMES` with their rows. Values of dates are days after `year_start`."""
    fields = dict(RANKING_FIELDS)
    ranking = analysis.ranking
    if year_start:
        fields["adjusted_date"] = "date"
        ranking = [
            row
            | {"adjusted_date": row["rank"] and year_start + datetime.timedelta(round(row["adjusted_mean"]))}
            for row in ranking
        ]
    statistics = analysis.statistics

    plot_fields = dict.fromkeys(("plot_id", *trial.levels), "str") | {
        "value": "float",
        **FIT_FIELDS,
        "flags": "str",
    }
    plots = []
    for number, fit in enumerate(analysis.plots):
        flags = flag_list(**{trial.barred[number] or "": trial.barred[number]}, outlier=is_outlier(fit))
        row = {factor: levels[number] for factor, levels in trial.levels.items()}
        row |= {"plot_id": trial.ids[number], "value": trial.values[number], **fit, "flags": flags}
        plots.append((None if shapes is None else polygons_of(shapes[number]), row))
    style = "" if shapes is None else with_ids(residual_style(), "plot_id")

    tests = [test | {"term": f"F of {test['term']}", "value": test["f"]} for test in statistics.tests]
    figures = {"least significant difference": statistics.lsd}
    for name, value in statistics.heritability.items():
        figures[f"heritability under {name}" if name else "heritability"] = value
    figures |= {f"variance of {name}": value for name, value in statistics.variances.items()}
    tests += [
        dict.fromkeys(_TESTS.fields) | {"term": term, "value": value} for term, value in figures.items()
    ]
    return [
        (Layer("ranking", "None", fields, description=statistics.model), [(None, row) for row in ranking]),
        (Layer("plots", "None" if shapes is None else "MultiPolygon", plot_fields, style), plots),
        (_TESTS, [(None, row) for row in tests]),
    ]


def decimals_for(ranking: Sequence[Mapping[str, Any]]) -> int:
    """Return the number of decimals that shows two digits of the smallest standard error."""
    errors = [row["se"] for row in ranking if row["se"]]
    return max(1 - floor(log10(min(errors))), 0) if errors else 2
