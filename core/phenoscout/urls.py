"""A raster may lie on a web server. Its address then stands where a file's path would."""

import os
import re
import zlib
from contextlib import suppress
from functools import cached_property, total_ordering
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path, PurePosixPath
from typing import NamedTuple, cast
from urllib.parse import quote, unquote, urlencode, urlsplit
from urllib.request import Request, urlopen

from phenoscout.errors import RasterError

_ADDRESS = re.compile(r"(?:/vsicurl/)?(https?://.*)", re.IGNORECASE)
_TIMEOUT_S = 30


class Status(NamedTuple):
    """This tells one version of a file from another, under the names that `Path.stat` gives."""

    st_size: int
    st_mtime_ns: int


@total_ordering
class Url:
    """A URL answers what the jobs ask of a raster's `Path`.

    As text it lacks its query, so that a signed address's secret gets into no message and no record. For that
    reason it is no dataclass, which `asdict` would open.
    """

    def __init__(self, address: str) -> None:
        self.address = address

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Url) and self.address == other.address

    def __hash__(self) -> int:
        return hash(self.address)

    def __lt__(self, other: object) -> bool:
        return str(self) < str(other)

    def __str__(self) -> str:
        parts = urlsplit(self.address)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"

    __repr__ = __fspath__ = __str__

    def __getattr__(self, name: str) -> object:
        if name not in ("name", "stem", "suffix", "parent"):
            raise AttributeError(name)
        return getattr(PurePosixPath(unquote(urlsplit(self.address).path)), name)

    @property
    def for_gdal(self) -> str:
        """Return GDAL's name for the file. It retries a failed request, and looks for no files beside it."""
        patience = {"max_retry": 3, "retry_delay": 1, "low_speed_limit": 1, "low_speed_time": _TIMEOUT_S}
        options = {"use_head": "no", "empty_dir": "yes", "connecttimeout": _TIMEOUT_S}
        # GDAL keeps what it has read under the address, so each version of the file needs its own.
        url = f"{self._quoted}#{self.stat().st_mtime_ns}"
        return "/vsicurl?" + urlencode(patience | options | {"url": url}, quote_via=quote)

    def absolute(self) -> "Url":
        """Return the URL itself."""
        return self

    resolve = absolute

    def is_file(self) -> bool:
        """Return whether the server gives the file."""
        with suppress(RasterError):
            return bool(self.stat())
        return False

    exists = is_file

    def is_dir(self) -> bool:
        """Return False, since a URL stands for one raster."""
        return False

    def stat(self) -> Status:
        """Return the file's size and version, and refuse a file that can't be read in parts."""
        return self._status

    @property
    def _quoted(self) -> str:
        return quote(self.address.partition("#")[0], safe="%/:=&?~+!$,;'@()*[]")

    @cached_property
    def _status(self) -> Status:
        if "@" in urlsplit(self.address).netloc:
            raise RasterError(f"{self} has a password in its address. Give a signed address instead.")
        try:
            request = Request(self._quoted, headers={"Range": "bytes=0-0"})
            with urlopen(request, timeout=_TIMEOUT_S) as reply:  # nosec B310
                size = reply.headers.get("Content-Range", "").rpartition("/")[2]
                version = f"{size} {reply.headers['ETag']} {reply.headers['Last-Modified']}"
                is_partial = reply.status == HTTPStatus.PARTIAL_CONTENT
        except (OSError, ValueError, HTTPException) as error:
            raise RasterError(f"{self} can't be fetched: {error}. Check the address.") from None
        if not (is_partial and size.isdecimal()):
            raise RasterError(
                f"The server of {self} sends no parts of a file. Download it, and give its path."
            )
        return Status(int(size), zlib.crc32(version.encode()))


def is_url(given: object) -> bool:
    """Return whether a value is a web address."""
    return isinstance(given, Url) or (isinstance(given, str) and bool(_ADDRESS.fullmatch(given)))


def as_path(given: str | os.PathLike[str]) -> Path:
    """Return a path as a `Path`, and a web address as a `Url`, which stands in for one."""
    if isinstance(given, str) and (address := _ADDRESS.fullmatch(given)):
        given = Url(address[1])
    return cast(Path, given) if isinstance(given, Url) else Path(given)
