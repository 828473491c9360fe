"""A leaf is read again from its mosaic or photo, in the pixels that the pixel model saw."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from phenoscout.errors import GeoreferenceError, PictureError, RasterError
from phenoscout.ground import Frame
from phenoscout.leaves.photo_view import photo_rasters, photo_white
from phenoscout.models.card import Card
from phenoscout.plots.leaf_file import LeafFile
from phenoscout.raster.file import bounded_cache
from phenoscout.raster.flight import Flight
from phenoscout.raster.grid import Box
from phenoscout.raster.mosaic import Patch
from phenoscout.raster.outlines import rasterise_mask
from phenoscout.raster.view import View
from phenoscout.vector.reading import read_rows
from phenoscout.vector.records import find_described
from phenoscout.vector.schema import Row

_MARGIN_PX = 48
"""This much is read around a leaf, and the pixel network hardly feels what lies further out."""
_MULTIPLE_PX = 16
_SHOWN_PX = 720
_SHOWN_MARGIN = 0.15
_DIMMED = 0.6
_EXPOSURE = 1.15
_QUALITY = 90


@dataclass(frozen=True)
class LeafPicture:
    """This is the `patch` around a leaf, with the leaf's `mask`, in pixels of `pixel_mm`."""

    patch: Patch
    mask: NDArray[np.bool_]
    pixel_mm: float

    def as_jpeg(self) -> bytes:
        """Return the leaf enlarged, with all around it dimmed. Nothing is drawn on the leaf itself."""
        rows, columns = np.nonzero(self.mask)
        own = Box(rows.min(), columns.min(), rows.max() + 1, columns.max() + 1)
        box = own.padded(round(_SHOWN_MARGIN * max(own.shape)) + 4).clipped(Box(0, 0, *self.mask.shape))
        at = np.s_[box.top : box.bottom, box.left : box.right]
        scale = _SHOWN_PX / max(box.shape)
        picture = np.ascontiguousarray(self.patch.pixels[2::-1].transpose(1, 2, 0)[at])
        picture = np.asarray(
            cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC), np.float32
        )
        mask = cv2.resize(
            self.mask[at].astype(np.float32), picture.shape[1::-1], interpolation=cv2.INTER_LINEAR
        )
        inside = (cv2.GaussianBlur(mask, (0, 0), scale) > 0.3).view(np.uint8)
        shown = (
            (255 * _EXPOSURE * picture * np.where(inside, 1, _DIMMED)[..., None])
            .clip(0, 255)
            .astype(np.uint8)
        )
        cv2.drawContours(
            shown,
            cv2.findContours(inside, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0],
            -1,
            (255, 255, 255),
            1,
            cv2.LINE_AA,
        )
        options = [
            cv2.IMWRITE_JPEG_QUALITY,
            _QUALITY,
            cv2.IMWRITE_JPEG_SAMPLING_FACTOR,
            cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444,
        ]
        return cv2.imencode(".jpg", shown, options)[1].tobytes()


class LeafPictures:
    """This reads the leaves of a file as the model with this `card` sees them, until `stack` closes.

    `source` is the mosaic or the folder of photos, if that is no longer where the file says.
    """

    def __init__(self, file: LeafFile, card: Card, source: Sequence[Path], stack: ExitStack) -> None:
        self._file = file
        self._card = card
        self._view: View | None = None
        if file.photos:
            self._folder = source[0] if source else find_described(file.record["inputs"]["folder"], file.path)
            self._photos = {row["photo_id"]: (point, row) for point, row in read_rows(file.path, "photos")}
            return
        stack.enter_context(bounded_cache())
        picture = file.picture or {"ortho": [], "bands": None, "encoding": None}
        paths = list(source) or [find_described(described, file.path) for described in picture["ortho"]]
        gone: list[object] = [path for path in paths if not path.is_file()] if paths else ["their mosaic"]
        if gone:
            raise RasterError(
                f"The leaves of {file.path} are shown from {gone[0]}, which isn't there. Give it as "
                "`pictures`."
            )
        roles = picture["bands"]
        has_place = not file.crs.is_engineering
        flight = Flight(
            ortho=paths,
            bands=roles and (roles[0] if len(roles) == 1 else [own[0] for own in roles]),
            encoding=picture["encoding"],
            crs=picture.get("crs") if has_place else None,
            pixel_size_mm=None if has_place else file.surveyed.first("pixel_mm"),
        )
        rasters = flight.open(stack, file.record["settings"]["lesion_resolution_mm"] if file.record else None)
        rasters.mosaic.require(card.bands)
        self._view = View(rasters.mosaic, rasters.grid, card.bands, card.composite)

    def of(self, leaf: Row) -> LeafPicture:
        """Return the picture of one of the file's leaves."""
        shape, fields = leaf
        view, shape = (self._view, shape) if self._view else self._in_photo(shape, fields)
        grid = view.grid
        box = grid.box_around(shape.bounds).padded(_MARGIN_PX, _MULTIPLE_PX)
        patch = view.patch(box)
        mask = rasterise_mask(shape, box.shape, grid.transform_of(box)) & patch.valid
        if not mask.any():
            raise GeoreferenceError(
                f"{view.mosaic.name} doesn't show the leaves of {self._file.path}. Give their own `pictures`."
            )
        return LeafPicture(patch, mask, 1000 * grid.pixel_sides_m()[0])

    def _in_photo(self, shape: shapely.Geometry, fields: Mapping[str, Any]) -> tuple[View, shapely.Geometry]:
        """Return the view of a leaf's photo, and the leaf's shape in it."""
        point, photo = self._photos[fields["photo_id"]]
        path = self._folder / photo["picture"]
        if not path.is_file():
            raise PictureError(
                f"The leaves of {self._file.path} are shown from {path}, which isn't there. Give its folder "
                "as `pictures`."
            )
        rasters, pixels = photo_rasters(path, photo["pixel_mm"], self._card)
        view = View(
            rasters.mosaic,
            rasters.grid,
            self._card.bands,
            self._card.composite,
            photo_white(pixels, self._card),
        )
        return view, Frame(self._file.crs, point, photo["yaw_deg"] or 0).to_metres(shape)


def leaves_by_id(file: LeafFile, leaf_ids: Sequence[int]) -> list[Row]:
    """Return these leaves of a file, in this order."""
    ids = ",".join(map(str, map(int, leaf_ids)))
    rows = {
        fields["leaf_id"]: (shape, fields)
        for shape, fields in read_rows(file.path, "leaves", where=f"leaf_id IN ({ids})")
    }
    return [rows[leaf_id] for leaf_id in leaf_ids]
