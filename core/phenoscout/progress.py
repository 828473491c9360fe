"""How a job reports its progress."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    """`done` of `total` equal steps of a stage are finished."""

    stage: str
    done: int
    total: int


ProgressCallback = Callable[[Progress], None]
"""Called between steps. It can raise to cancel the job, which leaves earlier outputs as they were."""


def ignore_progress(progress: Progress) -> None:
    """The callback of a job that nobody watches."""
