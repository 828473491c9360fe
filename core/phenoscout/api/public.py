"""This module holds `public`, the decorator that fits a job for scripts."""

import inspect
import os
import sys
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from functools import partial, wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from phenoscout.api.scratch import Scratch
from phenoscout.api.types import describe_types, fits, is_collection, item_types, union_members
from phenoscout.errors import InputTypeError, PhenoscoutError, SettingError, rewording
from phenoscout.interface import RASTER_KEYWORDS
from phenoscout.raster.file import RasterFile, is_raster
from phenoscout.raster.flight import Flight
from phenoscout.urls import as_path, is_url
from phenoscout.vector.datasets import layers_in

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def public(job: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Wrap a job for use in scripts.

    An argument of a wrong type is refused. A layer or table that is in memory becomes a file.
    """
    signature = inspect.signature(job)

    @wraps(job)
    def call(*positional: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        try:
            bound = signature.bind(*positional, **keywords)
        except TypeError as error:
            raise InputTypeError(f"{job.__name__}(): {error}.") from None
        with ExitStack() as stack:
            any_layer = "value" in signature.parameters
            scratch = Scratch(stack, partial(_crs_of_geometry, bound.arguments), any_layer=any_layer)
            reword = partial(_without_scratch_paths, files=scratch.names)
            stack.enter_context(rewording(reword))
            try:
                for keyword, value in bound.arguments.items():
                    annotation = signature.parameters[keyword].annotation
                    bound.arguments[keyword] = _convert_argument(keyword, value, annotation, scratch)
                scratch.protect(bound.arguments.get("output"))
                return job(*bound.args, **bound.kwargs)
            except PhenoscoutError as error:
                error.args = (reword(str(error)),)
                raise
            except RuntimeError as error:
                # Only a job that has loaded torch can have filled a GPU.
                if isinstance(error, getattr(sys.modules.get("torch"), "OutOfMemoryError", ())):
                    raise _full_gpu_error(signature) from error
                raise

    return call


def _full_gpu_error(signature: inspect.Signature) -> SettingError:
    """Return the error for a job that ran out of a GPU's memory, with the cures that this job has."""
    cures = [f", or lower `{name}`" for name in ("batch", "workers") if name in signature.parameters]
    return SettingError(
        f"The GPU's memory is full. Close other programs that use it{''.join(cures)}. "
        "To work on the processor instead, set the variable CUDA_VISIBLE_DEVICES to -1."
    )


def _convert_argument(keyword: str, value: Any, annotation: Any, scratch: Scratch) -> Any:
    """Check an argument against its annotation, and return it in the form that the job takes."""
    kinds = union_members(annotation)
    items = item_types(annotation)
    if items and is_collection(value):
        return [_convert_value(f"Each of `{keyword}`", keyword, item, items, scratch) for item in value]
    return _convert_value(f"`{keyword}`", keyword, value, kinds, scratch)


def _convert_value(subject: str, keyword: str, value: Any, kinds: list[Any], scratch: Scratch) -> Any:
    """Check and convert an argument, or one item of it. `subject` is what an error calls it."""
    if not fits(value, kinds, is_crs=keyword.endswith("crs")):
        raise InputTypeError(f"{subject} must be {describe_types(kinds)}, not {type(value).__name__}.")
    if is_url(value) and os.PathLike[str] in kinds and not _takes_url(keyword, scratch):
        raise SettingError(f"`{keyword}` must be on this computer. Only rasters are read by their URL.")
    if value is None or isinstance(value, str):
        return value
    if keyword.endswith("crs"):
        return value.to_wkt() if hasattr(value, "to_wkt") else f"EPSG:{value}"
    if int in kinds:
        return int(value)
    if float in kinds and hasattr(value, "item"):
        return value.item()
    return scratch.file_for(keyword, value, kinds)


def _takes_url(keyword: str, scratch: Scratch) -> bool:
    """Tell whether a parameter is a raster. The input of a job that takes any layer may be one."""
    return keyword in RASTER_KEYWORDS or (keyword == "leaves" and scratch.any_layer)


def _crs_of_geometry(arguments: Mapping[str, Any], keyword: str) -> Any:
    """Return the CRS that a bare geometry is taken to be in: that of the job's leaves or mosaic.

    Return None if the job has neither, or if the caller named a CRS for the geometry, which then applies.
    """
    if arguments.get(f"{keyword}_crs"):
        return None
    if "leaves" in arguments:
        return _crs_of_file(as_path(arguments["leaves"]))
    ortho = arguments.get("ortho")
    if ortho is None:
        return None
    flight = Flight(ortho=ortho, crs=arguments.get("crs"), pixel_size_mm=arguments.get("pixel_size_mm"))
    with ExitStack() as stack:
        return flight.open_files(stack)[0].grid.crs


def _crs_of_file(path: Path) -> Any:
    """Return the CRS of a raster or of a file's first layer."""
    if is_raster(path):
        with closing(RasterFile(path)) as file:
            return file.grid.crs
    with layers_in(path) as layers:
        return next((layer.stated_crs for layer in layers.values()), None)


def _without_scratch_paths(message: str, files: Mapping[str, str]) -> str:
    """Replace each scratch file's path in a message with what the script gave."""
    for path, name in files.items():
        message = message.replace(path, name)
    return message[0].upper() + message[1:] if message.startswith("the ") else message
