"""Moves finished drafts onto their outputs: all of them, or none."""

import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from phenoscout.errors import OutputError

DRAFT_PREFIX = ".phenoscout-"
"""The names of the hidden folders that hold drafts begin with this."""
_LAYER_SUFFIXES = (".gpkg", ".shp", ".dbf", ".tif", ".tiff")
"""A GIS holds files of these kinds open, and would go on showing the old file if one were replaced."""


def first_in_use(outputs: Sequence[Path]) -> Path | None:
    """Return the first existing layer among the outputs that another program holds open, or None."""
    layers = [output for output in outputs if output.suffix.lower() in _LAYER_SUFFIXES and output.exists()]
    held = _held_elsewhere(layers) if layers else []
    # SQLite would replay the old file's write-ahead log into the new file, and ruin it.
    return next((layer for layer in layers if layer in held or Path(f"{layer}-wal").exists()), None)


def publish(drafts: Mapping[Path, Path], *, new: Sequence[Path]) -> None:
    """Move each draft onto its output. Those that are `new` must not exist.

    If any output is taken or in use, none is replaced. The drafts are then kept beside the outputs, and the
    error says where.
    """
    taken = [output for output in new if output.exists()]
    if taken:
        cause = f"{taken[0]} was made by another program meanwhile"
    elif locked := first_in_use(list(drafts)) or _replace_all(drafts):
        cause = f"{locked} is in use by another program"
    else:
        return
    kept = " and ".join(map(str, _keep_beside(drafts)))
    raise OutputError(f"{cause}, so nothing was replaced, and the new result is in {kept}.")


def _replace_all(drafts: Mapping[Path, Path]) -> Path | None:
    """Replace every output with its draft. If one is locked, undo the others and return that one."""
    # The last needs no copy to go back to, so it is the largest.
    outputs = sorted(drafts, key=lambda output: output.stat().st_size if output.exists() else 0)
    done: list[Path] = []
    try:
        for output in outputs:
            if output.exists() and output != outputs[-1]:
                _link_or_copy(output, _backup_path(drafts[output]))
            try:
                drafts[output].replace(output)
            except PermissionError:
                return output
            done.append(output)
    except OSError as error:
        raise OutputError(f"Couldn't replace {output}: {error.strerror}. Nothing was replaced.") from error
    finally:
        if len(done) < len(outputs):
            for undone in done:
                undone.replace(drafts[undone])
                backup = _backup_path(drafts[undone])
                if backup.exists():
                    backup.replace(undone)
    return None


def _backup_path(draft: Path) -> Path:
    return draft.with_name("earlier")


def _link_or_copy(path: Path, copy: Path) -> None:
    """Make a hard link to a file, or a copy where there are no hard links, as on memory sticks."""
    try:
        os.link(path, copy)
    except OSError:
        shutil.copy2(path, copy)


def _keep_beside(drafts: Mapping[Path, Path]) -> list[Path]:
    """Move the drafts to new names beside their outputs, and return where they are.

    Several files go into a new folder, so that they keep the names by which they find each other.
    """
    (output, draft), *others = drafts.items()
    tag = draft.parent.name.removeprefix(DRAFT_PREFIX)
    if not others:
        return [draft.replace(output.with_stem(f"{output.stem}-{tag}"))]
    folders = {output: output.parent / f"new-{tag}" for output in drafts}
    for output, folder in folders.items():
        folder.mkdir(exist_ok=True)
        drafts[output].replace(folder / output.name)
    return list(dict.fromkeys(folders.values()))


def _held_elsewhere(paths: Sequence[Path]) -> list[Path]:
    """Return those of the files that another process has open."""
    if sys.platform == "win32":
        return [path for path in paths if not _can_rename(path)]
    held = set()
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.pid != os.getpid():
                held |= {file.path for file in process.open_files()}
    return [path for path in paths if str(path.resolve()) in held]


def _can_rename(path: Path) -> bool:
    """Return whether a file can be renamed. Windows refuses for an open file, even to the same name."""
    try:
        path.rename(path)
    except PermissionError:
        return False
    return True
