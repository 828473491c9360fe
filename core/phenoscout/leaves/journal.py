"""A run keeps its finished work beside its output, so that the same command can resume from there."""

import json
import shutil
import sqlite3
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

from phenoscout.errors import OutputError, ResumeWarning, listed, warn
from phenoscout.publishing import DRAFT_PREFIX

Kind = Literal["prediction", "block"]

_APPLICATION_ID = 0x5048454E
_CHECKSUM_BYTES = 4


class Journal:
    """A journal stores numbered predictions and blocks, each whole or not at all, with a checksum."""

    def __init__(self, path: Path, database: sqlite3.Connection) -> None:
        self._path = path
        self._database = database

    def begin(self, job: Mapping[str, object]) -> None:
        """Start or resume `job`, and discard stored work that is damaged or belongs to another job.

        `job` holds all that bears on the result.
        """
        job = json.loads(json.dumps(job, default=str))
        earlier = self._read_note("job") or {}
        if changed := [name for name in job if job[name] != earlier.get(name)]:
            if self.holds_work():
                warn(
                    f"The interrupted run differed in its {listed(changed)}, so this one starts afresh.",
                    ResumeWarning,
                )
            self._database.execute("DELETE FROM work")
        self._write_note("job", job)
        self._drop_damaged()

    def replace_drafts(self, folders: Sequence[Path]) -> None:
        """Note this run's draft folders, and remove those that a killed run left."""
        for folder in map(Path, self._read_note("drafts") or []):
            # A journal may have been copied along with its folder, while the first run still goes on.
            if folder.name.startswith(DRAFT_PREFIX) and self._read_note("place") == str(self._path.resolve()):
                shutil.rmtree(folder, ignore_errors=True)
        self._write_note("drafts", [str(folder) for folder in folders])
        self._write_note("place", str(self._path.resolve()))

    def holds_work(self) -> bool:
        """Return whether any prediction or block is stored."""
        return bool(self._database.execute("SELECT 1 FROM work LIMIT 1").fetchone())

    def numbers(self, kind: Kind) -> set[int]:
        """Return the numbers of the stored items of this kind."""
        return {n for (n,) in self._database.execute("SELECT number FROM work WHERE kind = ?", [kind])}

    def get(self, kind: Kind, number: int) -> bytes:
        """Return a stored prediction or block, without its checksum."""
        query = "SELECT data FROM work WHERE kind = ? AND number = ?"
        return bytes(self._database.execute(query, [kind, number]).fetchone()[0][_CHECKSUM_BYTES:])

    def put(self, kind: Kind, number: int, data: bytes) -> None:
        """Store a prediction or block with its checksum, in place of any with the same kind and number."""
        self._database.execute(
            "REPLACE INTO work VALUES (?, ?, ?)", [kind, number, _checksum(kind, number, data) + data]
        )

    def drop_predictions(self, before: int) -> None:
        """Delete the predictions numbered below `before`, which no block needs any more."""
        self._database.execute("DELETE FROM work WHERE kind = 'prediction' AND number < ?", [before])

    def _drop_damaged(self) -> None:
        """Delete the items whose checksum is wrong, and warn of them.

        Blocks are written in order, so those after a damaged one go too.
        """
        rows = self._database.execute("SELECT rowid, kind, number, CAST(data AS BLOB) FROM work")
        damaged = [
            (row,)
            for row, kind, number, data in rows
            if not data or data[:_CHECKSUM_BYTES] != _checksum(kind, number, data[_CHECKSUM_BYTES:])
        ]
        self._database.executemany("DELETE FROM work WHERE rowid = ?", damaged)
        blocks = self.numbers("block")
        first_gap = min(set(range(len(blocks) + 1)) - blocks)
        self._database.execute("DELETE FROM work WHERE kind = 'block' AND number > ?", [first_gap])
        if damaged:
            warn(
                f"Part of {self._path}, from the interrupted run, is damaged. That part is measured again.",
                ResumeWarning,
            )

    def _read_note(self, name: str) -> Any:
        """Return a note's value, or None if it is missing or damaged."""
        row = self._database.execute(
            "SELECT CAST(value AS BLOB) FROM notes WHERE name = ?", [name]
        ).fetchone()
        try:
            return row and json.loads(row[0])
        except (TypeError, ValueError):
            return None

    def _write_note(self, name: str, value: object) -> None:
        self._database.execute("REPLACE INTO notes VALUES (?, ?)", [name, json.dumps(value)])


@contextmanager
def open_journal(output: Path) -> Iterator[Journal]:
    """Open the journal beside `output`, which only one run can hold at a time.

    It is removed when the run succeeds, or fails with nothing finished.
    """
    path = output.with_name(f"{output.name}.resume")
    is_disposable = False
    try:
        with closing(sqlite3.connect(path.absolute(), timeout=0, isolation_level=None)) as database:
            journal = _locked(path, database)
            try:
                yield journal
                is_disposable = True
            finally:
                with suppress(sqlite3.Error):
                    is_disposable = is_disposable or not journal.holds_work()
    except sqlite3.Error as error:
        raise _as_output_error(error, output, path) from error
    finally:
        if is_disposable:
            with suppress(OSError):
                path.unlink()


def _checksum(kind: str, number: int, data: bytes) -> bytes:
    return zlib.crc32(data, zlib.crc32(f"{kind} {number}".encode())).to_bytes(_CHECKSUM_BYTES)


def _locked(path: Path, database: sqlite3.Connection) -> Journal:
    """Lock the database, create its tables if it is new, and refuse it if it isn't a journal.

    The system frees SQLite's lock however the process ends.
    """
    database.executescript("PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = NORMAL; BEGIN EXCLUSIVE")
    if database.execute("SELECT 1 FROM sqlite_master").fetchone() is None:
        database.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
        database.execute("CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT)")
        database.execute("CREATE TABLE work (kind TEXT, number INT, data BLOB, PRIMARY KEY (kind, number))")
    if database.execute("PRAGMA application_id").fetchone() != (_APPLICATION_ID,):
        raise OutputError(f"{path} is not Phenoscout's. Move it away, or choose another name for the output.")
    database.execute("COMMIT")
    return Journal(path, database)


def _as_output_error(error: sqlite3.Error, output: Path, path: Path) -> OutputError:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code == sqlite3.SQLITE_BUSY:
        return OutputError(f"Another run is writing {output}. Wait for it, or choose another name.")
    if code in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT):
        return OutputError(f"{path}, from an interrupted run, is damaged. Delete it to start afresh.")
    cure = " Check that its disk has room." if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR) else ""
    return OutputError(
        f"Couldn't write {path}: {error}.{cure} The same command goes on from what is finished."
    )
