"""A review's leaves go to a web page, and its verdicts come back as a table."""

import base64
import re
from contextlib import suppress
from pathlib import Path

from phenoscout.errors import ReviewWarning, TableError, listed, warn
from phenoscout.pages import write_page
from phenoscout.plots.review_file import Review, as_verdict
from phenoscout.vector.reading import read_rows
from phenoscout.vector.tables import id_key, read_table

_PLAIN_NAME = re.compile(r"\w[\w .,+()-]*")
"""Within double quotes, such a name means the same to every shell."""


def write_review_page(path: Path, review: Review, file_name: str) -> None:
    """Write the page of a review whose file has this name."""
    jpegs = {row["leaf_id"]: row["jpeg"] for _, row in read_rows(review.path, "pictures")}
    leaves = [
        {
            "id": str(leaf_id),
            "verdict": review.verdicts.get(leaf_id),
            "picture": f"data:image/jpeg;base64,{base64.b64encode(jpegs[leaf_id]).decode()}",
        }
        for leaf_id in review.sample
    ]
    argument = f'"{file_name}"' if _PLAIN_NAME.fullmatch(file_name) else "REVIEW.gpkg"
    write_page(
        path,
        "review/page.html",
        name=Path(review.record["inputs"]["leaves"]["path"]).name,
        file_name=file_name,
        command=f"phenoscout review {argument} -o {argument} --verdicts verdicts.csv",
        key=_sample_key(review),
        store=_store_key(review),
        leaves=leaves,
    )


def is_page_of(path: Path, review: Review) -> bool:
    """Return whether a file is a page of this very review."""
    with suppress(OSError):
        return f'"{_store_key(review)}"'.encode() in path.read_bytes()
    return False


def with_verdicts_of(path: Path, review: Review, *, overwrite: bool) -> dict[int, str]:
    """Return the review's verdicts with a table's added, and refuse a table of other leaves."""
    table = read_table(path, "verdict")
    leaf_ids = {str(leaf_id): leaf_id for leaf_id in review.sample}
    named = [id_key(text) for text in table.columns[table.require("leaf_id")]]
    keys = set(table.columns.get("review", [])) - {"", _sample_key(review)}
    if keys or not leaf_ids.keys() >= set(named):
        strangers = listed((name for name in named if name not in leaf_ids), 5) or "another flight's"
        raise TableError(f"{path} is not of the review {review.path}. Its leaves are {strangers}.")
    verdicts = [as_verdict(text, path) for text in table.columns[table.require("verdict")]]
    given = {leaf_ids[name]: verdict for name, verdict in zip(named, verdicts, strict=True) if verdict}
    if overwrite:
        return review.verdicts | given
    judged = given | review.verdicts
    if numbers := [
        n for n, leaf in enumerate(review.sample, 1) if leaf in given and given[leaf] != judged[leaf]
    ]:
        warn(
            f"{path} differs from {review.path} on the leaves numbered {listed(numbers, 10)}, and may be an "
            "older download. The review keeps its own. To take the table's, give `overwrite=True`.",
            ReviewWarning,
        )
    return judged


def _sample_key(review: Review) -> str:
    return f"review-{review.record['key']}"


def _store_key(review: Review) -> str:
    """Return the name under which a browser keeps the verdicts."""
    return f"review-{review.record['id']}"
