"""Outputs appear whole or not at all, and never cost the user a file."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from phenoscout.errors import OutputError

StrPath = str | os.PathLike[str]
DRAFT_PREFIX = ".phenoscout-"


def as_paths(given: StrPath | Sequence[StrPath] | None) -> list[Path]:
    """One path, several or none, as a list."""
    return [Path(given)] if isinstance(given, str | os.PathLike) else [Path(path) for path in given or ()]


def file_key(path: Path) -> str:
    """Changes when the file does."""
    status = path.stat()
    return f"{path.resolve()} {status.st_size} {status.st_mtime_ns}"


def require_suffix(path: Path, *suffixes: str) -> None:
    """Refuse a name that would hide the file's format from other programs."""
    if path.suffix.lower() not in suffixes:
        raise OutputError(f"{path} must end in {' or '.join(suffixes)}, to name its format.")


def check_outputs(outputs: Sequence[Path], *, inputs: Sequence[Path] = (), overwrite: bool) -> None:
    """Refuse, before any work is done, outputs whose writing would lose something."""
    for output in outputs:
        _check(output, inputs, overwrite)


@contextmanager
def staged(
    outputs: Sequence[Path], *, inputs: Sequence[Path] = (), overwrite: bool
) -> Iterator[dict[Path, Path]]:
    """Give each output a draft path in a folder of its own, and move the drafts into place on success.

    The folders lie beside the outputs, so the moves are atomic and scratch files use the same disk.
    """
    check_outputs(outputs, inputs=inputs, overwrite=overwrite)
    with ExitStack() as stack:
        drafts = {}
        for output in outputs:
            try:
                output.parent.mkdir(parents=True, exist_ok=True)
                folder = tempfile.TemporaryDirectory(prefix=DRAFT_PREFIX, dir=output.parent)
            except OSError as error:
                raise OutputError(
                    f"Can't write in {output.parent}: {error.strerror}. Choose another folder."
                ) from error
            drafts[output] = Path(stack.enter_context(folder)).absolute() / f"draft{output.suffix}"
        try:
            yield drafts
        except OSError as error:
            raise OutputError(
                f"Couldn't finish {outputs[0]}: {error}. Check that its disk has room."
            ) from error
        blocked = [_publish(draft, output, overwrite) for output, draft in drafts.items()]
        if any(blocked):
            raise OutputError(" ".join(filter(None, blocked)))


def _check(output: Path, inputs: Sequence[Path], overwrite: bool) -> None:
    if not output.exists():
        return
    if any(path.exists() and output.samefile(path) for path in inputs):
        raise OutputError(f"{output} is one of the inputs. Choose another name for the output.")
    if output.is_dir():
        raise OutputError(f"{output} is a folder. Give the name of a file.")
    if not overwrite:
        raise OutputError(f"{output} exists. Choose another name, or replace it with --overwrite.")
    if _in_use(output):
        raise OutputError(
            f"{output} is open in another program, such as QGIS ({output.name}-wal lies beside it). "
            "Close it there, or choose another name."
        )


def _in_use(output: Path) -> bool:
    # SQLite would replay the old file's write-ahead log into the new file, and ruin it.
    return output.exists() and Path(f"{output}-wal").exists()


def _publish(draft: Path, output: Path, overwrite: bool) -> str | None:
    """Move a draft into place. If the place was taken meanwhile, keep it beside and say so."""
    if not _in_use(output) and (overwrite or not output.exists()):
        try:
            draft.replace(output)
        except PermissionError:
            pass
        else:
            return None
    kept = output.with_stem(f"{output.stem}-{draft.parent.name.removeprefix(DRAFT_PREFIX)}")
    draft.replace(kept)
    return f"{output} is in use by another program, so the new result is in {kept}."
