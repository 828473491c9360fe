"""A job reports to a person with a progress bar and a summary, or to a program in JSON lines."""

import gc
import io
import json
import signal
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import cache
from typing import TYPE_CHECKING, TypeVar

import typer
from rich import progress as bars
from rich.console import Console

from phenoscout.errors import MissingExtraError, PhenoscoutError, PhenoscoutWarning
from phenoscout.interface import with_flags
from phenoscout.progress import Progress, ProgressCallback

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Result = TypeVar("Result", bound="DataclassInstance")


def run(
    job: Callable[[ProgressCallback], Result],
    describe: Callable[[Result], str],
    as_json: bool,
    *,
    names_stages: bool = False,
) -> Result:
    """Run a job, and report its progress, warnings and result. A user's mistake exits with status 1.

    With `names_stages`, each stage is named on stderr if that is no terminal, and so can't show a bar.
    """
    # Being told to stop should clean up the drafts, as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    gc.freeze()  # No collection of garbage need go through the modules, not even that at the exit.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.simplefilter("always", PhenoscoutWarning)
        warn_once = cache(lambda message: _tell("warning", message, as_json))
        warnings.showwarning = lambda message, *_, **__: warn_once(str(message))
        try:
            with _json_progress() if as_json else _progress_bar(names_stages) as progress:
                result = job(progress)
        except PhenoscoutError as error:
            details = {"extra": error.extra} if isinstance(error, MissingExtraError) else {}
            _tell("error", str(error), as_json, **details)
            raise typer.Exit(1) from error
    text = with_flags(describe(result))
    if as_json:
        _emit("result", **asdict(result), text=text)
    else:
        print(text)
    return result


def _tell(event: str, message: str, as_json: bool, **details: object) -> None:
    """Print a warning or an error on stderr, and with `as_json` also as an event on stdout."""
    message = with_flags(message)
    if as_json:
        _emit(event, message=message, **details)
    print(f"{event.capitalize()}: {message}", file=sys.stderr)


def _emit(event: str, **fields: object) -> None:
    """Print an event as one line of JSON."""
    print(json.dumps({"event": event, **fields}, default=str), flush=True)


@contextmanager
def _json_progress() -> Iterator[ProgressCallback]:
    """Yield a callback that prints progress as JSON, with the seconds left in the stage."""
    stage = ""
    started = 0.0

    def report(progress: Progress) -> None:
        nonlocal stage, started
        if progress.stage != stage:
            stage = progress.stage
            started = time.monotonic()
        elapsed = time.monotonic() - started
        seconds_left = None
        if progress.done:
            seconds_left = round(elapsed / progress.done * (progress.total - progress.done), 1)
        _emit("progress", **asdict(progress), seconds_left=seconds_left)

    yield report


@contextmanager
def _progress_bar(names_stages: bool) -> Iterator[ProgressCallback]:
    """Yield a callback that draws a bar for the current stage, if stderr is a terminal."""
    console = Console(stderr=True)
    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn(),
        "left",
    )
    with bars.Progress(
        *columns, console=console, transient=True, speed_estimate_period=600, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("Starting", total=None)

        def report(progress: Progress) -> None:
            if progress.stage != bar.tasks[0].description:
                bar.reset(task, description=progress.stage)
                if names_stages and not console.is_terminal:
                    print(progress.stage, file=sys.stderr)
            bar.update(task, completed=progress.done, total=progress.total)

        yield report
