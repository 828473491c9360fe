"""The review job draws leaves for a person to judge, and reports the model's errors from the verdicts."""

import hashlib
import secrets
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from phenoscout.api.public import public
from phenoscout.api.types import TableInput
from phenoscout.errors import LayerError, OutputError, ReviewWarning, require_range, warn
from phenoscout.incidence.error_rates import VERDICTS, Rate
from phenoscout.outputs import StrPath, as_paths, require_suffix, staged
from phenoscout.plots.leaf_file import LeafFile
from phenoscout.plots.review_file import MIN_JUDGED, Review
from phenoscout.progress import Progress, ProgressCallback, ignore_progress
from phenoscout.review.page import is_page_of, with_verdicts_of, write_review_page
from phenoscout.review.pictures import LeafPictures, leaves_by_id
from phenoscout.review.sampling import Sample, draw_sample
from phenoscout.vector.geopackage import GeoPackage
from phenoscout.vector.records import describe_file, find_described, job_of, with_relative_path
from phenoscout.vector.schema import Layer
from phenoscout.vector.styles import rule_style, with_choices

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
        verdicts: The table of verdicts that such a page has downloaded. It changes none that the review has,
            unless you give `overwrite`.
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
        require_range("`size`", size, MIN_JUDGED, MAX_SIZE)
    require_range("`seed`", seed, 0, 2**31)
    is_review = job_of(source) == "review"
    earlier = Review(source) if is_review else _review_to_take_up(output, LeafFile(source), seed)
    judged = earlier.verdicts if earlier else {}
    if verdicts:
        if earlier is None:
            raise LayerError(f"`verdicts` belong to an earlier review, and {output} is none of these leaves.")
        judged = with_verdicts_of(Path(verdicts), earlier, overwrite=overwrite)
    is_taken_up = bool(earlier and output.exists() and output.samefile(earlier.path))
    grows = not earlier or (size or 0) > len(earlier.sample)
    is_changed = not (earlier and is_taken_up) or grows or judged != earlier.verdicts
    if not is_taken_up and job_of(output) == "review" and Review(output).verdicts:
        raise OutputError(f"{output} has verdicts that would be lost. Choose another name.")

    outputs = [output] * is_changed + as_paths(page)
    inputs = [*([] if is_review else [source]), *as_paths(pictures), *as_paths(verdicts)]
    amended = [output, *(own for own in as_paths(page) if earlier and is_page_of(own, earlier))]
    with staged(outputs, inputs=inputs, amends=amended * is_taken_up, overwrite=overwrite) as drafts:
        if is_changed:
            package, record = _opened(drafts[output], source, earlier, seed)
            if grows:
                file = earlier.leaves() if earlier and is_review else LeafFile(source)
                sample = draw_sample(file, size or _DEFAULT_SIZE, record["seed"], progress)
                record |= _add_leaves(package, file, sample, earlier, as_paths(pictures), progress)
            package.update("leaf_id", "verdict", judged)
            # A browser keeps each review's verdicts under its id.
            own = {} if is_taken_up else {"id": secrets.token_hex(6)}
            inputs_record = {"leaves": with_relative_path(record["inputs"]["leaves"], output)}
            package.record("review", record | own | {"inputs": inputs_record})
        if page:
            write_review_page(drafts[Path(page)], Review(drafts.get(output, output)), output.name)
    review = Review(output)
    for caution in review.cautions:
        warn(caution, ReviewWarning)
    return _summary(review, Path(page) if page else None)


def _review_to_take_up(output: Path, file: LeafFile, seed: int) -> Review | None:
    """Return the review that `output` is, if it is of these leaves and this seed."""
    review = Review(output) if job_of(output) == "review" else None
    return review if review and review.record["seed"] == seed and review.is_of(file) else None


def _opened(
    draft: Path, leaves: Path, earlier: Review | None, seed: int
) -> tuple[GeoPackage, dict[str, Any]]:
    """Return a copy of the earlier review and its record, or else a new review with no leaves."""
    if earlier is None:
        return GeoPackage(draft, LeafFile(leaves).crs, [REVIEW, _PICTURES]), {"seed": seed}
    described = earlier.record["inputs"]["leaves"]
    found = described | {"path": str(find_described(described, earlier.path))}
    return GeoPackage.copy_of(earlier.path, draft, REVIEW), earlier.record | {"inputs": {"leaves": found}}


def _add_leaves(
    package: GeoPackage,
    file: LeafFile,
    sample: Sample,
    earlier: Review | None,
    pictures: Sequence[Path],
    progress: ProgressCallback,
) -> dict[str, Any]:
    """Add those of the sampled leaves that are new, with their pictures, and return the sample's record."""
    known = earlier.sample.keys() if earlier else set()
    if lost := known - set(sample.leaf_ids):
        raise LayerError(
            f"{file.path} has changed, and {len(lost)} leaves would be lost. Choose another name."
        )
    leaves = leaves_by_id(file, sample.leaf_ids)
    new = [leaf for leaf in leaves if leaf[1]["leaf_id"] not in known]
    jpegs = []
    with ExitStack() as stack:
        reader = LeafPictures(file, file.pixel_card, pictures, stack)
        for done, leaf in enumerate(new):
            progress(Progress("Cutting out leaves", done, len(new)))
            jpegs.append((None, {"leaf_id": leaf[1]["leaf_id"], "jpeg": reader.of(leaf).as_jpeg()}))
    package.append(_PICTURES, jpegs)
    layer = package.layers[0]
    blank = dict.fromkeys(layer.fields)
    package.append(layer, ((shape, blank | {"leaf_id": fields["leaf_id"]}) for shape, fields in new))
    package.update("leaf_id", "number", {row["leaf_id"]: n for n, (_, row) in enumerate(leaves, 1)})
    described = [
        {
            "leaf_id": fields["leaf_id"],
            "stratum": stratum,
            "lesions": fields["lesions"],
            "area_cm2": round(fields["plan_area_cm2"], 1),
        }
        for (_, fields), stratum in zip(leaves, sample.strata, strict=True)
    ]
    return {
        "date": file.day,
        "inputs": {"leaves": describe_file(file.path)},
        "key": hashlib.sha256(str(described[:MIN_JUDGED]).encode()).hexdigest()[:12],
        "models": file.models,
        "leaves": sample.leaves,
        "shares": sample.shares,
        "sample": described,
    }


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
