"""A GeoPackage's record says how it was made, and where its inputs are."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path, PureWindowsPath
from typing import Any

import fiona
from fiona._err import CPLE_BaseError
from fiona.errors import FionaError

from phenoscout.errors import LayerError
from phenoscout.outputs import IN_MEMORY_PREFIX
from phenoscout.urls import as_path, is_url

FORMAT_VERSION = 2
_RECORD_TAG = "PHENOSCOUT"
"""The record is stored as JSON in the layer metadata item of this name."""


def write_record(path: Path, layer: str, record: Mapping[str, Any]) -> None:
    """Store a record in a layer's metadata. One that states no format gets today's."""
    header = {"format_version": FORMAT_VERSION, "phenoscout_version": version("phenoscout")}
    try:
        with fiona.open(path, "a", driver="GPKG", layer=layer) as features:
            features.update_tag_item(_RECORD_TAG, json.dumps({**header, **record}, default=str))
    except (FionaError, CPLE_BaseError, RuntimeError) as error:
        raise OSError(str(error)) from error


def read_record(path: str | Path) -> dict[str, Any]:
    """Return the format version, inputs, settings and models that a Phenoscout GeoPackage was made with."""
    if record := find_record(path):
        return record
    raise LayerError(f"{path} was not written by Phenoscout. Give its own output, not an exported copy.")


def find_record(path: str | Path) -> dict[str, Any]:
    """Return a GeoPackage's record, which is empty if Phenoscout didn't write the file."""
    if not Path(path).exists():
        raise LayerError(f"There is no file {path}. Check the path.")
    try:
        for name in fiona.listlayers(Path(path).absolute()):
            with fiona.open(Path(path).absolute(), layer=name) as features:
                if text := features.get_tag_item(_RECORD_TAG):
                    return dict(json.loads(text))
    except FionaError as error:
        raise LayerError(f"{path} can't be read as a GeoPackage. If it is one, copy it again.") from error
    return {}


def job_of(path: Path) -> str | None:
    """Return the job that wrote a file, or None if it is absent, unreadable or not one of our GeoPackages."""
    with suppress(LayerError):
        return find_record(path).get("job") if path.suffix.lower() == ".gpkg" else None
    return None


def describe_file(path: Path) -> dict[str, object]:
    """Return an input's path and size, for the record. Data that a script held in memory has neither."""
    if path.parent.name.startswith(IN_MEMORY_PREFIX):
        return {"path": None, "bytes": None}
    return {"path": str(path.absolute()), "bytes": path.stat().st_size}


def with_relative_path(described: dict[str, Any], output: Path) -> dict[str, Any]:
    """Add the way from the output's folder to a file's description, to find it after both have moved."""
    # On Windows no such way leads to another drive.
    with suppress(ValueError):
        if described["path"] and not is_url(described["path"]):
            relative = Path(os.path.relpath(described["path"], output.absolute().parent))
            return described | {"relative_path": relative.as_posix()}
    return described


def find_described(described: Mapping[str, Any], result: Path) -> Path:
    """Return a file or folder that the record of `result` describes. It may have moved along with that.

    If it is gone, this is where it was.
    """
    recorded = as_path(described["path"] or "data in memory")
    if is_url(recorded):
        return recorded
    folder = result.absolute().parent
    if relative := described.get("relative_path"):
        return next((path for path in (folder / relative, recorded) if path.exists()), recorded)
    beside = folder / PureWindowsPath(recorded).name
    return beside if beside.exists() and not recorded.exists() else recorded
