"""A survey's tiles or cells are shared out among workers, and what they finish is kept in the journal."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice, product
from pathlib import Path

import shapely

from phenoscout.errors import PhenoscoutError, WorkerError, listed
from phenoscout.leaves.blocks import Block
from phenoscout.leaves.coverage import Ground
from phenoscout.leaves.given_outlines import Task, measure_outlines
from phenoscout.leaves.journal import Journal
from phenoscout.leaves.record import worker_identity
from phenoscout.leaves.scouting import Sampling, scout_cell
from phenoscout.leaves.settings import LeafSettings
from phenoscout.leaves.survey import Survey
from phenoscout.leaves.tiling import Tile
from phenoscout.models.loading import ModelChoice
from phenoscout.progress import Progress, ProgressCallback
from phenoscout.raster.file import bounded_cache
from phenoscout.raster.flight import Flight
from phenoscout.raster.grid import Grid
from phenoscout.workers import WorkerContext, Workers

_PX_PER_WORKER = 4_000_000
_CELLS_PER_WORKER = 4

Neighbourhood = tuple[Tile, Mapping[Tile, bytes]]
"""A neighbourhood is a tile, with the predictions of it and of the tiles around it."""


def worthwhile_workers(ground: Ground, grid: Grid) -> int:
    """Return how many processes would each get enough work to repay starting them."""
    if ground.sampling:
        return len(ground.cells) // _CELLS_PER_WORKER
    pixels = (ground.area or grid.footprint(grid.box)).area / abs(grid.transform.determinant)
    return int(pixels // _PX_PER_WORKER)


@dataclass(frozen=True)
class SurveyFactory:
    """A factory makes, on a worker, the same survey as the first process has."""

    flight: Flight
    pixel_mm: float
    tiled_copies: Sequence[Path | None]
    models: ModelChoice
    settings: LeafSettings
    area: shapely.Geometry | None
    class_map: bool
    whites: Sequence[float]
    identity: Mapping[str, object]

    @classmethod
    def of(cls, survey: Survey, flight: Flight, models: ModelChoice) -> "SurveyFactory":
        """Return the factory that remakes `survey`.

        A cluster's workers have working folders of their own, so every path is made absolute.
        """
        return cls(
            flight=flight.absolute(),
            pixel_mm=survey.rasters.pixel_mm,
            tiled_copies=[file.tiled_copy for file in survey.rasters.files],
            models=models.absolute(),
            settings=survey.settings,
            area=survey.area,
            class_map=survey.class_map,
            whites=survey.whites,
            identity=worker_identity(survey),
        )

    def __call__(self, stack: ExitStack, threads: int) -> Survey:
        try:
            stack.enter_context(bounded_cache())
            rasters = self.flight.open(stack, self.pixel_mm)
            for file, copy in zip(rasters.files, self.tiled_copies, strict=True):
                if copy:
                    file.read_from(copy)
            models = self.models.load(threads)
        except PhenoscoutError as error:
            raise WorkerError(
                f"On a worker: {error} Workers must see the inputs and the output's folder at the same paths."
            ) from error
        survey = Survey(
            rasters, models, self.settings, area=self.area, class_map=self.class_map, whites=self.whites
        )
        other = [name for name, value in worker_identity(survey).items() if value != self.identity[name]]
        if other:
            raise WorkerError(f"A worker differs from this machine in its {listed(other)}. Make them alike.")
        return survey


class Schedule:
    """A schedule runs the steps of a survey as streams.

    Each step skips the `finished` blocks that the journal holds.
    """

    def __init__(self, survey: Survey, factory: SurveyFactory, workers: Workers, journal: Journal) -> None:
        self._tiling = survey.tiling
        self._context = WorkerContext(survey, factory)
        self._workers = workers
        self._journal = journal
        self.finished = len(journal.numbers("block"))

    def outline_and_classify(self, tiles: Sequence[Tile]) -> Iterator[Neighbourhood]:
        """Run the networks on each tile, and yield its neighbourhood.

        The networks run one row of tiles ahead of the neighbourhoods.
        """
        number = self._tiling.number
        surveyed = set(tiles)
        stored = self._journal.numbers("prediction")

        def around(tile: Tile) -> list[Tile]:
            near = product(*(range(index - 1, index + 2) for index in tile))
            return [other for other in near if other in surveyed]

        needed = {other for tile in tiles[self.finished :] for other in around(tile)}
        wanted = sorted(tile for tile in needed if number(tile) not in stored)
        predictions = self._workers.map(_predict, self._context, wanted)
        for tile in tiles[self.finished :]:
            while not stored.issuperset(map(number, around(tile))):
                other, prediction = next(predictions)
                self._journal.put("prediction", number(other), prediction)
                stored.add(number(other))
            yield tile, {other: self._journal.get("prediction", number(other)) for other in around(tile)}

    def settle_and_measure(self, neighbourhoods: Iterable[Neighbourhood]) -> Iterator[bytes]:
        """Settle each tile's seams, and measure its leaves into a block."""
        for (row, column), block in self._workers.map(_measure, self._context, neighbourhoods):
            yield block
            self._journal.drop_predictions(self._tiling.number((row - 1, column - 1)))

    def scout(self, cells: Sequence[shapely.Geometry], sampling: Sampling) -> Iterator[bytes]:
        """Outline, classify and measure a sample of each cell, and yield a block for each."""
        tasks = ((number, cells[number], sampling) for number in range(self.finished, len(cells)))
        return self._workers.map(_scout, self._context, tasks)

    def measure_outlines(self, tasks: Iterable[Task]) -> Iterator[bytes]:
        """Classify and measure a user's own outlines, and yield a block for each tile."""
        return self._workers.map(_measure_outlines, self._context, islice(tasks, self.finished, None))

    def all_blocks(self, fresh: Iterable[bytes], total: int, progress: ProgressCallback) -> Iterator[Block]:
        """Yield the blocks that an earlier run finished, and then the new ones, each stored first."""
        for number in range(self.finished):
            progress(Progress("Taking up the interrupted run", number, self.finished))
            yield Block.from_bytes(self._journal.get("block", number))
        left = total - self.finished
        if left:
            progress(Progress("Measuring leaves", 0, left))
        for done, data in enumerate(fresh, 1):
            self._journal.put("block", self.finished + done - 1, data)
            yield Block.from_bytes(data)
            progress(Progress("Measuring leaves", done, left))


def _predict(survey: Survey, tile: Tile) -> tuple[Tile, bytes]:
    return tile, survey.predict(tile).to_bytes()


def _measure(survey: Survey, neighbourhood: Neighbourhood) -> tuple[Tile, bytes]:
    tile, predictions = neighbourhood
    return tile, survey.measure(tile, predictions).to_bytes()


def _measure_outlines(survey: Survey, task: Task) -> bytes:
    return measure_outlines(survey, *task).to_bytes()


def _scout(survey: Survey, task: tuple[int, shapely.Geometry, Sampling]) -> bytes:
    return scout_cell(survey, *task).to_bytes()
