"""Remembers what was read from each picture, so that no run reads it again."""

import json
import sqlite3
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from phenoscout.errors import OutputError

_VERSION = 2
"""Raise it when the same picture and settings would give another answer."""


class Cache:
    """Each answer is stored as soon as it is known, so an interrupted run loses one at most."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        connection.execute("PRAGMA synchronous = OFF")
        connection.execute("CREATE TABLE IF NOT EXISTS answers (question TEXT PRIMARY KEY, answer TEXT)")

    def recall(self, question: Sequence[object]) -> Any:
        """The stored answer, or None if there is none or it is damaged."""
        query = "SELECT CAST(answer AS BLOB) FROM answers WHERE question = ?"
        row = self._connection.execute(query, [json.dumps([_VERSION, *question])]).fetchone()
        checksum, _, text = (row[0] if row and row[0] else b"").partition(b" ")
        return json.loads(text) if text and checksum == b"%d" % zlib.crc32(text) else None

    def store(self, question: Sequence[object], answer: object) -> None:
        """For later runs."""
        text = json.dumps(answer)
        row = [json.dumps([_VERSION, *question]), f"{zlib.crc32(text.encode())} {text}"]
        self._connection.execute("REPLACE INTO answers VALUES (?, ?)", row)

    def remember(self, question: Sequence[object], work: Callable[[], Any]) -> Any:
        """The stored answer, or else that of `work`."""
        if (answer := self.recall(question)) is None:
            self.store(question, answer := work())
        return answer


@contextmanager
def open_cache(path: Path | None) -> Iterator[Cache]:
    """The cache in a file, or one that lasts for this run."""
    try:
        with closing(
            sqlite3.connect(path.absolute() if path else ":memory:", 60, isolation_level=None)
        ) as db:
            yield Cache(db)
    except sqlite3.Error as error:
        raise OutputError(
            f"The cache {path} can't be used: {error}. Delete it, or name another with --cache."
        ) from error
