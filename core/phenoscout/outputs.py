"""Makes outputs appear whole or not at all, and never cost the user a file."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from defusedxml import ElementTree

from phenoscout.errors import OutputError
from phenoscout.publishing import DRAFT_PREFIX, first_in_use, publish
from phenoscout.urls import as_path

StrPath = str | os.PathLike[str]

IN_MEMORY_PREFIX = "phenoscout-in-memory-"
"""A script's data in memory is written to a temporary folder whose name begins with this."""

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_PROBE_BYTES = 4 << 20
_VRT_SOURCES = ("SourceFilename", "SourceDataset", "SrcDataSource")


def as_paths(given: StrPath | Sequence[StrPath] | None) -> list[Path]:
    """Return one path, several or none as a list."""
    if isinstance(given, str | os.PathLike):
        return [as_path(given)]
    return [as_path(path) for path in given or ()]


def as_texts(given: str | Sequence[str] | None) -> list[str]:
    """Return one text, several or none as a list."""
    return [given] if isinstance(given, str) else list(given or ())


def file_key(path: Path) -> str:
    """Return a key that changes when the file does, from its path, size and modification time."""
    status = path.stat()
    return f"{path.resolve()} {status.st_size} {status.st_mtime_ns}"


def require_suffix(path: Path, *suffixes: str) -> None:
    """Refuse a name that would hide the file's format from other programs."""
    if path.suffix.lower() not in suffixes:
        hint = (
            " For GeoParquet, give `table` too." if (path.suffix, *suffixes) == (".parquet", ".gpkg") else ""
        )
        raise OutputError(f"{path} must end in {' or '.join(suffixes)}, to name its format.{hint}")


def check_outputs(outputs: Sequence[Path], *, inputs: Sequence[Path] = (), overwrite: bool) -> None:
    """Refuse, before any work is done, outputs whose writing would lose something."""
    existing = [output for output in outputs if output.exists()]
    read = _files_read(inputs) if existing else {}
    for output in existing:
        for path, given in read.items():
            if output.samefile(path):
                relation = (
                    "is one of the inputs" if path == given.resolve() else f"is read by the input {given}"
                )
                raise OutputError(f"{output} {relation}. Choose another name for the output.")
        if output.is_dir():
            raise OutputError(f"{output} is a folder. Give the name of a file.")
        if not overwrite:
            raise OutputError(f"{output} exists. Choose another name, or replace it with `overwrite=True`.")
    if busy := first_in_use(existing):
        sign = f" ({busy.name}-wal lies beside it)" if Path(f"{busy}-wal").exists() else ""
        raise OutputError(
            f"{busy} is open in another program, such as QGIS{sign}. Close it there, or choose another name."
        )


@contextmanager
def staged(
    outputs: Sequence[Path], *, inputs: Sequence[Path] = (), amends: Sequence[Path] = (), overwrite: bool
) -> Iterator[dict[Path, Path]]:
    """Give each output a draft path in a folder of its own, and move all the drafts into place on success.

    The folders lie beside the outputs, so the moves are atomic and scratch files use the same disk. The
    outputs that the job `amends` lose nothing, and so need no `overwrite`.
    """
    new = [] if overwrite else [output for output in outputs if output not in amends]
    check_outputs(new, inputs=inputs, overwrite=False)
    check_outputs(outputs, inputs=inputs, overwrite=True)
    with ExitStack() as stack:
        drafts = {}
        for output in outputs:
            # This is no TemporaryDirectory, since on Windows a file keeps that one's owner-only access list.
            folder = output.absolute().with_name(DRAFT_PREFIX + secrets.token_hex(4))
            new_parents = [parent for parent in folder.parents if not os.path.exists(parent)]  # noqa: PTH110 (it never raises)
            stack.callback(_remove_if_empty, new_parents)
            try:
                folder.mkdir(parents=True)
            except OSError as error:
                raise OutputError(
                    f"Can't write in {output.parent}: {error.strerror}. Choose another folder."
                ) from error
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
            drafts[output] = folder / f"draft{output.suffix}"
        try:
            yield drafts
        except OSError as error:
            full = [output for output, draft in drafts.items() if _is_full(draft.parent)]
            cure = " Check that its disk has room." if full or error.errno in _NO_ROOM else ""
            raise OutputError(f"Couldn't finish {(full or outputs)[0]}: {error}.{cure}") from error
        publish(drafts, new=new)


def _remove_if_empty(folders: Sequence[Path]) -> None:
    """Remove the folders that were made for an output which was then never written."""
    with suppress(OSError):
        for folder in folders:
            folder.rmdir()


def _is_full(folder: Path) -> bool:
    """Return whether the folder's disk is full, by trying to grow the largest file in it.

    GDAL doesn't pass on why a write failed.
    """
    try:
        largest = max(folder.iterdir(), key=lambda path: path.stat().st_size, default=folder / "probe")
        with largest.open("ab") as file:
            file.write(os.urandom(_PROBE_BYTES))
    except OSError as error:
        return error.errno in _NO_ROOM
    return False


def _files_read(inputs: Sequence[Path]) -> dict[Path, Path]:
    """Map each existing file that is read to the input that leads to it. A VRT may read other VRTs."""
    read: dict[Path, Path] = {}
    waiting = [(path.resolve(), path) for path in reversed(inputs)]
    while waiting:
        path, given = waiting.pop()
        if path not in read and os.path.exists(path):  # noqa: PTH110 (a VRT may name what is no path)
            read[path] = given
            waiting += [(source.resolve(), given) for source in _vrt_sources(path)]
    return read


def _vrt_sources(path: Path) -> Iterator[Path]:
    if path.suffix.lower() == ".vrt":
        with suppress(ElementTree.ParseError, ValueError, OSError):
            for element in ElementTree.parse(path).iter():
                if element.tag in _VRT_SOURCES and element.text:
                    is_relative = element.get("relativeToVRT", element.get("relativetoVRT", "0")) != "0"
                    yield (path.parent if is_relative else Path()) / element.text
