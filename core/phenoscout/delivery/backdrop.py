"""The picture behind a printed map or a round is the flight's mosaic, if it can be found and read quickly."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from phenoscout.errors import PhenoscoutError, SkippedInputWarning, warn
from phenoscout.raster.flight import Flight
from phenoscout.raster.overview import Overview, read_overview
from phenoscout.spray.map_file import SprayMap
from phenoscout.vector.records import find_described


def backdrop(spray_map: SprayMap, ortho: Sequence[Path], bands: str | None) -> Overview | None:
    """Read the mosaic `ortho`, or else the one that the map was made from.

    The map is worth printing without its own mosaic, so any trouble with that one is only a warning.
    """
    if ortho:
        return _read(Flight(ortho=ortho, bands=bands), spray_map)
    if not (picture := spray_map.record["picture"]):
        return None
    paths = [find_described(file, spray_map.path) for file in picture["ortho"]]
    flight = Flight.recorded(picture, paths)
    try:
        return _read(flight, spray_map)
    except PhenoscoutError as error:
        warn(f"The map has no picture behind it, unless you give `ortho`. {error}", SkippedInputWarning)
        return None


def _read(flight: Flight, spray_map: SprayMap) -> Overview:
    field = spray_map.frame.to_metres(spray_map.ground.field)
    around = spray_map.frame.to_map(field.envelope.buffer(0.06 * field.envelope.length).envelope)
    with ExitStack() as stack:
        return read_overview(flight.open(stack).mosaic, around, spray_map.crs)
