"""Reads labels in whichever format they are."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from phenoscout.cameras.pictures import SUFFIXES
from phenoscout.errors import LabelError, SkippedInputWarning, listed, warn
from phenoscout.label_formats.exports import export_files
from phenoscout.labels.areas import Area, LabelTask
from phenoscout.labels.coco import read_coco
from phenoscout.labels.masks import masks_folder, read_masks
from phenoscout.labels.options import LabelOptions
from phenoscout.labels.polygons import read_polygons
from phenoscout.progress import ProgressCallback
from phenoscout.vector.tables import id_key, read_table

_PICTURE_COLUMNS = ("picture", "image", "file", "file_name", "name", "id")


def read_labels(
    paths: Sequence[Path], task: LabelTask, options: LabelOptions, progress: ProgressCallback
) -> list[Area]:
    """Read each path as a folder of masks, the export of a labelling program, or else a vector layer."""
    if not paths:
        raise LabelError("Give the labels: a GeoPackage, a COCO file or a folder of masks.")
    areas = []
    for path in dict.fromkeys(paths):
        if not path.exists():
            raise LabelError(f"There is no file or folder {path}. Check the path.")
        if not masks_folder(path, task) and export_files(path):
            found = read_coco(path, task, options, progress)
        elif path.is_dir():
            found = read_masks(path, task, options, progress)
        else:
            found = read_polygons(path, task, options)
        if not any(area.labels for area in found):
            raise LabelError(f"{path} holds no labels for {task} in its labelled areas. Draw some there.")
        areas += [area for area in found if area.outline.area and (area.labels or task == "leaves")]
    return _with_table(areas, Path(options.attributes)) if options.attributes else areas


def attribute_name(areas: Sequence[Area], wanted: str, option: str) -> str:
    """Return the labels' own spelling of an attribute's name, and refuse one that they lack."""
    rows = [row for area in areas for row in (area.attributes, *(label.attributes for label in area.labels))]
    names = sorted({"class", *(name for row in rows for name in row)})
    for name in names:
        if name.casefold() == wanted.strip().casefold():
            return name
    raise LabelError(f"{option} names '{wanted}', which the labels lack. They have {listed(names)}.")


def _with_table(areas: list[Area], path: Path) -> list[Area]:
    """Give each area the attributes in its picture's row of a table."""
    table = read_table(path, *_PICTURE_COLUMNS)
    rows: dict[str, dict[str, str]] = {}
    for number, name in enumerate(table.columns[table.require(*_PICTURE_COLUMNS)]):
        row = {column: values[number] for column, values in table.columns.items()}
        if rows.setdefault(_picture_key(name), row) != row:
            raise table.error(number, f"'{name}' has an earlier row that differs")
    keys = [_picture_key(area.flight.paths[0].name) for area in areas]
    if unmatched := list(dict.fromkeys(key for key in keys if key not in rows)):
        warn(f"{path} has no row for the pictures {listed(unmatched)}.", SkippedInputWarning)
    return [
        replace(area, attributes={**area.attributes, **rows.get(key, {})})
        for area, key in zip(areas, keys, strict=True)
    ]


def _picture_key(name: str) -> str:
    path = PureWindowsPath(name)
    return id_key(path.stem if path.suffix.lower() in SUFFIXES else path.name)
