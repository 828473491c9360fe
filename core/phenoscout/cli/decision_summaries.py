"""The results of the plot, season and spray jobs, in words."""

from phenoscout.cli.wording import area, counted, table
from phenoscout.plots.grid import GridSummary
from phenoscout.plots.plot_layer import PlotSummary
from phenoscout.season.job import SeasonSummary
from phenoscout.spray.summary import DOUBTS, SpraySummary

_MEANS = {
    "surveyed_pct": "Surveyed (%)",
    "cover_pct": "Cover (%)",
    "di_pct": "Incidence (%)",
    "ds_cover_pct": "Severity (%)",
    "area_cm2": "Leaf area (cm²)",
    "height_m": "Height (m)",
}
_MOST_RANKS = 20


def describe_grid(summary: GridSummary) -> str:
    """How many plots, and how large."""
    return (
        f"Wrote {counted(summary.plots, 'plot')} of about {area(summary.median_area_m2)} to {summary.output}"
    )


def describe_plots(summary: PlotSummary) -> str:
    """The means over the plots."""
    rows = {
        label: f"{summary.means[name]:,.2f}" + f" (of {count:,} with a value)" * (count < summary.plots)
        for name, label in _MEANS.items()
        if (count := summary.valued.get(name))
    }
    heading = f"Wrote {counted(summary.plots, 'plot')} to {summary.output}. Their means:"
    return "\n".join([heading, table(rows), *summary.limits])


def describe_season(summary: SeasonSummary) -> str:
    """The top of the ranking, and the agreement with experts."""
    files = " and ".join(str(path) for path in (summary.output, summary.report) if path)
    lines = [f"Wrote {counted(summary.plots, 'plot')} on {counted(len(summary.dates), 'date')} to {files}"]
    if ranked := [row for row in summary.ranking if row["rank"]]:
        lines.append(
            "Columns used: " + ", ".join(f"{c or 'none'} for the {f}" for f, c in summary.columns.items())
        )
        lines.append(f"Area under the curve of {summary.trait}, with its 95 % interval over blocks:")
        lines.append(table({
            f"{row['treatment'] or ''} {row['rank']}. {row['variety'] or ''}".strip(): f"{row['audpc']:,.1f}"
            + ("" if row["audpc_low"] is None else f" ({row['audpc_low']:,.1f} to {row['audpc_high']:,.1f})")
            + (f"  {row['flags']}" if row["flags"] else "")
            for row in ranked[:_MOST_RANKS]
        }))  # fmt: skip
        if len(ranked) > _MOST_RANKS:
            lines.append(f"  and {len(ranked) - _MOST_RANKS:,} more in the layer `ranking`")
    if agreed := [row for row in summary.agreement if row["r2"] is not None]:
        figures = "r² {r2:.2f}, concordance {concordance:.2f}, bias {bias:+.1f}, n {n}"
        lines.append("Against the experts:")
        lines.append(table({f"{row['trait']}, {row['subset']}": figures.format(**row) for row in agreed}))
    return "\n".join([*lines, *summary.limits])


def spray_figures(summary: SpraySummary) -> dict[str, str]:
    """Areas, litres and the saving."""
    small = sum(summary.decided_ha.values()) < 0.1

    def in_hectares(hectares: float) -> str:
        return f"{hectares:.4f} ha ({1e4 * hectares:,.1f} m²)" if small else f"{hectares:,.2f} ha"

    rows = {
        "Threshold": f"{summary.threshold_pct:g} % incidence",
        **{
            f"Cells: {name}": in_hectares(hectares)
            for name, hectares in summary.decided_ha.items()
            if hectares
        },
        **{
            f"Sprayed for doubt: {reason}": f"{in_hectares(hectares)}, where {DOUBTS[reason]}"
            for reason, hectares in summary.doubt_ha.items()
        },
        "Sprayed": in_hectares(summary.sprayed_ha),
        "Tank mix": f"{summary.litres:,.2f} litres",
        "Saving": f"{summary.saved_litres:,.2f} litres, {summary.saving_pct:.0f} % of spraying everything",
    }
    if summary.isoxml_sprayed_ha is not None:
        rows["Sprayed in the ISOXML grid"] = in_hectares(summary.isoxml_sprayed_ha)
    if curve := summary.calibration:
        rows["Error of incidence"] = (
            f"{curve.cv_error:.1f} points cross-validated (bias {curve.cv_bias:+.1f}), "
            f"{curve.raw_error:.1f} before calibration"
        )
    if summary.interval_width_pct is not None:
        rows["95 % interval of a cell"] = f"{summary.interval_width_pct:.1f} points wide on average"
    return rows


def describe_spray(summary: SpraySummary) -> str:
    """The files, the figures and the cautions."""
    files = ", ".join(map(str, [summary.output, *summary.exports]))
    return "\n".join([f"Wrote {files}", table(spray_figures(summary)), *summary.limits])
