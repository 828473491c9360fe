"""Each make of terminal looks in a folder of its own. docs/delivering.md has the sources."""

import json
import re
import unicodedata
import zlib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal

import shapely

from phenoscout.delivery.order import Order
from phenoscout.delivery.stick import Delivered, TaskFolder
from phenoscout.errors import PhenoscoutError, SprayMapWarning, warn
from phenoscout.ground import polygons_of
from phenoscout.raster.writing import write_plain_geotiff
from phenoscout.spray.prescription import map_name
from phenoscout.vector.layers import Source, read_features
from phenoscout.vector.shapefile import drop_stale_indexes, shapefile_parts, write_shapefile

Terminal = Literal["isoxml", "deere", "trimble", "mueller", "agras"]

UNTRIED = (
    "No terminal has read these files. Check the map, its rates and their unit on yours before you start."
)
AERIAL = (
    "Spraying from the air needs a permit in many countries, and a product that is approved for it. "
    "Rate 0 doesn't keep a drone away: mark obstacles on its controller."
)
_SHAPEFILE_FOLDERS = {
    "deere": ("Rx",),
    "trimble": ("AgData/Prescriptions", "AgGPS/Prescriptions"),
    "mueller": ("SHP",),
    "agras": ("DJI/Shapefile",),
}
_ON_THE_TERMINAL = {
    "isoxml": "On the terminal, import the task data, and start the task.",
    "agras": "On the controller, import the map with the source Other and the unit ha. Its values are l/ha.",
}
_FOR_SHAPEFILES = (
    "On the terminal, choose the column rate_l_ha and the unit l/ha. "
    "Set the rates for out of field and for a lost position to 0."
)
_STEM_NAME_LENGTH = 16
_TEXT_BYTES = 96
_AGRAS_SQUARES = 1500
"""With this many squares a side, the raster stays under the 10 MB that the controller is said to take."""
_MANY_POLYGONS = 2000
_STEM = re.compile(r"(?P<uncalibrated>UNCAL_)?(?P<name>\w+)_(?P<day>\d{8}|map)")


class Stick:
    """A stick for a `terminal` has its `top` folder, its `tasks` or its `folders`, and our `maps`."""

    def __init__(self, terminal: Terminal, folder: Path) -> None:
        self.terminal = terminal
        self.folders = _SHAPEFILE_FOLDERS.get(terminal, ())
        # The user may have chosen the terminal's own folder on the stick.
        own = {"taskdata", *(inner.partition("/")[0].casefold() for inner in self.folders)}
        self.top = folder.parent if folder.name.casefold() in own else folder
        self.tasks = TaskFolder(self.top) if terminal == "isoxml" else None
        self.maps = self._maps_there()

    def _maps_there(self) -> dict[str, Delivered]:
        """Return our maps in the terminal's folders, by their stems. Their records know their ground."""
        maps = {}
        for path in (path for inner in self.folders for path in sorted((self.top / inner).glob("*.shp"))):
            if not ((parts := _STEM.fullmatch(path.stem)) and _is_our_shapefile(path)):
                continue
            record = {}
            with suppress(OSError, ValueError):
                record = json.loads((self.top / f"{path.stem}.json").read_bytes())
            maps[path.stem] = Delivered(
                names=[parts["name"], *map(_ascii_name, record.get("field_names", []))],
                field=shapely.from_wkt(record.get("boundary"), on_invalid="ignore"),
                day=re.sub(r"(\d{4})(\d\d)(\d\d)|map", r"\1-\2-\3", parts["day"]).strip("-"),
                is_calibrated=not parts["uncalibrated"],
            )
        return maps


class TerminalFiles:
    """These are a terminal's files for the `new` map. They replace the stick's maps of that field.

    `replaced` names those, once the files are written.
    """

    def __init__(self, stick: Stick, new: Delivered, *, overwrite: bool) -> None:
        self.terminal = stick.terminal
        self._new = new
        self._overwrite = overwrite
        self._folders = stick.folders
        self._top = stick.top
        self._tasks = stick.tasks
        self._grids = [stick.tasks.reserve_grid()] if stick.tasks else []
        self._stem = file_stem(new)
        self.record = self._top / f"{self._stem}.json"
        shown = replace(new, names=[_ascii_name(name) for name in new.names])
        self._superseded = [
            stem
            for stem, old in stick.maps.items()
            if shown.replaces(old, self._top, overwrite=overwrite) and stem != self._stem
        ]
        self.replaced = self._superseded

    def _shapefiles(self, stem: str) -> list[dict[str, Path]]:
        return [shapefile_parts(self._top / inner / f"{stem}.shp") for inner in self._folders]

    def _raster(self, stem: str) -> list[Path]:
        suffixes = (".tif", ".tfw") if self.terminal == "agras" else ()
        return [self._top / "DJI/Rx" / f"{stem}{suffix}" for suffix in suffixes]

    def _files(self, stem: str) -> list[Path]:
        return [*self._raster(stem), *(path for parts in self._shapefiles(stem) for path in parts.values())]

    @property
    def paths(self) -> list[Path]:
        """Return every file."""
        return [*self.amended, *self._grids, *self._files(self._stem), self.record]

    @property
    def amended(self) -> list[Path]:
        """Return the files that are added to."""
        return [self._tasks.path] if self._tasks else []

    @property
    def main_paths(self) -> list[Path]:
        """Return the one file of each set that the user would name."""
        shapefiles = [parts[".shp"] for parts in self._shapefiles(self._stem)]
        return [*self.amended, *self._raster(self._stem)[:1], *shapefiles, self.record]

    @property
    def notes(self) -> list[str]:
        """Return what the operator must know."""
        aerial = [AERIAL] if self.terminal == "agras" else []
        return [_ON_THE_TERMINAL.get(self.terminal, _FOR_SHAPEFILES), *aerial, UNTRIED]

    def write(self, drafts: dict[Path, Path], order: Order, note: str, grid_type: int) -> None:
        """Write the drafts of the files for the terminal, and of the record."""
        new = self._new
        zones = order.zones
        names = order.names
        about = {
            "terminal": self.terminal,
            "field_names": new.names,
            "boundary": shapely.to_wkt(new.field, 7),
        }
        record = json.dumps(about | order.to_record(), indent=1, ensure_ascii=False)
        drafts[self.record].write_text(record, encoding="utf-8")
        texts = {
            "customer": names.customer,
            "farm": names.farm,
            "field": names.field,
            "product": names.product,
            "dose": names.recipe,
            "operator": names.operator,
            "note": note,
        }
        shapefiles = [
            {suffix: drafts[path] for suffix, path in parts.items()} for parts in self._shapefiles(self._stem)
        ]
        if self._tasks:
            name = map_name(new.day, names.field, is_calibrated=new.is_calibrated)
            task = zones.as_task(zones.as_grid(), name=name, note=note, names=names)
            (grid_path,) = self._grids
            self.replaced = self._tasks.write(
                drafts, grid_path, task, new, grid_type, overwrite=self._overwrite
            )
        elif raster := self._raster(self._stem):
            grid = zones.as_grid(_AGRAS_SQUARES).north_first()
            tags = {"unit": "l/ha", **{name: text for name, text in texts.items() if text}}
            write_plain_geotiff(
                *(drafts[path] for path in raster),
                values=grid.rates_l_ha,
                transform=grid.transform,
                tags=tags,
            )
            fields = dict.fromkeys(("name", *texts), f"str:{_TEXT_BYTES}")
            parts = polygons_of(zones.in_degrees(zones.field)).geoms
            write_shapefile(shapefiles[0], fields, [(part, {"name": names.field, **texts}) for part in parts])
        else:
            polygons = [zones.to_shapefile(parts, texts, _TEXT_BYTES) for parts in shapefiles]
            if polygons[0] > _MANY_POLYGONS:
                warn(
                    f"The map has {polygons[0]:,} polygons, which may be more than a terminal takes. "
                    "`phenoscout spray --min-patch` gives fewer.",
                    SprayMapWarning,
                )

    def tidy(self) -> None:
        """Delete the maps that were replaced. Their records stay."""
        if self._tasks:
            self._tasks.tidy()
        for stem in (*self._superseded, self._stem):
            for parts in self._shapefiles(stem):
                drop_stale_indexes(parts[".shp"])
        for path in (path for stem in self._superseded for path in self._files(stem)):
            path.unlink(missing_ok=True)


def _is_our_shapefile(path: Path) -> bool:
    """Return whether a Shapefile has the columns that ours have."""
    with suppress(PhenoscoutError):
        return {"dose", "operator", "note"} <= read_features(Source(path, "to")).fields.keys()
    return False


def file_stem(delivered: Delivered) -> str:
    """Return the name of a map's files."""
    day = delivered.day.replace("-", "") or "map"
    return f"{'' if delivered.is_calibrated else 'UNCAL_'}{_ascii_name(delivered.names[0])}_{day}"


def _ascii_name(field_name: str) -> str:
    """Return a short name in plain ASCII, as any terminal can show it.

    A name that loses letters on the way gets a checksum, so that two fields don't share one file.
    """
    unaccented = "".join(
        c
        for c in unicodedata.normalize("NFKD", field_name.replace("ß", "ss"))
        if not unicodedata.combining(c)
    )
    words = "_".join(re.findall(r"\w+", unaccented))
    name = "_".join(re.findall(r"[A-Za-z0-9]+", words))
    if name != words or not 0 < len(name) <= _STEM_NAME_LENGTH:
        checksum = f"{zlib.crc32(field_name.encode()) & 0xFFFF:04x}"
        name = f"{name[: _STEM_NAME_LENGTH - len(checksum) - 1].strip('_') or 'field'}_{checksum}"
    return name
