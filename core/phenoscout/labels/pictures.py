"""Labels that were drawn on a picture's own pixels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import shapely
import shapely.affinity
from affine import Affine

from phenoscout.errors import LabelError
from phenoscout.ground import polygons_of
from phenoscout.labels.areas import Area, Imagery, Label, within

_QUARTER_TURNS = {"6": Affine(0, 1, 0, -1, 0, 0), "8": Affine(0, -1, 0, 1, 0, 0)}
"""For these EXIF orientations, from the upright picture towards the stored one."""


def picture_area(
    imagery: Imagery,
    size: tuple[int, int],
    labels: Sequence[Label],
    unlabelled: Sequence[shapely.Geometry],
    attributes: Mapping[str, object],
) -> Area:
    """Shapes are in pixels of a picture whose width and height were `size`, or zeros if that is unknown."""
    (path,) = imagery.paths
    with imagery.opened() as mosaic:
        grid, turned = mosaic.files[0].grid, mosaic.files[0].dataset.tags().get("EXIF_Orientation", "1")
    stored, to_map = grid.box.shape[::-1], grid.transform
    if turned in _QUARTER_TURNS and size == stored[::-1] != stored:
        corner = (0, stored[1]) if turned == "6" else (stored[0], 0)
        to_map = to_map @ Affine.translation(*corner) @ _QUARTER_TURNS[turned]
    elif size not in (stored, (0, 0)):
        raise LabelError(
            f"{path} is not {size[0]} by {size[1]} pixels, as its labels are. Use the picture that "
            "was labelled."
        )
    elif turned not in ("0", "1") and not (turned in _QUARTER_TURNS and size == stored != stored[::-1]):
        raise LabelError(
            f"{path} has an EXIF rotation, and its labels may or may not follow it. "
            "Save it without one, the way up that it was labelled."
        )

    def placed(shape: shapely.Geometry) -> shapely.Geometry:
        return shapely.affinity.affine_transform(shape, to_map.to_shapely())

    footprint = grid.footprint(grid.box)
    on_map = [replace(label, shape=placed(label.shape)) for label in labels]
    if len(within(on_map, footprint)) < len(labels):
        raise LabelError(f"A label lies outside {path}, or has no area. Delete it, and export again.")
    outline = polygons_of(footprint - shapely.union_all([placed(shape) for shape in unlabelled]))
    parts = {f"name_{number}": part for number, part in enumerate(path.stem.split("_"), 1)}
    # Roboflow names the altered copies of a picture NAME.rf.HASH.
    group = str(Path(path.parent, path.stem.partition(".rf.")[0]))
    return Area(path.name, group, imagery, grid, outline, on_map, parts | dict(attributes))
