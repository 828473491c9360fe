"""Defines the layers of a labels GeoPackage, with their styles."""

from phenoscout.classes import CLASS_COLOURS
from phenoscout.labels.areas import ACCEPTED, DAMAGED, LEAF, MODEL_LABELLED
from phenoscout.labels.options import KINDS
from phenoscout.vector.schema import Layer
from phenoscout.vector.styles import Rule, rule_style, with_choices

_STATUS = {"status": (ACCEPTED, MODEL_LABELLED)}
_DRAFT = f"\"status\" = '{MODEL_LABELLED}'"
_DONE = f"\"status\" IS NOT '{MODEL_LABELLED}'"
_YELLOW = "255,230,0,255"
_CYAN = "0,229,255,255"
_CLASSES: list[Rule] = [
    (f"{kind.capitalize()}{note}", f"\"class\" = '{kind}' AND {status}", f"{red},{green},{blue},{alpha}")
    for kind, (red, green, blue) in zip(KINDS["pixels"], CLASS_COLOURS.values(), strict=True)
    for note, status, alpha in (("", _DONE, 210), (f", {MODEL_LABELLED}", _DRAFT, 70))
]

AREAS = Layer(
    "areas",
    "MultiPolygon",
    {"status": "str", "light": "str", "stage": "str"},
    with_choices(
        rule_style([("To do", _DRAFT, _YELLOW), ("Every leaf is outlined", _DONE, _CYAN)], hollow_mm=0.8),
        _STATUS,
    ),
    "Accept an area once every leaf in it is outlined.",
)
LEAVES = Layer(
    "leaves",
    "MultiPolygon",
    {"class": "str", "status": "str", "drafted_by": "str", "confidence": "float"},
    with_choices(
        rule_style(
            [
                ("Model-labelled", _DRAFT, _YELLOW),
                ("Accepted", f"{_DONE} AND \"class\" IS NOT '{DAMAGED}'", _CYAN),
                ("Accepted, over 40 % damaged", f"{_DONE} AND \"class\" = '{DAMAGED}'", "230,30,160,255"),
            ],
            hollow_mm=0.35,
        ),
        {"class": (LEAF, DAMAGED)} | _STATUS,
    ),
)
PIXELS = Layer(
    "pixels",
    "MultiPolygon",
    {"class": "str", "status": "str", "drafted_by": "str"},
    with_choices(rule_style(_CLASSES, outline="255,255,255,255"), {"class": KINDS["pixels"]} | _STATUS),
)
CLICKS = Layer("clicks", "Point", {}, rule_style([("Outline a leaf here", "TRUE", _YELLOW)], points=True))
