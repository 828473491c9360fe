"""These functions put the results of the grid, plot, season and rank jobs in words."""

from collections.abc import Mapping, Sequence
from typing import Any

from phenoscout.cli.wording import area, columns, counted, table
from phenoscout.pages import significant
from phenoscout.plots.grid import GridSummary
from phenoscout.plots.plot_layer import PlotSummary
from phenoscout.ranking.analysis import Statistics
from phenoscout.ranking.findings import p_words
from phenoscout.ranking.job import RankingSummary
from phenoscout.ranking.layers import decimals_for
from phenoscout.season.job import SeasonSummary

_MEANS = {
    "surveyed_pct": "Surveyed (%)",
    "cover_pct": "Cover (%)",
    "di_pct": "Incidence (%)",
    "ds_cover_pct": "Severity (%)",
    "area_cm2": "Leaf area (cm²)",
    "height_m": "Height (m)",
}
_HEADINGS = {
    "adjusted_mean": "Adjusted",
    "se": "SE",
    "mean": "Raw",
    "blup": "BLUP",
    "pct_of_checks": "% of checks",
}
_MAX_RANKS = 20


def describe_grid(summary: GridSummary) -> str:
    """Say how many plots were written, and how large they are."""
    return (
        f"Wrote {counted(summary.plots, 'plot')} of about {area(summary.median_area_m2)} to {summary.output}"
    )


def describe_plots(summary: PlotSummary) -> str:
    """List the mean of each trait over the plots, and the limits of the result."""
    rows = {}
    for name, label in _MEANS.items():
        count = summary.valued.get(name)
        if not count:
            continue
        rows[label] = f"{summary.means[name]:,.2f}"
        if count < summary.plots:
            rows[label] += f" (of {count:,} with a value)"
    day = f"of {summary.date} " if summary.date else ""
    heading = f"Wrote {counted(summary.plots, 'plot')} {day}to {summary.output}. Their means:"
    return "\n".join([heading, table(rows), *summary.limits])


def describe_season(summary: SeasonSummary) -> str:
    """List the files, the top of the ranking, and the agreement with experts."""
    files = " and ".join(str(path) for path in (summary.output, summary.report) if path)
    lines = [f"Wrote {counted(summary.plots, 'plot')} on {counted(len(summary.dates), 'date')} to {files}"]
    if summary.ranking:
        used = ", ".join(f"{column or 'none'} for the {factor}" for factor, column in summary.columns.items())
        lines.append(f"Columns used: {used}")
    if summary.statistics:
        lines.append(f"Area under the curve of {summary.trait}, with the {summary.best}est first:")
        lines += _adjusted_means([row for row in summary.ranking if row["rank"]])
        lines += [
            *summary.statistics.findings,
            *_statistics(summary.statistics),
            *summary.statistics.cautions,
        ]
    elif means := [row for row in summary.ranking if row["mean"] is not None]:
        lines.append(f"Area under the curve of {summary.trait}, as raw means with no ranks:")
        shown = {f"{row['treatment'] or ''} {row['variety']}".strip(): row for row in means[:_MAX_RANKS]}
        lines.append(
            table({name: f"{row['mean']:,.1f}  {row['flags'] or ''}".strip() for name, row in shown.items()})
        )
        lines += _rest(means)
    elif summary.ranking:
        lines.append("No variety can be ranked.")
    if agreed := [row for row in summary.agreement if row["r2"] is not None]:
        lines.append("Against the experts:")
        lines.append(table({f"{row['trait']}, {row['subset']}": _agreement(row) for row in agreed}))
    return "\n".join([*lines, *summary.limits])


def describe_ranking(summary: RankingSummary) -> str:
    """List the files, and for each trait the top of its ranking, the findings and the model."""
    files = " and ".join(str(path) for path in (summary.output, summary.report) if path)
    used = ", ".join(f"{column} for the {factor}" for factor, column in summary.columns.items() if column)
    lines = [f"Wrote the ranking of {counted(summary.plots, 'plot')} to {files}", f"Columns used: {used}"]
    for own in (summary, *summary.others):
        over = " over all sites" if own.by_site else ""
        lines.append(f"By {own.trait}{over}, with the {own.best}est first:")
        if own.over_treatments:
            lines += _adjusted_means([row for row in own.over_treatments if row["rank"]], "over_treatments")
            lines.append("Under each treatment:")
        lines += _adjusted_means([row for row in own.ranking if row["rank"]])
        lines += [
            *own.statistics.findings,
            *_statistics(own.statistics),
            *_sites(own.statistics),
            *own.limits,
        ]
    return "\n".join(lines)


def _adjusted_means(ranked: Sequence[Mapping[str, Any]], layer: str = "ranking") -> list[str]:
    """Lay out the first rows of each treatment's ranking."""
    digits = decimals_for(ranked)
    most = max(_MAX_RANKS // len({row["variety"] and row["treatment"] for row in ranked}), 3)
    shown = [row for row in ranked if row["rank"] <= most][: 2 * _MAX_RANKS]
    places = {"adjusted_mean": digits, "se": digits, "mean": digits}
    for name, own in (("blup", digits), ("pct_of_checks", 1)):
        if any(row[name] is not None for row in shown):
            places[name] = own
    rows = [["", *(_HEADINGS[name] for name in places)]]
    remarks = [""]
    for row in shown:
        figures = ["" if row[name] is None else f"{row[name]:,.{own}f}" for name, own in places.items()]
        notes = (row["letters"], row.get("adjusted_date"), row["is_check"] and "check", row["flags"])
        rows.append([_label(row), *figures])
        remarks.append("".join(f"  {note}" for note in notes if note))
    lines = [line + remark for line, remark in zip(columns(rows).splitlines(), remarks, strict=True)]
    return [*lines, *_rest(ranked, len(shown), layer)]


def _statistics(statistics: Statistics) -> list[str]:
    rows = {}
    for test in statistics.tests:
        freedom = f"{test['df']} and {test['error_df']:.1f} degrees of freedom"
        rows[f"Test of {test['term']}"] = f"F = {test['f']:,.2f} on {freedom}, {p_words(test['p'])}"
    if statistics.lsd:
        rows["Least significant difference"] = f"{significant(statistics.lsd)}, at 5 %"
    if statistics.lsd_over_treatments:
        rows["The same, over all treatments"] = significant(statistics.lsd_over_treatments)
    if statistics.cv_pct:
        rows["Coefficient of variation"] = f"{statistics.cv_pct:.1f} %"
    for name, value in statistics.heritability.items():
        rows[f"Heritability under {name}" if name else "Heritability"] = f"{value:.3f}"
    reasons = [f"  {reason}" for reason in statistics.reasons]
    return [
        f"Fitted by REML: {statistics.model.partition(' ~ ')[2]}",
        *reasons,
        *([table(rows)] if rows else []),
    ]


def _sites(statistics: Statistics) -> list[str]:
    """Lay out each site's own statistics."""
    rows = [["", "Mean", "CV (%)", "LSD", "Heritability"]]
    for site, own in statistics.sites.items():
        figures = (own.mean, own.cv_pct, own.lsd, own.heritability.get(""))
        rows.append([site, *("" if figure is None else significant(figure) for figure in figures)])
    return ["At each site:", columns(rows)] if statistics.sites else []


def _rest(ranked: Sequence[object], shown: int = _MAX_RANKS, layer: str = "ranking") -> list[str]:
    return [f"  and {len(ranked) - shown:,} more in the layer '{layer}'"] if len(ranked) > shown else []


def _label(row: Mapping[str, Any]) -> str:
    return f"{row['treatment'] or ''} {row['rank']}. {row['variety'] or ''}".strip()


def _agreement(row: Mapping[str, Any]) -> str:
    if row["bias"] is None:
        return "r² {r2:.2f}, rank correlation {spearman:.2f}, n {n}".format(**row)
    return "r² {r2:.2f}, concordance {concordance:.2f}, bias {bias:+.1f}, n {n}".format(**row)
