"""Places labels that were drawn on a picture's own pixels."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import shapely
import shapely.affinity
from affine import Affine

from phenoscout.errors import LabelError
from phenoscout.ground import polygons_of
from phenoscout.labels.areas import Area, Label, within
from phenoscout.raster.flight import Flight

_TURNS = {
    "2": Affine.scale(-1, 1),
    "3": Affine.scale(-1, -1),
    "4": Affine.scale(1, -1),
    "5": Affine(0, 1, 0, 1, 0, 0),
    "6": Affine(0, 1, 0, -1, 0, 0),
    "7": Affine(0, -1, 0, -1, 0, 0),
    "8": Affine(0, -1, 0, 1, 0, 0),
}
"""For each EXIF orientation, this turns the upright picture into the stored one, up to a shift."""


def picture_area(
    flight: Flight,
    size: tuple[int, int],
    labels: Sequence[Label],
    unlabelled: Sequence[shapely.Geometry],
    attributes: Mapping[str, object],
    *,
    is_upright: bool | None,
) -> Area:
    """Return the area of one picture, less its `unlabelled` shapes, with its labels placed on the map.

    Shapes are in the pixels of a picture whose width and height were `size`, or zeros if that is unknown.
    `is_upright` is True if they follow its EXIF rotation, False if `size` tells whether they do, and None if
    `size` may not tell.
    """
    (path,) = flight.paths
    with ExitStack() as stack:
        mosaic = flight.open(stack).mosaic
        grid = mosaic.files[0].grid
        orientation = mosaic.files[0].dataset.tags().get("EXIF_Orientation", "1")
    to_map = grid.transform @ _to_stored(path, orientation, size, grid.box.shape[::-1], is_upright)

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
    return Area(path.name, group, flight, grid, outline, labels=on_map, attributes=parts | dict(attributes))


def _to_stored(
    path: Path, orientation: str, size: tuple[int, int], stored: tuple[int, int], is_upright: bool | None
) -> Affine:
    """Return the transform from the pixels that were labelled to those of the file."""
    turn = _TURNS.get(orientation, Affine.identity())
    upright = stored[::-1] if turn.b else stored
    if size not in (stored, upright, (0, 0)):
        raise LabelError(
            f"{path} is not {size[0]} by {size[1]} pixels, as its labels are. Use the picture that "
            "was labelled."
        )
    if turn.is_identity or (is_upright is False and size == stored != upright):
        return Affine.identity()
    # Some programs show the picture upright, yet state the size that it is stored in.
    if size != upright or not (is_upright or upright != stored):
        raise LabelError(
            f"{path} has an EXIF rotation, and its labels may or may not follow it. "
            "Save it without one, the way up that it was labelled."
        )
    return Affine.translation(*(-min(corner, 0) for corner in turn @ upright)) @ turn
