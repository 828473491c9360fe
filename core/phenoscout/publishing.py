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
_LAYER_SUFFIXES = (".gpkg", ".shp", ".dbf", ".tif", ".tiff")
"""A GIS holds these open, and would go on showing the old file."""


def first_in_use(outputs: Sequence[Path]) -> Path | None:
    """An existing output that another program holds open."""
    layers = [output for output in outputs if output.suffix.lower() in _LAYER_SUFFIXES and output.exists()]
    held = _held_elsewhere(layers) if layers else []
    # SQLite would replay the old file's write-ahead log into the new file, and ruin it.
    return next((layer for layer in layers if layer in held or Path(f"{layer}-wal").exists()), None)


def publish(drafts: Mapping[Path, Path], *, overwrite: bool) -> None:
    """Move each draft onto its output. If one place is taken, all stay, and the drafts are kept beside."""
    taken = [] if overwrite else [output for output in drafts if output.exists()]
    if blocked := next(iter(taken), None) or first_in_use(list(drafts)) or _replace_all(drafts):
        kept = _keep_beside(drafts)
        raise OutputError(
            f"{blocked} is in use by another program, so nothing was replaced, and the new result is in "
            f"{' and '.join(map(str, kept))}."
        )


def _replace_all(drafts: Mapping[Path, Path]) -> Path | None:
    """Returns the output that couldn't be replaced, if any, after undoing the others."""
    # The last needs no copy to go back to, so it is the largest.
    outputs = sorted(drafts, key=lambda output: output.stat().st_size if output.exists() else 0)
    done: list[Path] = []
    try:
        for output in outputs:
            if output.exists() and output != outputs[-1]:
                _link_or_copy(output, _earlier(drafts[output]))
            try:
                drafts[output].replace(output)
            except PermissionError:
                return output
            done.append(output)
    except OSError as error:
        raise OutputError(f"Couldn't replace {output}: {error.strerror}. Nothing was replaced.") from error
    finally:
        for undone in done if len(done) < len(outputs) else ():
            undone.replace(drafts[undone])
            if _earlier(drafts[undone]).exists():
                _earlier(drafts[undone]).replace(undone)
    return None


def _earlier(draft: Path) -> Path:
    return draft.with_name("earlier")


def _link_or_copy(path: Path, copy: Path) -> None:
    """Memory sticks have no hard links."""
    try:
        os.link(path, copy)
    except OSError:
        shutil.copy2(path, copy)


def _keep_beside(drafts: Mapping[Path, Path]) -> list[Path]:
    """Several files keep their names, by which they find each other, in a new folder."""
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
    if sys.platform == "win32":
        return [path for path in paths if not _can_rename(path)]
    held = set()
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.pid != os.getpid():
                held |= {file.path for file in process.open_files()}
    return [path for path in paths if str(path.resolve()) in held]


def _can_rename(path: Path) -> bool:
    """Windows refuses that for an open file, even if the name stays."""
    try:
        path.rename(path)
    except PermissionError:
        return False
    return True
