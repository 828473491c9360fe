"""Reads boxes in YOLO's form: a text file for each picture, beside it or in a twin folder `labels`."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import yaml

from phenoscout.cameras.pictures import files_under, upright_size
from phenoscout.errors import LabelError, LabelWarning, listed, warn

_SETTINGS = (".yaml", ".yml")
_NAME_LISTS = ("classes.txt", "obj.names")
_SLACK = 0.01
_BOX_LINE = re.compile(rb"\W*\d+\s+[\d.]")


def labelled_pictures(path: Path) -> dict[Path, Path | None]:
    """Return each picture under a folder, or beside its data.yaml, with its file of labels.

    A picture without one shows nothing, as in YOLO, unless no picture of its folder has any.
    """
    folder = path.parent if path.suffix.lower() in _SETTINGS else path
    if not folder.is_dir():
        return {}
    found = {picture: _labels_of(picture.absolute()) for picture in files_under(folder)[0]}
    labelled = {picture.parent for picture, labels in found.items() if labels}
    return {picture: labels for picture, labels in found.items() if picture.parent in labelled}


def read_yolo(path: Path) -> Iterator[tuple[Path, tuple[int, int], list[tuple[str, list[float]]]]]:
    """Yield each picture with its size, and the class and the corners in pixels of each of its boxes."""
    names = _class_names(path)
    labelled = labelled_pictures(path)
    _check_all_used({labels for labels in labelled.values() if labels})
    for picture, labels in labelled.items():
        size = upright_size(picture)
        lines = labels.read_text(encoding="utf-8-sig").splitlines() if labels else []
        boxes = []
        for number, line in enumerate(lines, 1):
            if fields := line.split():
                corners = _corners(fields[1:], f"{labels}, line {number},") * np.tile(size, 2)
                boxes.append((names.get(fields[0], fields[0]), corners.tolist()))
        yield picture, size, boxes


def _check_all_used(used: set[Path]) -> None:
    """Warn of files of boxes that belong to no picture. If one is misnamed, its picture passes for empty."""
    beside = {file for folder in {labels.parent for labels in used} for file in folder.glob("[!.]*.txt")}
    if lost := sorted(file.name for file in beside - used if _BOX_LINE.match(file.read_bytes())):
        warn(
            f"These labels match no picture: {listed(lost)}. A picture without labels counts as showing no "
            "flowers, so name each file like its picture, as a.txt for a.jpg.",
            LabelWarning,
        )


def _labels_of(picture: Path) -> Path | None:
    parts = list(picture.with_suffix(".txt").parts)
    candidates = [Path(*parts)]
    if "images" in parts:
        parts[len(parts) - 1 - parts[::-1].index("images")] = "labels"
        candidates.insert(0, Path(*parts))
    return next((path for path in candidates if path.is_file()), None)


def _corners(fields: list[str], where: str) -> np.ndarray:
    """Return the corners of a box or an outline, as shares of the picture. A score at the end is dropped."""
    refusal = LabelError(
        f"{where} is not a class and a box in shares of 0 to 1, as YOLO has them. Export it again."
    )
    try:
        points = np.array(fields[: len(fields) // 2 * 2], float).reshape(-1, 2)
    except ValueError as error:
        raise refusal from error
    if len(points) < 2 or not ((points >= -_SLACK) & (points <= 1 + _SLACK)).all():
        raise refusal
    if len(points) == 2:
        centre, size = points
        return np.concatenate([centre - size / 2, centre + size / 2])
    return np.concatenate([points.min(axis=0), points.max(axis=0)])


def _class_names(path: Path) -> dict[str, str]:
    """Return the name of each class by its number, from a data.yaml or a list of names, if there is one."""
    files = [path] if path.is_file() else sorted(path.rglob("*"))
    for file in files:
        names = None
        if file.name in _NAME_LISTS:
            names = file.read_text(encoding="utf-8-sig").splitlines()
        elif file.suffix.lower() in _SETTINGS:
            try:
                names = yaml.safe_load(file.read_bytes()).get("names")
            except (yaml.YAMLError, AttributeError) as error:
                raise LabelError(f"{file} is damaged. Export it again, or delete it.") from error
        if names:
            pairs = names.items() if isinstance(names, dict) else enumerate(names)
            return {str(number): str(name).strip() for number, name in pairs}
    return {}
