"""Makes batches of random examples in several processes while a network learns."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from phenoscout.models.devices import best_device
from recipes.scene import Scene

Example = Sequence[NDArray[Any]]
Variation = Callable[[Scene, np.random.Generator], Scene]
_SCENES_KEPT = 60


@dataclass(frozen=True)
class Source:
    """A source makes one kind of scene.

    `weight` is its share among the kinds, and `uses` about how often each scene is used. Each use takes a
    window of it with `vary`.
    """

    make: Callable[[np.random.Generator], Scene]
    weight: float
    uses: float
    vary: Variation


@dataclass(frozen=True)
class LoaderSettings:
    """A feed sets the number of examples in a batch, and of the processes that make them.

    With 0 `workers`, the training process makes them itself.
    """

    batch: int
    workers: int = 0


class _Examples(IterableDataset[Example]):
    """This endless dataset draws its examples from a pool of the latest scenes of each kind."""

    def __init__(
        self, sources: Sequence[Source], example: Callable[[Scene, np.random.Generator], Example], *seed: int
    ) -> None:
        self._sources = sources
        self._example = example
        self._seed = seed

    def __iter__(self) -> Iterator[Example]:
        worker = get_worker_info()
        rng = np.random.default_rng([*self._seed, worker.id if worker else 0])
        weights = np.array([source.weight for source in self._sources])
        pools: list[deque[Scene]] = [deque(maxlen=_SCENES_KEPT) for _ in self._sources]
        while True:
            kind = rng.choice(len(weights), p=weights / weights.sum())
            source = self._sources[kind]
            pool = pools[kind]
            if not pool or rng.random() < 1 / source.uses:
                pool.append(source.make(rng))
            yield self._example(source.vary(pool[rng.integers(len(pool))], rng), rng)


def batches(
    sources: Sequence[Source],
    example: Callable[[Scene, np.random.Generator], Example],
    feed: LoaderSettings,
    seed: Callable[[], Sequence[int]],
) -> Iterator[list[Tensor]]:
    """Yield endless batches on the best device.

    `seed` is called when the first batch is asked for, by which time a checkpoint has been read.
    """
    # Only a forked process shares the photographs, instead of copying them.
    workers = min(feed.workers, os.cpu_count() or 1) if hasattr(os, "fork") else 0
    if workers:
        cv2.setNumThreads(0)
    loader = DataLoader(
        _Examples([source for source in sources if source.weight], example, *seed()),
        feed.batch,
        num_workers=workers,
        multiprocessing_context="fork" if workers else None,
        prefetch_factor=6 if workers else None,
        pin_memory=torch.cuda.is_available(),
    )
    for batch in loader:
        yield [part.to(best_device(), non_blocking=True) for part in batch]
