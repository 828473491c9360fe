"""Shares a survey out among workers, and keeps what they finish in the journal."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from itertools import product
from pathlib import Path

import shapely

from phenoscout.errors import PhenoscoutError, WorkerError, listed
from phenoscout.leaves.flight import Flight
from phenoscout.leaves.journal import Journal
from phenoscout.leaves.scouting import Sampling, scout_cell
from phenoscout.leaves.settings import LeafSettings
from phenoscout.leaves.survey import Survey
from phenoscout.leaves.tiling import Tile
from phenoscout.models.loading import Engine, load_detector, load_pixel_classifier
from phenoscout.raster.file import bounded_cache
from phenoscout.workers import Kit, Workers

_TILES_AT_ONCE_ON_GPU = 4


@dataclass(frozen=True)
class Recipe:
    """From which a worker makes the same survey as this process's. A model of None is the starter."""

    flight: Flight
    models: Sequence[Path | None]
    engine: Engine
    settings: LeafSettings
    area: shapely.Geometry | None
    class_map: bool
    whites: Sequence[float]
    tiled_copies: Sequence[Path | None]
    identity: Mapping[str, object]

    def __call__(self, stack: ExitStack, threads: int) -> Survey:
        try:
            stack.enter_context(bounded_cache())
            rasters = self.flight.open(stack)
            for file, copy in zip(rasters.files, self.tiled_copies, strict=True):
                if copy:
                    file.read_from(copy)
            detector = load_detector(self.models[0], self.engine, threads)
            classifier = load_pixel_classifier(self.models[1], self.engine, threads)
        except PhenoscoutError as error:
            raise WorkerError(
                f"On a worker: {error} Workers must see the inputs and the output's folder at the same paths."
            ) from error
        extras = {"area": self.area, "class_map": self.class_map, "whites": self.whites}
        survey = Survey(rasters, detector, classifier, self.settings, **extras)  # type: ignore[arg-type]
        if other := [name for name, value in identity(survey).items() if value != self.identity[name]]:
            raise WorkerError(f"A worker differs from this machine in its {listed(other)}. Make them alike.")
        return survey


def identity(survey: Survey) -> dict[str, object]:
    """What must be the same on every worker."""
    return {
        "version of Phenoscout": version("phenoscout"),
        "models": [(model.fingerprint, asdict(model.card)) for model in survey.models],
        "engine": engines_of(survey),
        "file sizes": [file.path.stat().st_size for file in survey.rasters.files],
    }


def engines_of(survey: Survey) -> list[str | None]:
    """What the leaf and the pixel model really run in. Only networks say."""
    return [getattr(model, "engine", None) for model in survey.models]


def kit_for(survey: Survey, flight: Flight, models: Sequence[Path | None], engine: Engine) -> Kit[Survey]:
    """A cluster's workers have working folders of their own, so every path is absolute."""
    recipe = Recipe(
        replace(flight, ortho=[p.absolute() for p in flight.ortho], dsm=flight.dsm and flight.dsm.absolute()),
        [model and model.absolute() for model in models],
        engine,
        survey.settings,
        survey.area,
        survey.class_map,
        (survey.view.white, survey.pixel_view.white),
        [file.tiled_copy for file in survey.rasters.files],
        identity(survey),
    )
    return Kit(survey, recipe)


def survey_tiles(
    workers: Workers, kit: Kit[Survey], journal: Journal, tiles: Sequence[Tile], first: int
) -> Iterator[bytes]:
    """The blocks of `tiles[first:]`. The looks run one row of tiles ahead of them."""
    tiling, listed_tiles, stored = kit.tool.tiling, set(tiles), journal.numbers("look")

    def around(tile: Tile) -> list[Tile]:
        near = product(*(range(index - 1, index + 2) for index in tile))
        return [other for other in near if other in listed_tiles]

    wanted = sorted({t for tile in tiles[first:] for t in around(tile) if tiling.number(t) not in stored})
    size = _TILES_AT_ONCE_ON_GPU if engines_of(kit.tool)[0] == "half" else 1
    looks = workers.map(_look, kit, (wanted[start : start + size] for start in range(0, len(wanted), size)))

    def with_looks(tile: Tile) -> tuple[Tile, dict[Tile, bytes]]:
        while not stored.issuperset(map(tiling.number, around(tile))):
            for other, look in next(looks).items():
                journal.put("look", tiling.number(other), look)
                stored.add(tiling.number(other))
        return tile, {other: journal.get("look", tiling.number(other)) for other in around(tile)}

    blocks = workers.map(_measure, kit, map(with_looks, tiles[first:]))
    for (row, column), block in zip(tiles[first:], blocks, strict=True):
        yield block
        journal.drop_looks(tiling.number((row - 1, column - 1)))


def scout_cells(
    workers: Workers, kit: Kit[Survey], cells: Sequence[shapely.Geometry], sampling: Sampling, first: int
) -> Iterator[bytes]:
    """The blocks of `cells[first:]`."""
    return workers.map(_scout, kit, ((n, cells[n], sampling) for n in range(first, len(cells))))


def _look(survey: Survey, tiles: Sequence[Tile]) -> dict[Tile, bytes]:
    return {tile: look.to_bytes() for tile, look in zip(tiles, survey.look(tiles), strict=True)}


def _measure(survey: Survey, task: tuple[Tile, Mapping[Tile, bytes]]) -> bytes:
    return survey.measure(*task).to_bytes()


def _scout(survey: Survey, task: tuple[int, shapely.Geometry, Sampling]) -> bytes:
    return scout_cell(survey, *task).to_bytes()
