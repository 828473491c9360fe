"""Remembers what was read from each picture, so that no run reads it again."""

import json
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from phenoscout.errors import OutputError

_VERSION = 1
"""Raise it when the same picture and settings would give another answer."""


class Cache:
    """Each answer is stored as soon as it is known, so an interrupted run loses one at most."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        connection.execute("PRAGMA synchronous = OFF")
        connection.execute("CREATE TABLE IF NOT EXISTS answers (question TEXT PRIMARY KEY, answer TEXT)")

    def recall(self, question: Sequence[object]) -> Any:
        """The stored answer, or None."""
        key = json.dumps([_VERSION, *question])
        row = self._connection.execute("SELECT answer FROM answers WHERE question = ?", [key]).fetchone()
        return row and json.loads(row[0])

    def store(self, question: Sequence[object], answer: object) -> None:
        """For later runs."""
        row = [json.dumps([_VERSION, *question]), json.dumps(answer)]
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
