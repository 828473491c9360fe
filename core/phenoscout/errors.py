"""Errors that a user can cure. Each message names the cause and the cure."""

import warnings
from collections.abc import Iterable


class PhenoscoutError(Exception):
    """The root of every error that Phenoscout raises on purpose."""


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


class ModelError(PhenoscoutError):
    """A model file is damaged, too new, or made for another task."""


class SettingError(PhenoscoutError, ValueError):
    """An option is out of range."""


class OutputError(PhenoscoutError):
    """An output can't be written without losing something."""


class WorkerError(PhenoscoutError):
    """A worker or a cluster failed, or isn't set up like this machine."""


class MissingExtraError(PhenoscoutError):
    """An optional dependency isn't installed."""

    def __init__(self, purpose: str, extra: str) -> None:
        super().__init__(
            f"{purpose} needs the '{extra}' extra. In the Phenoscout folder, run: pip install \".[{extra}]\""
        )


class PhenoscoutWarning(UserWarning):
    """The job goes on, but its result needs care."""


def require_range(option: str, value: float, least: float, most: float) -> None:
    """Refuse a value outside the limits, or NaN."""
    if not least <= value <= most:
        raise SettingError(f"{option} must be between {least:g} and {most:g}, not {value:g}.")


def require_choice(option: str, value: object, choices: Iterable[object]) -> None:
    """Refuse a value that isn't one of the choices."""
    if value not in (allowed := list(choices)):
        raise SettingError(f"{option} must be one of {', '.join(map(str, allowed))}, not '{value}'.")


def warn(message: str) -> None:
    """Tell the user that the result needs care."""
    warnings.warn(message, PhenoscoutWarning, stacklevel=3)


def listed(names: Iterable[object], most: int = 20) -> str:
    """Names for a message, cut short if there are many."""
    texts = [str(name) for name in names]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")
