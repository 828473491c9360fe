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
        self._connection, self.hits = connection, 0
        connection.execute("PRAGMA synchronous = OFF")
        connection.execute("CREATE TABLE IF NOT EXISTS answers (question TEXT PRIMARY KEY, answer TEXT)")

    def remember(self, question: Sequence[object], work: Callable[[], Any]) -> Any:
        """The stored answer, or else that of `work`."""
        key = json.dumps([_VERSION, *question])
        if row := self._connection.execute("SELECT answer FROM answers WHERE question = ?", [key]).fetchone():
            self.hits += 1
            return json.loads(row[0])
        answer = work()
        self._connection.execute("REPLACE INTO answers VALUES (?, ?)", [key, json.dumps(answer)])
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


def file_key(path: Path) -> str:
    """Changes when the file does."""
    status = path.stat()
    return f"{path.resolve()} {status.st_size} {status.st_mtime_ns}"
