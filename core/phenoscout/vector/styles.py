"""Builds QGIS layer styles (QML)."""

import datetime
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from math import ceil
from xml.etree.ElementTree import Element, SubElement, tostring  # nosec B405

from defusedxml.ElementTree import fromstring

from phenoscout.classes import CLASS_COLOURS
from phenoscout.vector.aliases import ALIASES

Rule = tuple[str, str, str]
"""A rule is a legend label, a QGIS expression, and a colour as 'red,green,blue,alpha'."""
GREENS = ("255,255,204,220", "194,230,153,220", "120,198,121,220", "49,163,84,220", "0,104,55,220")
_VIRIDIS = (
    "253,231,37,255", "144,215,67,255", "53,183,121,255", "33,145,140,255", "49,104,142,255", "68,57,131,255",
    "68,1,84,255",
)  # fmt: skip
_DECIMALS = {
    "ds_cover_pct": 2,
    "ds_area_pct": 2,
    "_pct": 1,
    "_deg": 0,
    "_l_ha": 1,
    "_cm2": 2,
    "_m2": 2,
    "_mm": 2,
    "_m": 2,
}
"""A measure whose name has one of these endings is shown with so many decimals."""
_CLOSE_UP_SCALE = 40
_GREY = "160,160,160,200"
_REDS = ("255,255,204,220", "254,204,92,220", "253,141,60,220", "227,26,28,220", "110,0,60,220")


def rule_style(
    rules: Sequence[Rule],
    *,
    outline: str = "40,40,40,255",
    outline_mm: float = 0.1,
    points: bool = False,
    hollow_mm: float = 0,
) -> str:
    """Return a style that colours each feature by the rule that it meets.

    With `hollow_mm`, only the outline is coloured, and it is that wide.
    """
    root = Element("qgis", version="3.28.0", styleCategories="Symbology")
    renderer = SubElement(root, "renderer-v2", type="RuleRenderer")
    rule_list = SubElement(renderer, "rules", key="root")
    symbols = SubElement(renderer, "symbols")
    symbol_type = "marker" if points else "fill"
    layer_class = "SimpleMarker" if points else "SimpleFill"
    for number, (label, expression, colour) in enumerate(rules):
        SubElement(rule_list, "rule", key=f"rule{number}", label=label, filter=expression, symbol=str(number))
        symbol = SubElement(symbols, "symbol", type=symbol_type, name=str(number), alpha="1")
        layer = SubElement(symbol, "layer", {"class": layer_class, "enabled": "1"})
        options = SubElement(layer, "Option", type="Map")
        if hollow_mm:
            properties = {"color": "0,0,0,0", "outline_color": colour, "outline_width": str(hollow_mm)}
        else:
            properties = {"color": colour, "outline_color": outline, "outline_width": str(outline_mm)}
        if points:
            properties["size"] = "4"
        for name, value in properties.items():
            SubElement(options, "Option", type="QString", name=name, value=value)
    return tostring(root, encoding="unicode")


def with_aliases(style: str, fields: Iterable[str], own: Mapping[str, str]) -> str:
    """Return the style with an alias in plain words for each of our fields, and for those in `own`."""
    root = fromstring(style)
    root.set("styleCategories", "Symbology|Labeling|Fields|Forms|Temporal")
    aliases = SubElement(root, "aliases")
    for index, field in enumerate(fields):
        SubElement(
            aliases, "alias", field=field, index=str(index), name=own.get(field) or ALIASES.get(field, "")
        )
    return tostring(root, encoding="unicode")


def with_rounding(style: str, fields: Mapping[str, str]) -> str:
    """Return the style with our measures rounded in QGIS's tables and forms. What is stored isn't."""
    root = fromstring(style)
    widgets = root.find("fieldConfiguration")
    if widgets is None:
        widgets = SubElement(root, "fieldConfiguration")
    for field, kind in fields.items():
        if kind == "float" and field in ALIASES and field not in ("lon", "lat"):
            decimals = next((count for unit, count in _DECIMALS.items() if field.endswith(unit)), 3)
            widget = SubElement(SubElement(widgets, "field", name=field), "editWidget", type="Range")
            options = SubElement(SubElement(widget, "config"), "Option", type="Map")
            SubElement(options, "Option", type="bool", name="AllowNull", value="true")
            SubElement(options, "Option", type="int", name="Precision", value=str(decimals))
    return tostring(root, encoding="unicode")


def _as_outlines_close_up(style: str) -> str:
    """Return the style with each fill turned into an outline of its colour, once spots could be seen."""
    root = fromstring(style)
    for layer in root.iterfind(".//layer[@class='SimpleFill']"):
        colour = layer.find("Option/Option[@name='color']").get("value").rpartition(",")[0]
        options = SubElement(SubElement(layer, "data_defined_properties"), "Option", type="Map")
        SubElement(options, "Option", type="QString", name="type", value="collection")
        properties = SubElement(options, "Option", type="Map", name="properties")
        for name, close_up in (
            ("fillStyle", "'no'"),
            ("outlineColor", f"'{colour},255'"),
            ("outlineWidth", "0.35"),
        ):
            option = SubElement(properties, "Option", type="Map", name=name)
            SubElement(option, "Option", type="bool", name="active", value="true")
            SubElement(option, "Option", type="int", name="type", value="3")
            expression = f"if(@map_scale > 0 AND @map_scale < {_CLOSE_UP_SCALE}, {close_up}, NULL)"
            SubElement(option, "Option", type="QString", name="expression", value=expression)
    return tostring(root, encoding="unicode")


def _class_style() -> str:
    """Return the style of a class map, which names its four classes."""
    root = Element("qgis", version="3.28.0")
    renderer = SubElement(
        SubElement(root, "pipe"), "rasterrenderer", type="paletted", band="1", opacity="1", alphaBand="-1"
    )
    palette = SubElement(renderer, "colorPalette")
    for code, colour in CLASS_COLOURS.items():
        hexadecimal = f"#{bytes(colour).hex()}"
        SubElement(
            palette,
            "paletteEntry",
            value=str(code.value),
            color=hexadecimal,
            alpha="255",
            label=code.name.title(),
        )
    return tostring(root, encoding="unicode")


def with_choices(style: str, choices: Mapping[str, Sequence[str]], *, preset: bool = True) -> str:
    """Return the style with a drop-down list for each of these fields.

    With `preset`, a newly drawn feature gets the first choice of each.
    """
    root = fromstring(style)
    widgets = SubElement(root, "fieldConfiguration")
    defaults = SubElement(root, "defaults")
    for field, values in choices.items():
        widget = SubElement(SubElement(widgets, "field", name=field), "editWidget", type="ValueMap")
        options = SubElement(SubElement(widget, "config"), "Option", type="Map")
        entries = SubElement(options, "Option", type="List", name="map")
        for value in values:
            entry = SubElement(entries, "Option", type="Map")
            SubElement(entry, "Option", type="QString", name=value, value=value)
        if preset:
            SubElement(defaults, "default", field=field, expression=f"'{values[0]}'", applyOnUpdate="0")
    return tostring(root, encoding="unicode")


def with_read_only(style: str, fields: Iterable[str]) -> str:
    """Return the style with these fields closed to typing in QGIS's forms and tables."""
    root = fromstring(style)
    editable = SubElement(root, "editable")
    for field in fields:
        SubElement(editable, "field", name=field, editable="0")
    return tostring(root, encoding="unicode")


def with_labels(style: str, expression: str, *, centred: bool = False, always: bool = True) -> str:
    """Return the style with each feature labelled by an expression, in bold on a white halo.

    A label stands beside the middle of its feature, or if `centred` on it.
    Unless it shows `always`, it gives way to others.
    """
    root = fromstring(style)
    root.set("labelsEnabled", "1")
    settings = SubElement(SubElement(root, "labeling", type="simple"), "settings")
    text = SubElement(
        settings,
        "text-style",
        fieldName=expression,
        isExpression="1",
        fontSize="9",
        fontWeight="75",
        textColor="0,0,0,255",
    )
    SubElement(text, "text-buffer", bufferDraw="1", bufferSize="1", bufferColor="255,255,255,255")
    SubElement(settings, "placement", placement="1" if centred else "0", quadOffset="4", dist="1")
    SubElement(settings, "rendering", drawLabels="1", displayAll=str(int(always)))
    return tostring(root, encoding="unicode")


def with_ids(style: str, field: str) -> str:
    """Return the style with each plot named by this field, wherever the name has room."""
    quoted = field.replace('"', '""')
    return with_labels(style, f'"{quoted}"', centred=True, always=False)


def with_tally_form(style: str, counts: Iterable[str], total: str, day: str) -> str:
    """Return the style with a form for counting leaves, as QGIS and QField show it.

    Each of the `counts` is a whole number, and they must not add up to more than `total`. `day` is filled in
    when a count is first saved.
    """
    root = fromstring(style)
    widgets = SubElement(root, "fieldConfiguration")
    constraints = SubElement(root, "constraints")
    expressions = SubElement(root, "constraintExpressions")
    counts = list(counts)
    within_total = " + ".join(f'coalesce("{field}", 0)' for field in counts) + f' <= "{total}"'
    for field in (*counts, total):
        widget = SubElement(SubElement(widgets, "field", name=field), "editWidget", type="Range")
        options = SubElement(SubElement(widget, "config"), "Option", type="Map")
        SubElement(options, "Option", type="bool", name="AllowNull", value="true")
        for name, value in (("Min", 0), ("Max", 999), ("Step", 1)):
            SubElement(options, "Option", type="int", name=name, value=str(value))
        SubElement(constraints, "constraint", field=field, constraints="4", exp_strength="1")
        SubElement(expressions, "constraint", field=field, exp=within_total, desc="Count each leaf once.")
    today = f'coalesce("{day}", if("{counts[0]}" IS NULL, NULL, to_date(now())))'
    SubElement(SubElement(root, "defaults"), "default", field=day, expression=today, applyOnUpdate="1")
    return tostring(root, encoding="unicode")


CLASS_STYLE = _class_style()
SEVERITY_STYLE = _as_outlines_close_up(
    rule_style(
        [
            ("No lesion found", '"ds_cover_pct" = 0', "145,191,219,170"),
            ("Severity up to 1 %", '"ds_cover_pct" > 0 AND "ds_cover_pct" <= 1', "255,237,160,220"),
            ("Severity 1 to 5 %", '"ds_cover_pct" > 1 AND "ds_cover_pct" <= 5', "254,178,76,220"),
            ("Severity 5 to 25 %", '"ds_cover_pct" > 5 AND "ds_cover_pct" <= 25', "240,59,32,220"),
            ("Severity over 25 %", '"ds_cover_pct" > 25', "110,0,60,220"),
            ("Unknown", '"ds_cover_pct" IS NULL', "160,160,160,170"),
        ]
    )
)


def graduated_style(
    field: str,
    limits: Sequence[float],
    ramp: Sequence[str] = _REDS,
    *,
    points: bool = False,
    heeds_flags: bool = False,
) -> str:
    """Return a graduated style for a percentage, pale to dark, in one class more than there are `limits`.

    If it `heeds_flags`, a flagged feature is grey, so that a poor picture doesn't pass for a healthy crop.
    """
    measure = ALIASES.get(field, field).removesuffix(" (%)")
    labels = [
        f"{measure} under {limits[0]:g} %",
        *(f"{measure} {a:g} to {b:g} %" for a, b in pairwise(limits)),
        f"{measure} {limits[-1]:g} % or more",
    ]
    bands = zip(labels, pairwise([0, *limits, 101]), ramp, strict=False)
    rules = [(label, f'"{field}" >= {a} AND "{field}" < {b}', colour) for label, (a, b), colour in bands]
    unknown = ("Unknown", f'"{field}" IS NULL', _GREY)
    if heeds_flags:
        rules = [(label, f'{rule} AND "flags" IS NULL', colour) for label, rule, colour in rules]
        unknown = ("Unknown, or flagged", f'{unknown[1]} OR "flags" IS NOT NULL', _GREY)
    return rule_style([*rules, unknown], points=points)


def residual_style() -> str:
    """Return a style that shows how many standard errors a plot lies under or over what a model expects."""
    field = '"standardised_residual"'
    return rule_style([
        ("Far lower than expected", f"{field} < -3", "33,102,172,220"),
        ("Lower than expected", f"{field} >= -3 AND {field} < -1", "146,197,222,220"),
        ("As expected", f"{field} >= -1 AND {field} <= 1", "247,247,247,220"),
        ("Higher than expected", f"{field} > 1 AND {field} <= 3", "244,165,130,220"),
        ("Far higher than expected", f"{field} > 3", "178,24,43,220"),
        ("No residual", f"{field} IS NULL", "160,160,160,200"),
    ])  # fmt: skip


def date_style(field: str, days: Sequence[datetime.date], *, points: bool) -> str:
    """Return a style that colours equal spans of days from pale to dark.

    In QGIS's temporal controller, a feature shows from its day on.
    """
    rules: list[Rule] = []
    if days:
        span = (max(days) - min(days)).days + 1
        day = datetime.timedelta(1)
        step = ceil(span / len(_VIRIDIS))
        starts = [min(days) + offset * day for offset in range(0, span, step)]
        for number, first in enumerate(starts):
            last = min(first + (step - 1) * day, max(days))
            label = f"{first}" if first == last else f"{first} to {last}"
            expression = f"{field} >= to_date('{first}') AND {field} <= to_date('{last}')"
            colour = _VIRIDIS[round(number * (len(_VIRIDIS) - 1) / max(len(starts) - 1, 1))]
            rules.append((label, expression, colour))
    rules.append(("No date", f'"{field}" IS NULL', "160,160,160,200"))
    root = fromstring(rule_style(rules, points=points))
    # Given the bare date field, QGIS shows a feature in the frame that ends as its day begins.
    SubElement(root, "temporal", enabled="1", mode="4", startExpression=f'to_datetime("{field}")')
    return tostring(root, encoding="unicode")


OUTLINE_STYLE = rule_style([("Plot", "TRUE", "0,0,0,0")], outline="255,127,0,255")
