"""These are the errors and warnings that a user can act on. Each error names its cause and its cure.

A message names an option by its keyword in backticks, such as `cell_m` or `overwrite=True`.
"""

import inspect
import traceback
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import takewhile

_reword: ContextVar[Callable[[str], str]] = ContextVar("reword", default=str)


class PhenoscoutError(Exception):
    """This is the base class of every error that Phenoscout raises on purpose."""


class RasterError(PhenoscoutError):
    """A mosaic or DSM can't be read, or doesn't suit the job."""


class BandError(RasterError):
    """It isn't known which band is which, or a band that the model needs is absent."""


class GeoreferenceError(PhenoscoutError):
    """An input has no CRS, a wrong one, or lies somewhere else than the mosaic."""


class LayerError(PhenoscoutError):
    """A vector layer can't be read, or doesn't suit the job."""


class TableError(PhenoscoutError):
    """A CSV file or workbook can't be read, or what it says is ambiguous."""


class PictureError(PhenoscoutError):
    """A picture or a camera's folder can't be read, or its times are in doubt."""


class LabelError(PhenoscoutError):
    """Labels can't be read, or don't suffice to train or to evaluate."""


class DesignError(PhenoscoutError):
    """A trial's design can't be fitted, so its varieties can't be ranked."""


class ModelError(PhenoscoutError):
    """A model file is damaged, too new, or made for another task."""


class SettingError(PhenoscoutError, ValueError):
    """An option is out of range."""


class InputTypeError(PhenoscoutError, TypeError):
    """A script gave an argument of a type that the function doesn't take."""


class OutputError(PhenoscoutError):
    """An output can't be written without losing something."""


class WorkerError(PhenoscoutError):
    """A worker or a cluster failed, or isn't set up like this machine."""


class MissingExtraError(PhenoscoutError):
    """An optional dependency isn't installed. `extra` names it."""

    def __init__(self, purpose: str, extra: str) -> None:
        super().__init__(
            f"{purpose} needs the '{extra}' extra. In the Phenoscout folder, run: pip install \".[{extra}]\""
        )
        self.purpose = purpose
        self.extra = extra

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        return type(self), (self.purpose, self.extra)


class PhenoscoutWarning(UserWarning):
    """The job goes on, but its result needs care. Every warning of Phenoscout's is a subclass of this."""


class AmbiguousInputWarning(PhenoscoutWarning):
    """An input could be meant in two ways, and the likelier one was taken."""


class SkippedInputWarning(PhenoscoutWarning):
    """Some rows, features, labels or pictures match nothing or can't be used, and are left out."""


class DateWarning(PhenoscoutWarning):
    """Dates or times are missing, or disagree with each other."""


class PictureQualityWarning(PhenoscoutWarning):
    """The pictures are too coarse, blurred or badly exposed to show what is looked for."""


class HeightWarning(PhenoscoutWarning):
    """The surface or terrain model doesn't give true slopes or heights."""


class NoLeavesWarning(PhenoscoutWarning):
    """A survey found no leaves at all."""


class LabelWarning(PhenoscoutWarning):
    """Labels are fewer than were asked for, lack a class, or don't suit the model."""


class ModelWarning(PhenoscoutWarning):
    """A model is unchecked, raises false alarms, or is used otherwise than it was trained."""


class GpuWarning(PhenoscoutWarning):
    """There is a GPU, but PyTorch can't run on it, so the processor does the work."""


class ResumeWarning(PhenoscoutWarning):
    """Some work of an interrupted run can't be used, and is done again."""


class FlightWarning(PhenoscoutWarning):
    """A planned flight is risky, or its photos would not serve."""


class FontWarning(PhenoscoutWarning):
    """No font on this computer has some letters of a name that is to be printed."""


class FlaggedPlotWarning(PhenoscoutWarning):
    """The values of some plots are flagged as doubtful, or are missing."""


class SeasonWarning(PhenoscoutWarning):
    """The flights of a season are too few, or were not measured alike."""


class DesignWarning(PhenoscoutWarning):
    """A trial's design or values don't bear its ranking, or the ranking may point the wrong way."""


class ReviewWarning(PhenoscoutWarning):
    """A review is unfinished, or too small to say how often the model misses."""


class CalibrationWarning(PhenoscoutWarning):
    """The ground counts are at odds with the pictures, or found a disease that those can't show."""


class SprayMapWarning(PhenoscoutWarning):
    """A spray map has much unknown ground, or a sprayer's file differs from it."""


def require_range(option: str, value: float, least: float, most: float) -> None:
    """Refuse a value outside the limits, or NaN."""
    if not least <= value <= most:
        raise SettingError(f"{option} must be between {least:g} and {most:g}, not {value:g}.")


def require_choice(option: str, value: object, choices: Iterable[object]) -> None:
    """Refuse a value that isn't one of the choices."""
    allowed = list(choices)
    if value not in allowed:
        raise SettingError(f"{option} must be one of {', '.join(map(str, allowed))}, not '{value}'.")


def warn(message: str, category: type[PhenoscoutWarning]) -> None:
    """Warn the user that the result needs care. The warning points to the line of the user's script."""
    frames = (frame for frame, _ in traceback.walk_stack(inspect.currentframe()))
    own = takewhile(lambda frame: frame.f_globals.get("__name__", "").startswith("phenoscout."), frames)
    warnings.warn(_reword.get()(message), category, stacklevel=len(list(own)) + 1)


@contextmanager
def rewording(reword: Callable[[str], str]) -> Iterator[None]:
    """Pass every warning through `reword` within this context."""
    token = _reword.set(reword)
    try:
        yield
    finally:
        _reword.reset(token)


def listed(names: Iterable[object], most: int = 20, separator: str = ", ") -> str:
    """Join names with commas for a message. Those after the first `most` are only counted."""
    texts = [str(name) for name in names]
    shown = separator.join(texts[:most])
    if len(texts) > most:
        return f"{shown} and {len(texts) - most:,} more"
    return shown
