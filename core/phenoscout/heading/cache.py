"""Caches what was read from each picture, so that no later run reads it again."""

import json
import sqlite3
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from phenoscout.errors import OutputError

_VERSION = 2
"""This is part of every key. Raise it when the same picture and settings would give another value."""


class Cache:
    """The cache keeps JSON values under their keys in SQLite.

    Each value is stored as soon as it is known, so an interrupted run loses one at most.
    """

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        connection.execute("PRAGMA synchronous = OFF")
        connection.execute("CREATE TABLE IF NOT EXISTS answers (question TEXT PRIMARY KEY, answer TEXT)")

    def get(self, key: Sequence[object]) -> Any:
        """Return the stored value, or None if there is none or it is damaged."""
        query = "SELECT CAST(answer AS BLOB) FROM answers WHERE question = ?"
        row = self._connection.execute(query, [json.dumps([_VERSION, *key])]).fetchone()
        if not (row and row[0]):
            return None
        checksum, _, text = row[0].partition(b" ")
        return json.loads(text) if text and checksum == b"%d" % zlib.crc32(text) else None

    def store(self, key: Sequence[object], value: object) -> None:
        """Store a value, with its checksum, for later runs."""
        text = json.dumps(value)
        row = [json.dumps([_VERSION, *key]), f"{zlib.crc32(text.encode())} {text}"]
        self._connection.execute("REPLACE INTO answers VALUES (?, ?)", row)

    def get_or_compute(self, key: Sequence[object], compute: Callable[[], Any]) -> Any:
        """Return the stored value, or else compute it, store it and return it."""
        value = self.get(key)
        if value is None:
            value = compute()
            self.store(key, value)
        return value


@contextmanager
def open_cache(path: Path | None) -> Iterator[Cache]:
    """Open the cache in a file, or with no path one in memory that lasts for this run."""
    try:
        database = path.absolute() if path else ":memory:"
        with closing(sqlite3.connect(database, timeout=60, isolation_level=None)) as db:
            yield Cache(db)
    except sqlite3.Error as error:
        raise OutputError(
            f"The cache {path} can't be used: {error}. Delete it, or name another with `cache`."
        ) from error
