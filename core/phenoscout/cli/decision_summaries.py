"""These functions put the results of the spray, farm and deliver jobs in words."""

from collections.abc import Mapping
from typing import Any

from phenoscout.cli.wording import counted, table
from phenoscout.delivery.job import DeliverySummary
from phenoscout.delivery.order import amount, land_area
from phenoscout.farm.job import FarmSummary
from phenoscout.farm.layers import ACTIONS, DUE
from phenoscout.interface import flag_of
from phenoscout.spray.summary import DOUBTS, SpraySummary

_KEPT = {
    "field": "the field",
    "exclude": "its exclusions",
    "always": "ground to spray always",
    "calibrate": "the counts",
}


def spray_figures(summary: SpraySummary) -> dict[str, str]:
    """Return the figures of a spray map by their labels: threshold, areas, litres, saving and errors."""
    small = sum(summary.decided_ha.values()) < 0.1

    def in_hectares(hectares: float) -> str:
        return f"{hectares:.4f} ha ({1e4 * hectares:,.1f} m²)" if small else f"{hectares:,.2f} ha"

    rows = {"Threshold": summary.decided_by}
    for decision, hectares in summary.decided_ha.items():
        if hectares:
            rows[f"Cells: {decision}"] = in_hectares(hectares)
    if len(summary.rates_ha) > 1:
        rows |= {f"At {rate:g} l/ha": in_hectares(hectares) for rate, hectares in summary.rates_ha.items()}
    rows["Sprayed"] = in_hectares(summary.sprayed_ha)
    for reason, hectares in summary.doubt_ha.items():
        rows[f"Of that, {reason}"] = f"{in_hectares(hectares)}, where {DOUBTS[reason]}"
    rows["Tank mix"] = f"{summary.litres:,.2f} litres"
    rows["Saving"] = f"{summary.saved_litres:,.2f} litres, {summary.saving_pct:.0f} % of spraying everything"
    if summary.interval_width_pct is not None:
        rows["95 % interval of a cell"] = f"{summary.interval_width_pct:.1f} points wide on average"
    return rows


def describe_spray(summary: SpraySummary) -> str:
    """Give the verdict, and list the files, figures and limits of a spray map."""
    if summary.is_dry_run:
        most = f"{summary.litres:,.0f} litres"
        return f"The options suit. The threshold is {summary.decided_by}, and the field takes up to {most}."
    files = ", ".join(map(str, [summary.output, *summary.exports]))
    lines = [str(summary.verdict), f"Wrote {files}"]
    if summary.taken_over:
        settings = ", ".join(
            _KEPT.get(name) or f"{flag_of(name)[2:]} {value}" for name, value in summary.taken_over.items()
        )
        lines.append(f"From the earlier map: {settings}")
    return "\n".join([*lines, table(spray_figures(summary)), *summary.limits])


def describe_farm(summary: FarmSummary) -> str:
    """Give the week's list, and say what was added."""
    lines = [f"The list of {summary.date}, in {', '.join(map(str, [summary.output, *summary.exports]))}"]
    lines.append(farm_list(summary))
    if summary.photos or summary.counts or summary.maps:
        added = f"{counted(summary.photos, 'photo')} and {counted(summary.counts, 'count')}"
        lines.append(f"Added {added}, and made {counted(summary.maps, 'map')}.")
    return "\n".join([*lines, *summary.limits])


def farm_list(summary: FarmSummary) -> str:
    """Give each field's place on the list, and what to do there."""
    return table({f"{own['urgency']}. {own['name']}": _listed(own) for own in summary.fields})


def _listed(own: Mapping[str, Any]) -> str:
    """Put a field's row of the list in words."""
    action = ACTIONS[own["action"]][0]
    if own["action"] in DUE:
        action += f", {own['spray_ha']:,.2f} of {own['area_ha']:,.2f} ha"
    elif own["action"] == "wait":
        action += f" until {own['next_visit']}"
    elif own["action"] == "count":
        action = f"Count {own['leaves_to_count']:,} leaves"
    sentences = [f"{action}."]
    if own["date"]:
        figures = f"{own['di_pct']:.1f} % ({own['di_low_pct']:.1f} to {own['di_high_pct']:.1f})"
        basis = "" if own["calibrated"] else ", uncalibrated"
        sentences.append(f"{figures} on {own['date']}{basis}; threshold {own['threshold_pct']:g} %.")
    if own["sprayed_on"]:
        sentences.append(f"Sprayed on {own['sprayed_on']}.")
    return " ".join([*sentences, own["notes"] or ""]).strip()


def describe_delivery(summary: DeliverySummary) -> str:
    """List the files, what the map asks for, and what the operator must know."""
    rows = {f"At {rate:g} l/ha": land_area(area_ha) for rate, area_ha in summary.rates_ha.items()}
    rows["Tank mix"] = f"{amount(summary.litres)} litres"
    if summary.product_amount is not None:
        rows["Product"] = f"{amount(summary.product_amount)} {summary.dose_unit}"
    if summary.second_amount is not None:
        rows["Second product"] = f"{amount(summary.second_amount)} {summary.second_unit}"
    if summary.round_points:
        rows["Scout's round"] = f"{counted(summary.round_points, 'point')}, {summary.round_m:,.0f} m"
    if summary.replaced:
        rows["Taken off the stick"] = ", ".join(summary.replaced)
    verdict = [str(summary.verdict)] if summary.verdict else []
    files = f"Wrote {', '.join(map(str, summary.files))}"
    if summary.fields:
        files = f"Wrote {counted(len(summary.files), 'file')} for {', '.join(summary.fields)}"
    return "\n".join([*verdict, files, table(rows), *summary.limits])
