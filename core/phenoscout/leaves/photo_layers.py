"""The output of the photo job has a point for each photo, beside the layers of a survey."""

from dataclasses import replace

from phenoscout.leaves.layers import LEAVES, SURVEYED
from phenoscout.leaves.quality import FAULTS
from phenoscout.vector.schema import Layer
from phenoscout.vector.styles import graduated_style

PHOTO_FAULTS = {
    "damaged": "the file is damaged, or the picture is black",
    "untagged": "the photo has no place",
    "no_height": "the camera's height is unknown",
    "no_lens": "the focal length is unknown",
    "oblique": "the camera didn't point down",
    "too_high": "the photo was taken from too high",
    "too_small": "the picture is a thumbnail",
    "no_colour": "the picture has one band, or is thermal",
    "twin": "another camera took a finer photo in the same shot",
    "other_day": "the photo is of another flight",
    "few_leaves": "too few leaves are in view",
    "small_leaves": "the leaves look too small, as from higher up",
    **FAULTS,
}
"""This gives the meaning of each flag that keeps a photo from counting."""

PHOTOS = Layer(
    "photos",
    "Point",
    {
        "photo_id": "int",
        "picture": "str",
        "time": "datetime",
        "height_m": "float",
        "pixel_mm": "float",
        "yaw_deg": "float",
        "area_m2": "float",
        "n_leaves": "int",
        "n_diseased": "int",
        "di_pct": "float",
        "di_low_pct": "float",
        "di_high_pct": "float",
        "site": "int",
        "flags": "str",
        "date": "date",
    },
    graduated_style("di_pct", (5, 15, 30, 45), points=True),
)
PHOTO_LEAVES = replace(LEAVES, fields={**LEAVES.fields, "photo_id": "int"})
PHOTO_SURVEYED = replace(SURVEYED, fields={**SURVEYED.fields, "photo_id": "int"})
OVERLAYS = Layer("overlays", "None", {"photo_id": "int", "jpeg": "bytes"})
