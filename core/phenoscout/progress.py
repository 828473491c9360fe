"""Defines how a job reports its progress."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    """A job has finished `done` of the `total` equal steps of its current `stage`."""

    stage: str
    done: int
    total: int


ProgressCallback = Callable[[Progress], None]
"""A job calls this function between steps.

It can raise to cancel the job, which leaves earlier outputs as they were.
"""


def ignore_progress(progress: Progress) -> None:
    """Do nothing. This is the callback of a job that nobody watches."""
