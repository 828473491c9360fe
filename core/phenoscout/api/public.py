"""The decorator of every public function."""

import inspect
import re
import typing
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial, wraps
from pathlib import Path
from typing import Any, Literal, ParamSpec, TypeVar

from phenoscout.api.scratch import Scratch
from phenoscout.api.types import alternatives, described, fits, is_collection, item_types
from phenoscout.errors import InputTypeError, PhenoscoutError, rewording
from phenoscout.interface import flags_of
from phenoscout.raster.flight import Flight
from phenoscout.vector.chunks import LargeLayer

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

_MENTION = re.compile(r"`[^`]*`|(?<![\w/\\-])(?P<flag>--[a-z]+(?:-[a-z]+)*)(?: (?P<value>EPSG:\d+|\w+))?")
"""A command in backticks, which stays as it is, or a flag with the word after it."""


def public(job: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Fit a job for scripts. The job itself is written for the command line, which calls it directly.

    An argument of a wrong type is refused. A layer or table that is in memory becomes a file.
    Errors and warnings name keywords, where the job names flags.
    """
    signature = inspect.signature(job)

    @wraps(job)
    def call(*positional: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        try:
            bound = signature.bind(*positional, **keywords)
        except TypeError as error:
            raise InputTypeError(f"{job.__name__}(): {error}.") from None
        with ExitStack() as stack:
            scratch = Scratch(stack, partial(_crs_of_geometry, bound.arguments))
            reword = partial(_for_a_script, signature=signature, files=scratch.names)
            stack.enter_context(rewording(reword))
            try:
                for keyword, value in bound.arguments.items():
                    annotation = signature.parameters[keyword].annotation
                    bound.arguments[keyword] = _accepted(keyword, value, annotation, scratch)
                return job(*bound.args, **bound.kwargs)
            except PhenoscoutError as error:
                error.args = (reword(str(error)),)
                raise

    return call


def _accepted(keyword: str, value: Any, annotation: Any, scratch: Scratch) -> Any:
    """The argument as the job takes it."""
    kinds = alternatives(annotation)
    items = item_types(annotation)
    if items and is_collection(value):
        return [_accepted_one(f"Each of `{keyword}`", keyword, item, items, scratch) for item in value]
    return _accepted_one(f"`{keyword}`", keyword, value, kinds, scratch)


def _accepted_one(subject: str, keyword: str, value: Any, kinds: list[Any], scratch: Scratch) -> Any:
    if not fits(value, kinds, is_crs=keyword.endswith("crs")):
        raise InputTypeError(f"{subject} must be {described(kinds)}, not {type(value).__name__}.")
    if value is None or isinstance(value, str):
        return value
    if keyword.endswith("crs"):
        return value.to_wkt() if hasattr(value, "to_wkt") else f"EPSG:{value}"
    if int in kinds:
        return int(value)
    if float in kinds and hasattr(value, "item"):
        return value.item()
    return scratch.file_for(keyword, value, kinds)


def _crs_of_geometry(arguments: Mapping[str, Any], keyword: str) -> Any:
    """A bare geometry is in the CRS that is named for it, or else in that of the job's mosaic or leaves."""
    if arguments.get(f"{keyword}_crs"):
        return None
    if "leaves" in arguments:
        return LargeLayer(Path(arguments["leaves"]), "leaves").crs
    if (ortho := arguments.get("ortho")) is None:
        return None
    flight = Flight(ortho=ortho, crs=arguments.get("crs"), pixel_size_mm=arguments.get("pixel_size_mm"))
    with ExitStack() as stack:
        return flight.open_files(stack)[0].grid.crs


def _for_a_script(message: str, signature: inspect.Signature, files: Mapping[str, str]) -> str:
    """A message with keywords for its flags, and with what the script gave for each scratch file."""
    parameters = {flag: own for keyword, own in signature.parameters.items() for flag in flags_of(keyword)}

    def keyword_for(mention: re.Match[str]) -> str:
        if not (parameter := parameters.get(mention["flag"])):
            return mention[0]
        value = mention["value"] or ""
        literals = [kind for kind in alternatives(parameter.annotation) if typing.get_origin(kind) is Literal]
        if value.startswith("EPSG:") or any(value in typing.get_args(kind) for kind in literals):
            return f'`{parameter.name}="{value}"`'
        switch = "=True" if parameter.annotation is bool else ""
        return f"`{parameter.name}{switch}` {value}".rstrip()

    message = _MENTION.sub(keyword_for, message)
    for path, name in files.items():
        message = message.replace(path, name)
    return message[0].upper() + message[1:] if message.startswith("the ") else message
