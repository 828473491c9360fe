"""Drafts labels on a few tiles of a mosaic, for a person to correct."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

import numpy as np
import shapely
from numpy.typing import NDArray

from phenoscout.api.public import public
from phenoscout.api.types import LayerInput
from phenoscout.classes import NOT_SURVEYED, PixelClass
from phenoscout.errors import (
    GeoreferenceError,
    LabelWarning,
    SettingError,
    listed,
    require_choice,
    require_range,
    warn,
)
from phenoscout.ground import polygons_of
from phenoscout.labels.areas import DAMAGED, DAMAGED_PCT, LEAF, MODEL_LABELLED
from phenoscout.labels.choosing import varied_tiles
from phenoscout.labels.layers import AREAS, CLICKS, LEAVES, PIXELS
from phenoscout.labels.proposing import ModelProposer, Proposal, SamProposer, class_samples
from phenoscout.leaves.classification import ClassMapper
from phenoscout.leaves.settings import LeafSettings, check_pixel_model, check_pixel_size
from phenoscout.models.loading import card_of, load_detector, load_pixel_classifier
from phenoscout.models.pixel_model import for_pixel_size
from phenoscout.models.protocols import LeafDetector, PixelClassifier
from phenoscout.models.sam import require_sam
from phenoscout.outputs import StrPath, as_paths, require_suffix, staged
from phenoscout.progress import Progress, ProgressCallback, ignore_progress
from phenoscout.raster.bands import VISIBLE, composite_bands
from phenoscout.raster.dsm import HeightUnit
from phenoscout.raster.file import bounded_cache
from phenoscout.raster.flight import Flight
from phenoscout.raster.grid import Box, Grid
from phenoscout.raster.mosaic import Encoding
from phenoscout.raster.outlines import outlines, rasterise_mask
from phenoscout.raster.view import View
from phenoscout.vector.boundaries import read_area
from phenoscout.vector.geopackage import GeoPackage
from phenoscout.vector.layers import Source, read_features
from phenoscout.vector.records import describe_file
from phenoscout.vector.schema import Row

Drafter = Literal["model", "sam"]
DEFAULT_TILES = 6
DEFAULT_TILE_PX = 256
_MARGIN_PX = 48
"""A tile is read with this margin, so that a leaf on its edge is outlined whole."""
_MAX_CLICKS = 2000
_SMOOTHING_PX = 0.8
"""Outlines are simplified by this much: one that follows every pixel has too many corners to edit."""


@dataclass(frozen=True)
class DraftSummary:
    """This counts what `draft_labels` proposed. `outlined` is how many of the `clicks` gave a leaf."""

    output: Path
    drafted_by: str
    tiles: int
    leaves: int
    pixel_samples: int
    clicks: int
    outlined: int


@public
def draft_labels(
    ortho: StrPath | Sequence[StrPath],
    output: StrPath,
    *,
    tiles: int | None = None,
    area: LayerInput | None = None,
    points: LayerInput | None = None,
    method: Drafter = "model",
    bands: str | Sequence[str] | None = None,
    tile_px: int = DEFAULT_TILE_PX,
    resolution_mm: float | None = None,
    confidence: float = LeafSettings.confidence,
    leaf_model: StrPath | LeafDetector | None = None,
    pixel_model: StrPath | PixelClassifier | None = None,
    dsm: StrPath | None = None,
    composite: str | None = None,
    seed: int = 0,
    crs: str | None = None,
    pixel_size_mm: float | None = None,
    encoding: Encoding | None = None,
    dsm_unit: HeightUnit | None = None,
    area_layer: str | None = None,
    area_crs: str | None = None,
    points_layer: str | None = None,
    points_crs: str | None = None,
    overwrite: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> DraftSummary:
    """Propose labels on a few varied tiles, for you to correct.

    It writes the layers `areas`, `leaves`, `pixels` and `clicks`. Every feature is marked model-labelled.

    Args:
        ortho: The orthomosaic, or one file for each band.
        output: The GeoPackage to write.
        tiles: How many tiles to draft. The default is 6, or none with `points`.
        area: Choose the tiles inside these polygons.
        points: Outline the leaf at each of these points.
        method: The leaf model proposes the outlines, or SAM 2.1, which is an extra.
        bands: The bands in order, such as blue,green,red,rededge,nir; or a preset: metashape, micasense, odm,
            sequoia or rgb.
        tile_px: The side of a tile.
        resolution_mm: The pixel size to work in. The default is the model's.
        confidence: The least confidence of a leaf.
        leaf_model: A leaf model to use instead of the starter.
        pixel_model: A pixel model to use instead of the starter.
        dsm: A surface model, for a pixel model that reads heights.
        composite: Three bands for the model to see as red, green and blue.
        seed: Another seed gives other tiles.
        crs: The mosaic's true CRS, such as EPSG:32632.
        pixel_size_mm: The side of a pixel, for a picture that has no place on the map.
        encoding: The values are linear for reflectance, and gamma for a photo. RGB is taken for gamma.
        dsm_unit: The unit of the heights.
        area_layer: Which layer of `area` to read, if the file has several.
        area_crs: The true CRS of `area`.
        points_layer: Which layer of `points` to read, if the file has several.
        points_crs: The true CRS of `points`.
        overwrite: Replace existing outputs, once the new ones are whole.
        progress: A function that is called with each `Progress`. Raise from it to cancel.

    Raises:
        PhenoscoutError: An input or option doesn't suit. Earlier outputs are left as they were.

    Examples:
        >>> draft = phenoscout.draft_labels("ortho.tif", "labels.gpkg", tiles=4)
        >>> draft.tiles, draft.leaves > 50
        (4, True)
    """
    paths = as_paths(ortho)
    output = Path(output)
    require_suffix(output, ".gpkg")
    require_choice("`method`", method, get_args(Drafter))
    if tiles is None:
        tiles = 0 if points else DEFAULT_TILES
    require_range("`tiles`", tiles, 0 if points else 1, 100)
    require_range("`tile_px`", tile_px, 64, 1024)
    require_range("`seed`", seed, 0, 2**31)
    if method == "sam":
        require_sam()
    cards = [card_of(leaf_model, "leaves"), card_of(pixel_model, "pixels")]
    if composite:
        cards = [c.reading(composite_bands(composite)) if c.bands == VISIBLE else c for c in cards]
    leaf_card, pixel_card = cards
    if resolution_mm is None:
        resolution_mm = leaf_card.resolution_mm
    LeafSettings(resolution_mm, confidence)
    check_pixel_model(pixel_card, resolution_mm, has_dsm=bool(dsm))
    flight = Flight(
        ortho=ortho,
        dsm=dsm,
        bands=bands,
        crs=crs,
        pixel_size_mm=pixel_size_mm,
        encoding=encoding,
        dsm_unit=dsm_unit,
    )
    inputs = [*flight.inputs, *as_paths(area), *as_paths(points)]
    with (
        bounded_cache(),
        staged([output], inputs=inputs, overwrite=overwrite) as drafts,
        ExitStack() as stack,
    ):
        rasters = flight.open(stack, resolution_mm)
        mosaic = rasters.mosaic
        grid = rasters.grid
        files = mosaic.files
        mosaic.require(leaf_card.bands + pixel_card.bands, "Name three that it has with `composite`.")
        check_pixel_size(files, resolution_mm)
        leaf_view = View(mosaic, grid, leaf_card.bands, leaf_card.composite)
        pixel_view = View(mosaic, grid, pixel_card.bands, pixel_card.composite)
        ground = files[0].grid.footprint(files[0].grid.box)
        clicks = (
            _read_clicks(Source(Path(points), "points", points_layer, points_crs), grid) if points else []
        )
        if area:
            source = Source(Path(area), "area", area_layer, area_crs)
            ground = polygons_of(ground & read_area(source, grid.crs, "the mosaic"))
            if not ground.area:
                raise source.misplaced("the mosaic")
        boxes = varied_tiles(leaf_view, ground, tiles, tile_px, seed, progress) if tiles else []
        if tiles and not boxes:
            raise GeoreferenceError(
                f"{area or paths[0]} lies wholly in the void. Check that it is of this field."
            )
        proposer = (
            SamProposer(leaf_view)
            if method == "sam"
            else ModelProposer(load_detector(leaf_model), leaf_view, resolution_mm)
        )
        classifier = for_pixel_size(load_pixel_classifier(pixel_model), resolution_mm)
        draft = _Draft(proposer, ClassMapper(classifier, pixel_view, rasters.dsm))
        outlined = draft.add_clicks(clicks, progress)
        for done, box in enumerate(boxes):
            progress(Progress("Drafting tiles", done, len(boxes)))
            draft.add_tile(box, ground, confidence, np.random.default_rng([seed, done]))
        package = GeoPackage(drafts[output], grid.crs, [LEAVES, AREAS, PIXELS, CLICKS])
        for layer, rows in ((LEAVES, draft.leaves), (AREAS, draft.areas), (PIXELS, draft.samples)):
            package.append(layer, ((shape, {**fields, "status": MODEL_LABELLED}) for shape, fields in rows))
        used = Path(leaf_model).absolute() if isinstance(leaf_model, str | os.PathLike) else None
        package.record("draft", {
            "inputs": {"ortho": [describe_file(path) for path in paths]},
            "reading": {"bands": bands, "crs": crs, "pixel_size_mm": pixel_size_mm, "encoding": encoding},
            "settings": {"resolution_mm": resolution_mm, "composite": composite, "leaf_model": used},
        })  # fmt: skip
    if len(boxes) < tiles:
        warn(
            f"There is room for only {len(boxes)} of the {tiles} tiles. A smaller `tile_px` gives more.",
            LabelWarning,
        )
    return DraftSummary(
        output=output,
        drafted_by=proposer.name,
        tiles=len(boxes),
        leaves=len(draft.leaves),
        pixel_samples=len(draft.samples),
        clicks=len(clicks),
        outlined=outlined,
    )


class _Draft:
    """A draft gathers the rows of the layers as clicks and tiles are added."""

    def __init__(self, proposer: ModelProposer | SamProposer, mapper: ClassMapper) -> None:
        self._proposer = proposer
        self._mapper = mapper
        self.leaves: list[Row] = []
        self.areas: list[Row] = []
        self.samples: list[Row] = []

    def add_clicks(self, clicks: Sequence[tuple[int, shapely.Point]], progress: ProgressCallback) -> int:
        """Add the leaf at each click, warn of those that gave none, and return how many gave one."""
        missed = []
        found = self._proposer.at([point for _, point in clicks])
        for done, (number, _) in enumerate(clicks):
            progress(Progress("Outlining clicks", done, len(clicks)))
            if leaf := next(found):
                box = self._mapper.view.grid.box_around(leaf[0].bounds)
                self._add_leaves([leaf], box, self._mapper.classify(box).classes)
            else:
                missed.append(number)
        if missed:
            other = "" if isinstance(self._proposer, SamProposer) else ", or try `method='sam'`"
            warn(f"No leaf was found at the points {listed(missed)}. Draw those{other}.", LabelWarning)
        return len(clicks) - len(missed)

    def add_tile(
        self, box: Box, ground: shapely.Geometry, confidence: float, rng: np.random.Generator
    ) -> None:
        """Add a tile's area, its leaves, and samples of its pixel classes."""
        grid = self._mapper.view.grid
        wider = box.padded(_MARGIN_PX)
        outline = polygons_of(grid.footprint(box) & ground)
        classes = self._mapper.classify(wider).classes
        transform = grid.transform_of(wider)
        inside = rasterise_mask(outline, wider.shape, transform)
        is_tissue = np.isin(classes, (PixelClass.HEALTHY, PixelClass.DISEASED))
        tissue = outlines(is_tissue.astype(np.int32), transform).get(1, shapely.Polygon())
        found = self._proposer.in_box(wider, tissue, confidence)
        self._add_leaves([leaf for leaf in found if (leaf[0] & outline).area], wider, classes)
        self.areas.append((outline, {"light": None, "stage": None}))
        self.samples += [
            (shape, {"class": code.name.lower(), "drafted_by": self._mapper.classifier.card.name})
            for shape, code in class_samples(np.where(inside, classes, NOT_SURVEYED), grid, wider, rng)
        ]

    def _add_leaves(self, found: Sequence[Proposal], box: Box, classes: NDArray[np.uint8]) -> None:
        """Add each leaf as damaged or not, unless earlier clicks or tiles cover over half of it."""
        grid = self._mapper.view.grid
        earlier = shapely.STRtree([shape for shape, _ in self.leaves])
        for shape, confidence in found:
            neighbours = shapely.union_all(earlier.geometries[earlier.query(shape)])
            if (shape & neighbours).area > shape.area / 2:
                continue
            counts = np.bincount(
                classes[rasterise_mask(shape, box.shape, grid.transform_of(box))], minlength=4
            )
            diseased = counts[PixelClass.DISEASED]
            healthy = counts[PixelClass.HEALTHY]
            kind = DAMAGED if 100 * diseased > DAMAGED_PCT * (diseased + healthy) else LEAF
            outline = polygons_of(shape.simplify(_SMOOTHING_PX * abs(grid.transform.a)))
            fields = {"class": kind, "drafted_by": self._proposer.name, "confidence": round(confidence, 3)}
            self.leaves.append((outline, fields))


def _read_clicks(source: Source, grid: Grid) -> list[tuple[int, shapely.Point]]:
    """Read the points in the grid's CRS, each with the id of its feature."""
    features = read_features(source, "point").whole().to_crs(grid.crs, "the mosaic")
    points, rows = shapely.get_parts(features.shapes, return_index=True)
    if len(points) > _MAX_CLICKS:
        raise SettingError(f"{source.path} has over {_MAX_CLICKS:,} points. Give a part of them.")
    if (shapely.get_dimensions(points) > 0).any():
        raise SettingError(f"{source.path} has lines or polygons among its points. Keep only the points.")
    if not shapely.intersects(grid.footprint(grid.box), points).any():
        raise source.misplaced("the mosaic")
    return [(features.feature_ids[row], point) for row, point in zip(rows.tolist(), points, strict=True)]
