"""A leaves GeoPackage has the layers `leaves`, `surveyed` and `lesions`."""

from dataclasses import fields, replace

from phenoscout.leaves.quality import GOOD
from phenoscout.leaves.traits import Traits
from phenoscout.vector.schema import Layer
from phenoscout.vector.styles import SEVERITY_STYLE, rule_style

TRAITS = tuple(trait.name for trait in fields(Traits))

LEAVES = Layer(
    "leaves",
    "MultiPolygon",
    {
        "leaf_id": "int64",
        "confidence": "float",
        **{trait: "int" if trait == "lesions" else "float" for trait in TRAITS},
        "disease_chance": "float",
        "truncated": "bool",
        "date": "date",
    },
    SEVERITY_STYLE,
)

SURVEYED = Layer(
    "surveyed",
    "MultiPolygon",
    {
        "area_m2": "float",
        "pixel_mm": "float",
        "detail_mm": "float",
        "colour_detail_mm": "float",
        "quality": "str",
        "date": "date",
    },
    rule_style(
        [
            ("Surveyed", f"\"quality\" = '{GOOD}'", "70,130,220,35"),
            ("Can't show young spots", f"\"quality\" <> '{GOOD}'", "240,228,66,110"),
        ],
        outline="0,0,0,0",
    ),
)

LESIONS = Layer(
    "lesions",
    "MultiPolygon",
    {"leaf_id": "int64"},
    rule_style([("Lesion", "TRUE", "230,30,160,60")], outline="230,30,160,255", outline_mm=0.3),
)
"""This layer has one feature for all the lesions of a leaf."""

SCOUTED_FIELDS = {"quadrat": "int64", "weight": "float"}


def leaf_layers(*, scouted: bool) -> list[Layer]:
    """Return the layers `leaves`, `surveyed` and `lesions`.

    In a sample, each row of the first two also has its quadrat, and a weight that says how many rows it
    stands for.
    """
    extra = SCOUTED_FIELDS if scouted else {}
    return [*(replace(layer, fields={**layer.fields, **extra}) for layer in (LEAVES, SURVEYED)), LESIONS]
