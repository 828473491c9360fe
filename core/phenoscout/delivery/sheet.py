"""The spray sheet is one page for the farmer to drive by, and to file."""

from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from phenoscout.delivery.language import Language
from phenoscout.delivery.order import Order, amount, land_area
from phenoscout.delivery.paper import (
    BODY,
    BOLD,
    HEIGHT_MM,
    MARGIN_MM,
    SMALL,
    TEXT_WIDTH_MM,
    TITLE,
    Paper,
    Style,
)
from phenoscout.drawing import draw_picture, draw_shapes, plain_text, save_pdf
from phenoscout.errors import listed
from phenoscout.ground import WGS84, dissolved, polygons_of, reprojected
from phenoscout.raster.overview import Overview
from phenoscout.spray.checks import UNKNOWN_CAUSES
from phenoscout.spray.legend import KINDS, kind_of, rate_colours

MapLayer = tuple[str, shapely.Geometry, dict[str, Any]]
"""A layer of the map is its entry in the legend, its ground and its style."""

_VERDICT = Style(12, "bold")
_BANNER = Style(9.5, "bold", "#b00000")
_LEGEND_ROW_MM = 4.6
_LEGEND_COLUMNS = 3
_MAX_RATES_LISTED = 6
_MAX_SMALL_PRINT_LINES = 14
_BLANKS = ("Sprayed on", "From, to", "Crop stage", "Wind, °C", "Litres used", "Signature")
_BLANKS_MM = 12
_ROW_MM = 6.2
_TRAMLINES: dict[int, tuple[str, dict[str, Any]]] = {
    1: ("Tramline", {"color": "black", "linewidth": 0.5, "linestyle": "--"}),
    0: ("Entrance", {"color": "black", "markeredgecolor": "white", "marker": "^", "ms": 10, "linestyle": ""}),
}
"""Lines and points each have their entry in the legend, and their style."""


def write_sheets(path: Path, orders: Sequence[tuple[Order, Overview | None]], say: Language) -> None:
    """Write a page for each order, with its zones over its picture. Several get a list of totals first."""
    first = orders[0][0]
    title = f"{say('Spray map')}: {first.names.field}" if len(orders) == 1 else say("Spray maps")
    texts = [
        str(text) for order, _ in orders for text in (order.names, order.adviser, order.spray_map.record)
    ]
    with plain_text(title, *texts):
        papers = _totals([order for order, _ in orders], say) if len(orders) > 1 else []
        papers += [_sheet(order, picture, say) for order, picture in orders]
        save_pdf(path, [paper.figure for paper in papers], title=title, author=first.adviser)


def _totals(orders: Sequence[Order], say: Language) -> list[Paper]:
    """Lay out a row for each field with what it needs, and one for all together."""
    dosed = [(n, own) for n, own in enumerate(orders[0].names.products) if own.dose]
    headings = [say(text) for text in ("Field", "Threshold, %", "Spray, ha", "Tank mix, l")]
    headings += [f"{own.name or say('Product')}, {own.unit}" for _, own in dosed]
    widths_mm = [TEXT_WIDTH_MM - 26 * (len(headings) - 1), *[26] * (len(headings) - 1)]
    figures = np.array(
        [[own.sprayed_ha, own.litres, *(own.amounts[n] or 0 for n, _ in dosed)] for own in orders]
    )
    starts = [(own.names.field, f"{own.spray_map.threshold.level:g}") for own in orders] + [(say("All"), "")]
    papers = [paper := Paper()]
    paper.paragraph(f"{say('Spray maps')}, {orders[0].time:%Y-%m-%d}", TITLE, 3)
    paper.table_row(headings, widths_mm, BOLD, 2 * _ROW_MM)
    for (name, threshold), (hectares, *amounts) in zip(starts, [*figures, figures.sum(axis=0)], strict=True):
        if paper.top_mm + _ROW_MM > HEIGHT_MM - MARGIN_MM:
            papers.append(paper := Paper())
        cells = [say(text) for text in (threshold, f"{hectares:,.2f}", *map(amount, amounts))]
        lines = len(BODY.wrapped(name, widths_mm[0] - 2))
        height_mm = _ROW_MM + BODY.line_mm * (lines - 1)
        paper.table_row([name, *cells], widths_mm, BODY if threshold else BOLD, height_mm)
    return papers


def _sheet(order: Order, picture: Overview | None, say: Language) -> Paper:
    status, *limits = order.spray_map.record["limits"]
    paper = Paper()
    if verdict := order.spray_map.verdict:
        paper.paragraph(say(str(verdict)), _VERDICT)
    paper.paragraph(f"{say('Spray map')}: {order.names.field}", TITLE)
    if not order.spray_map.record["calibrated"]:
        paper.paragraph(say(status), _BANNER, 1.5)
    paper.facts([_work_facts(order, say), _basis_facts(order, say)], label_mm=28)
    small_print = " ".join(map(say, [*order.notes, *limits]))
    lines = SMALL.wrapped(small_print, TEXT_WIDTH_MM)[:_MAX_SMALL_PRINT_LINES]
    blanks_top_mm = HEIGHT_MM - MARGIN_MM - len(lines) * SMALL.line_mm - _BLANKS_MM - 2
    layers = [(say(label), shape, style) for label, shape, style in _map_layers(order)]
    entries = len(layers) + len(set(shapely.get_dimensions(order.tramlines_m)))
    legend_mm = _LEGEND_ROW_MM * np.ceil(entries / _LEGEND_COLUMNS) + 4
    axes = paper.map_axes(order.zones.field, paper.top_mm, blanks_top_mm - legend_mm - paper.top_mm)
    _draw_map(axes, order, layers, picture, say)
    paper.top_mm = blanks_top_mm
    paper.table_row(list(map(say, _BLANKS)), [TEXT_WIDTH_MM / len(_BLANKS)] * len(_BLANKS), BODY, _BLANKS_MM)
    paper.top_mm += 2
    paper.paragraph(" ".join(lines), SMALL)
    return paper


def _work_facts(order: Order, say: Language) -> list[tuple[str, str]]:
    """Return what is to be done, for whom and by whom."""
    names = order.names
    allowed_ha = order.zones.allowed.area / 1e4
    share = order.sprayed_ha / allowed_ha if allowed_ha else 0
    rates = listed((f"{rate:g}" for rate in order.zones.by_rate), _MAX_RATES_LISTED)
    in_tank = []
    checked = []
    for product, total, label in zip(names.products, order.amounts, order.labels, strict=True):
        whose = f"{product.name}: " if len(names.products) > 1 else ""
        if total:
            each = f"{amount(100 * total / order.litres)} {product.unit} in each 100 litres"
            in_tank.append(whose + say(f"{amount(total)} {product.unit} of product in all, which is {each}"))
        if label:
            unit = f"{product.unit}/ha" if label.dose else "l/ha of tank mix"
            checked.append(whose + say(f"{label.least:g} to {label.most:g} {unit}, checked"))
    facts = {
        "Spray": say(f"{land_area(order.sprayed_ha)} of {land_area(allowed_ha)} ({100 * share:.0f} %)"),
        "Tank mix": say(f"{amount(order.litres)} litres, at {rates} l/ha" if rates else "None is needed"),
        "Product": names.product,
        "Dose": say(names.recipe or ""),
        "In the tank": "; ".join(in_tank),
        "Label": "; ".join(checked),
        "Customer": names.customer,
        "Farm": names.farm,
        "Operator": names.operator,
    }
    if not order.spray_map.crs.is_engineering:
        inside = order.zones.frame.to_map(order.zones.field.point_on_surface())
        place = reprojected(inside, order.spray_map.crs, WGS84)
        facts["Place"] = f"{abs(place.y):.5f}° {'NS'[place.y < 0]}, {abs(place.x):.5f}° {'EW'[place.x < 0]}"
    return [(say(name), value) for name, value in facts.items() if value]


def _basis_facts(order: Order, say: Language) -> list[tuple[str, str]]:
    """Return what the decision rests on, and who made it."""
    spray_map = order.spray_map
    counted_on = sorted({str(row.get("counted_on"))[:10] for row in spray_map.rows if row.get("counted_on")})
    calibration = "The map is of ground counts" if spray_map.record["calibrated"] else "None"
    if fit := spray_map.record["calibration"]:
        when = f" on {listed(counted_on, 3)}" if counted_on else ""
        error = f"The map misses a count by {fit['cv_error']:.1f} points on average."
        calibration = f"{fit['counts']} cells counted{when}. {error}"
    unknown_m2 = order.unknown_m2
    unknown = "None"
    if unknown_m2:
        flags = dict.fromkeys(flag for flags in unknown_m2 for flag in flags.split(","))
        is_unknown = spray_map.texts("flags") != ""
        unsprayed_m2 = shapely.area(spray_map.shapes_m[is_unknown & (order.edited.rates_l_ha == 0)]).sum()
        outcome = f"{land_area(unsprayed_m2 / 1e4)} of it NOT sprayed" if unsprayed_m2 else "all sprayed"
        causes = listed((UNKNOWN_CAUSES.get(flag, flag) for flag in flags), 4, "; ")
        unknown = f"{land_area(sum(unknown_m2.values()) / 1e4)}, {outcome}: {causes}."
    maker = f"{order.adviser}, {say('with')} " if order.adviser else ""
    facts = {
        "Threshold": spray_map.threshold.words + (f", for {spray_map.day}" if spray_map.day else ""),
        "Flown on": str(spray_map.flight_day or "Not recorded"),
        "Calibration": calibration,
        "Unknown": unknown,
        "Edited by hand": order.edits_in_words,
    }
    made = f"{maker}Phenoscout {version('phenoscout')}, {say(f'on {order.time:%Y-%m-%d at %H:%M}')}"
    return [*((say(label), say(value)) for label, value in facts.items() if value), (say("Made by"), made)]


def _map_layers(order: Order) -> list[MapLayer]:
    """Return the layers of the map, from the bottom up."""
    zones = order.zones
    layers = _sprayed_layers(order)
    unknown = dissolved(order.spray_map.shapes_m[order.spray_map.texts("flags") != ""])
    blue = tuple(np.divide(KINDS["excluded"].colour, 255))
    skipped = zones.allowed - shapely.union_all(list(zones.by_rate.values()))
    others: dict[str, tuple[shapely.Geometry, dict[str, Any]]] = {
        "Don't spray": (skipped, {"facecolor": (1, 1, 1, 0.35), "edgecolor": "#777777", "linewidth": 0.2}),
        "Excluded, never spray": (zones.field - zones.allowed, {"facecolor": blue, "edgecolor": blue}),
        "Unknown": (unknown, {"facecolor": "none", "edgecolor": "black", "linewidth": 0, "hatch": "////"}),
        "Edited by hand": (
            order.edited.ground_m,
            {"facecolor": "none", "edgecolor": "#c000c0", "linewidth": 1.2},
        ),
    }
    for label, (shape, look) in others.items():
        if shape.area > 0.01:
            layers.append((f"{label}: {land_area(shape.area / 1e4)}", shape, look))
    return layers


def _sprayed_layers(order: Order) -> list[MapLayer]:
    """Return the sprayed ground by its reason. Where there are several rates, those colour the disease."""
    spray_map = order.spray_map
    by_rate = order.zones.by_rate
    sprayed = shapely.union_all(list(by_rate.values()))
    kinds = np.array([kind_of(row) for row in spray_map.rows])
    kinds[np.isin(kinds, ("skip", "left", "excluded"))] = "margin"
    parts: list[tuple[str, shapely.Geometry, tuple[int, ...]]] = []
    if len(by_rate) > 1:
        colours = rate_colours(list(by_rate))
        parts += [(f"Spray {rate:g} l/ha", zone, colours[rate]) for rate, zone in by_rate.items()]
        if len(parts) > _MAX_RATES_LISTED:
            parts[1:-1] = [("", zone, colour) for _, zone, colour in parts[1:-1]]
        # Doubt shows only within the lowest rate, so that no rate is hidden.
        doubt = dissolved(spray_map.shapes_m[kinds == "doubt"]) & by_rate[min(by_rate)]
        parts.append((f"Of {min(by_rate):g} l/ha, doubt", doubt, KINDS["doubt"].colour))
    else:
        parts += [
            (kind.label, dissolved(spray_map.shapes_m[kinds == name]) & sprayed, kind.colour)
            for name, kind in KINDS.items()
        ]
    return [
        (
            label and f"{label}: {land_area(shape.area / 1e4)}",
            polygons_of(shape),
            {"facecolor": (*np.divide(colour, 255), 0.85), "edgecolor": "none"},
        )
        for label, shape, colour in parts
        if shape.area > 0.01
    ]


def _draw_map(
    axes: Axes,
    order: Order,
    layers: list[MapLayer],
    picture: Overview | None,
    say: Language,
) -> None:
    limits = {"xlim": axes.get_xlim(), "ylim": axes.get_ylim()}
    if picture:
        draw_picture(axes, picture.pixels, order.zones.frame.to_metres(picture.corners))
    for _, shape, style in layers:
        draw_shapes(axes, [shape], **style)
    draw_shapes(axes, [order.zones.field], facecolor="none", edgecolor="black", linewidth=1.2)
    handles: list[Artist] = [Patch(label=label, **style) for label, _, style in layers if label]
    for dimension, (label, style) in _TRAMLINES.items():
        shapes = order.tramlines_m[shapely.get_dimensions(order.tramlines_m) == dimension]
        drawn = [axes.plot(*shape.xy, label=say(label), **style)[0] for shape in shapes]
        handles += drawn[:1]
    axes.set(**limits)
    axes.legend(
        handles=handles,
        loc="upper left",
        bbox_to_anchor=(0, 0),
        ncols=_LEGEND_COLUMNS,
        frameon=False,
        fontsize=BODY.size,
    )
