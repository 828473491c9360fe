"""These are the layers of a farm's GeoPackage. A row of the other layers names its field by `field_id`."""

from phenoscout.vector.schema import Layer
from phenoscout.vector.styles import graduated_style, rule_style, with_labels, with_read_only

ACTIONS = {
    "spray": ("Spray", (213, 94, 0)),
    "patches": ("Spray patches", (240, 160, 90)),
    "visit": ("Visit now", (204, 121, 167)),
    "count": ("Count leaves", (245, 220, 110)),
    "map": ("Fly the full grid", (86, 180, 233)),
    "wait": ("Wait", (120, 200, 165)),
}
"""Each thing to do has its words and its colour. The most urgent comes first."""
DUE = ("spray", "patches")

_OF_FIELD = {"field_id": "int", "name": "str"}
_VERDICT = {
    "date": "date",
    **dict.fromkeys(("di_pct", "di_low_pct", "di_high_pct", "threshold_pct"), "float"),
    "verdict": "str",
    "leaves_to_count": "int",
    "calibrated": "bool",
    "spray_ha": "float",
}
_FILES = {"map": "str", "photos": "str"}
LISTED = {
    "urgency": "int",
    "name": "str",
    "action": "str",
    **_VERDICT,
    "treatments": "int",
    "sprayed_on": "date",
    "next_visit": "date",
    "area_ha": "float",
    "notes": "str",
    **_FILES,
}
"""These fields make the week's list. Each run works them out anew, but for the name."""
_RULES = [
    (words, f"\"action\" = '{action}'", ",".join(map(str, (*colour, 170))))
    for action, (words, colour) in ACTIONS.items()
]
FIELDS = Layer(
    "fields",
    "MultiPolygon",
    {**LISTED, "cell_m": "float", "rate_l_ha": "float", "field_id": "int"},
    with_read_only(
        with_labels(rule_style(_RULES, outline_mm=0.4), '"urgency" || \'. \' || "name"', centred=True),
        [*(name for name in LISTED if name != "name"), "field_id"],
    ),
)
VISITS = Layer(
    "visits",
    "None",
    {
        **_OF_FIELD,
        **_VERDICT,
        "treatment": "int",
        "disease_ha": "float",
        "unknown_pct": "float",
        **_FILES,
        "evidence_key": "str",
        "ground_key": "str",
    },
)
PHOTOS = Layer(
    "photos",
    "Point",
    {**_OF_FIELD, "picture": "str", "date": "date", "di_pct": "float", "flags": "str"}
    | {"photos": "str", "photo_key": "str"},
    graduated_style("di_pct", (5, 15, 30, 45), points=True),
)
COUNTS = Layer(
    "counts",
    "Point",
    {**_OF_FIELD, "date": "date", "counted_pct": "float", "other_pct": "float", "counted_leaves": "int"},
    graduated_style("counted_pct", (5, 15, 30, 45), points=True),
)
SPRAYS = Layer(
    "sprays",
    "MultiPolygon",
    {**_OF_FIELD, "date": "date", "area_ha": "float", "map": "str"},
    rule_style([("Sprayed", "TRUE", "213,94,0,70")]),
)
EXCLUSIONS = Layer("exclusions", "Unknown", {"buffer_m": "float"})
TRAMLINES = Layer("tramlines", "Unknown", {"notes": "str"})
LAYERS = (FIELDS, VISITS, PHOTOS, COUNTS, SPRAYS, EXCLUSIONS, TRAMLINES)
