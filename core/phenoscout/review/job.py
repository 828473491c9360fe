"""The review job draws leaves for a person to judge, and reports the model's errors from the verdicts."""

import base64
import hashlib
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from phenoscout.api.public import public
from phenoscout.api.types import TableInput
from phenoscout.errors import LayerError, OutputError, ReviewWarning, TableError, listed, require_range, warn
from phenoscout.incidence.error_rates import VERDICTS, Rate
from phenoscout.outputs import StrPath, as_paths, require_suffix, staged
from phenoscout.pages import write_page
from phenoscout.plots.leaf_file import LeafFile
from phenoscout.plots.review_file import MIN_JUDGED, Review, as_verdict
from phenoscout.progress import Progress, ProgressCallback, ignore_progress
from phenoscout.review.pictures import LeafPictures, leaves_by_id
from phenoscout.review.sampling import Sample, draw_sample
from phenoscout.vector.geopackage import (
    GeoPackage,
    Layer,
    describe_file,
    find_described,
    job_of,
    read_rows,
    with_relative_path,
)
from phenoscout.vector.styles import rule_style, with_choices
from phenoscout.vector.tables import id_key, read_table

MAX_SIZE = 2000
_DEFAULT_SIZE = 100
_STYLE = rule_style(
    [
        ("To judge", '"verdict" IS NULL', "255,200,0,255"),
        ("Judged", '"verdict" IS NOT NULL', "0,114,178,255"),
    ],
    hollow_mm=0.6,
)
REVIEW = Layer(
    "review",
    "MultiPolygon",
    {"number": "int", "leaf_id": "int64", "verdict": "str"},
    with_choices(_STYLE, {"verdict": VERDICTS}, preset=False),
)
_PICTURES = Layer("pictures", "None", {"leaf_id": "int64", "jpeg": "bytes"})


@dataclass(frozen=True)
class ReviewSummary:
    """This summary says how far a review is, and what it shows.

    `false_alarms` is the share of healthy leaves that the model flags, and `misses` that of diseased leaves
    that it doesn't. `incidence` is the flight's, by the verdicts. A figure that they don't give is None.
    `obstacle` says why the review can't correct incidence yet.
    """

    output: Path
    page: Path | None
    leaves: int
    verdicts: dict[str, int]
    false_alarms: Rate | None
    misses: Rate | None
    not_leaves: Rate | None
    incidence: Rate | None
    obstacle: str | None


@public
def review_leaves(
    leaves: StrPath,
    output: StrPath,
    *,
    size: int | None = None,
    page: StrPath | None = None,
    verdicts: TableInput | None = None,
    seed: int = 0,
    pictures: StrPath | Sequence[StrPath] | None = None,
    overwrite: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> ReviewSummary:
    """Draw leaves for you to judge, and report the model's false alarms and misses on this flight.

    It writes the layer `review`, whose field `verdict` you fill in: in QGIS's panel, or in the `page`. If
    `output` is a review of these leaves already, it is taken up with its verdicts, and nothing of it is lost.

    Args:
        leaves: The leaves of a mosaic or of photos; or the review itself.
        output: The GeoPackage to write, or to go on with.
        size: The number of leaves to judge. The default is 100. A larger one adds leaves to an earlier
            review.
        page: Also write this HTML file, in which the leaves can be judged without QGIS.
        verdicts: The table of verdicts that such a page has downloaded.
        seed: Another seed draws other leaves.
        pictures: The mosaic, or the folder of photos, if it has moved.
        overwrite: Replace existing outputs, once the new ones are whole. A review with verdicts never is.
        progress: A function that is called with each `Progress`. Raise from it to cancel.

    Raises:
        PhenoscoutError: An input or option doesn't suit. Earlier outputs are left as they were.

    Examples:
        >>> review = phenoscout.review_leaves("leaves.gpkg", "mine.gpkg", size=30, page="mine.html")
        >>> review.leaves, review.verdicts, review.misses
        (30, {}, None)
    """
    source = Path(leaves)
    output = Path(output)
    require_suffix(output, ".gpkg")
    if page:
        require_suffix(Path(page), ".html")
    if size is not None:
        require_range("--size", size, MIN_JUDGED, MAX_SIZE)
    require_range("--seed", seed, 0, 2**31)
    is_review = job_of(source) == "review"
    earlier = Review(source) if is_review else _review_to_take_up(output, LeafFile(source), seed)
    judged = earlier.verdicts if earlier else {}
    if verdicts:
        if earlier is None:
            raise LayerError(f"--verdicts belong to an earlier review, and {output} is none of these leaves.")
        judged = judged | _read_verdicts(Path(verdicts), earlier)
    is_taken_up = bool(earlier and output.exists() and output.samefile(earlier.path))
    is_unchanged = bool(
        earlier and is_taken_up and judged == earlier.verdicts and (size or 0) <= len(earlier.sample)
    )

    if not is_unchanged:
        if not is_taken_up and job_of(output) == "review" and Review(output).verdicts:
            raise OutputError(f"{output} has verdicts that would be lost. Choose another name.")
        inputs = [*([] if is_review else [source]), *as_paths(pictures), *as_paths(verdicts)]
        with staged([output], inputs=inputs, overwrite=overwrite or is_taken_up) as drafts:
            if earlier and (size or 0) <= len(earlier.sample):
                _copy_review(drafts[output], earlier, judged, output)
            else:
                file = earlier.leaves() if earlier and is_review else LeafFile(source)
                seed = earlier.record["seed"] if earlier else seed
                sample = draw_sample(file, size or _DEFAULT_SIZE, seed, progress)
                _write_review(
                    drafts[output], output, file, sample, seed, judged, as_paths(pictures), progress
                )
    review = Review(output)
    if page:
        with staged([Path(page)], overwrite=overwrite or is_taken_up) as drafts:
            _write_page(drafts[Path(page)], review)
    for caution in review.cautions:
        warn(caution, ReviewWarning)
    return _summary(review, Path(page) if page else None)


def _review_to_take_up(output: Path, file: LeafFile, seed: int) -> Review | None:
    """Return the review that `output` is, if it is of these leaves and this seed."""
    review = Review(output) if job_of(output) == "review" else None
    return review if review and review.record["seed"] == seed and review.is_of(file) else None


def _write_review(
    draft: Path,
    output: Path,
    file: LeafFile,
    sample: Sample,
    seed: int,
    judged: dict[int, str],
    pictures: Sequence[Path],
    progress: ProgressCallback,
) -> None:
    """Write the sampled leaves with their pictures. `output` is where the draft will be."""
    leaves = leaves_by_id(file, sample.leaf_ids)
    package = GeoPackage(draft, file.crs, [REVIEW, _PICTURES])
    jpegs = []
    with ExitStack() as stack:
        reader = LeafPictures(file, file.pixel_card, pictures, stack)
        for done, leaf in enumerate(leaves):
            progress(Progress("Cutting out leaves", done, len(leaves)))
            jpegs.append((None, {"leaf_id": leaf[1]["leaf_id"], "jpeg": reader.of(leaf).as_jpeg()}))
    package.append(_PICTURES, jpegs)
    package.append(REVIEW, (
        (shape, {"number": number, "leaf_id": fields["leaf_id"], "verdict": judged.get(fields["leaf_id"])})
        for number, (shape, fields) in enumerate(leaves, 1)
    ))  # fmt: skip
    described = [
        {
            "leaf_id": fields["leaf_id"],
            "stratum": stratum,
            "lesions": fields["lesions"],
            "area_cm2": round(fields["plan_area_cm2"], 1),
        }
        for (_, fields), stratum in zip(leaves, sample.strata, strict=True)
    ]
    if lost := judged.keys() - set(sample.leaf_ids):
        raise LayerError(
            f"{file.path} has changed, and {len(lost)} verdicts would be lost. Choose another name."
        )
    package.record("review", {
        "date": file.day,
        "inputs": {"leaves": with_relative_path(describe_file(file.path), output)},
        "seed": seed,
        "key": hashlib.sha256(str(described[:MIN_JUDGED]).encode()).hexdigest()[:12],
        "models": file.models,
        "leaves": sample.leaves,
        "shares": sample.shares,
        "sample": described,
    })  # fmt: skip


def _copy_review(draft: Path, review: Review, judged: dict[int, str], output: Path) -> None:
    """Write a review again, with these verdicts. That needs neither its leaves nor their mosaic."""
    package = GeoPackage(draft, review.crs, [REVIEW, _PICTURES])
    package.append(_PICTURES, read_rows(review.path, _PICTURES.name))
    rows = read_rows(review.path, REVIEW.name)
    package.append(REVIEW, ((shape, {**row, "verdict": judged.get(row["leaf_id"])}) for shape, row in rows))
    leaves = review.record["inputs"]["leaves"] | {
        "path": str(find_described(review.record["inputs"]["leaves"], review.path))
    }
    package.record("review", review.record | {"inputs": {"leaves": with_relative_path(leaves, output)}})


def _read_verdicts(path: Path, review: Review) -> dict[int, str]:
    """Read a table of verdicts, and refuse one that is of another review."""
    table = read_table(path, "verdict")
    leaf_ids = {str(leaf_id): leaf_id for leaf_id in review.sample}
    named = [id_key(text) for text in table.columns[table.require("leaf_id")]]
    keys = set(table.columns.get("review", [])) - {"", f"review-{review.record['key']}"}
    if keys or not leaf_ids.keys() >= set(named):
        strangers = listed((name for name in named if name not in leaf_ids), 5) or "another flight's"
        raise TableError(f"{path} is not of the review {review.path}. Its leaves are {strangers}.")
    verdicts = [as_verdict(text, path) for text in table.columns[table.require("verdict")]]
    return {leaf_ids[name]: verdict for name, verdict in zip(named, verdicts, strict=True) if verdict}


def _write_page(path: Path, review: Review) -> None:
    jpegs = {row["leaf_id"]: row["jpeg"] for _, row in read_rows(review.path, _PICTURES.name)}
    leaves = [
        {
            "id": str(leaf_id),
            "verdict": review.verdicts.get(leaf_id),
            "picture": f"data:image/jpeg;base64,{base64.b64encode(jpegs[leaf_id]).decode()}",
        }
        for leaf_id in review.sample
    ]
    name = Path(review.record["inputs"]["leaves"]["path"]).name
    write_page(path, "review/page.html", name=name, key=f"review-{review.record['key']}", leaves=leaves)


def _summary(review: Review, page: Path | None) -> ReviewSummary:
    def estimate(name: str, needs: str | None = None) -> Rate | None:
        shares = getattr(review.rates, name, np.array([np.nan]))
        is_known = np.isfinite(shares[0]) and (needs is None or needs in review.verdicts.values())
        return Rate.of(shares) if is_known else None

    return ReviewSummary(
        output=review.path,
        page=page,
        leaves=len(review.sample),
        verdicts=dict(Counter(review.verdicts.values())),
        false_alarms=estimate("false_alarms", "healthy"),
        misses=estimate("misses", "diseased"),
        not_leaves=estimate("not_leaves"),
        incidence=estimate("incidence"),
        obstacle=review.obstacle,
    )
