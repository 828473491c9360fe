"""Fine-tunes the pixel network on a reviewer's verdicts, and compares it before and after."""

import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from phenoscout.api.public import public
from phenoscout.errors import LabelError, ModelError, ModelWarning, require_range, warn
from phenoscout.extras import require_extra
from phenoscout.leaves.classification import classify_patch
from phenoscout.leaves.leaf_map import LeafMap
from phenoscout.leaves.lesions import DISEASED_FROM, judge_leaves
from phenoscout.leaves.settings import LeafSettings
from phenoscout.models.architectures import LESION_UNET
from phenoscout.models.card import read_model, replace_card, starter_path
from phenoscout.models.loading import load_pixel_classifier
from phenoscout.outputs import StrPath, as_paths, require_suffix, staged
from phenoscout.plots.review_file import Review
from phenoscout.progress import Progress, ProgressCallback, ignore_progress
from phenoscout.review.pictures import LeafPicture, LeafPictures, leaves_by_id

MIN_LEAVES_OF_EACH = 10
_HELD_OUT_EVERY = 3
_LIMITS = (
    "The pixel model was fine-tuned on one reviewer's verdicts on {leaves} leaves of one flight. "
    "Review what it finds, with another seed."
)

Judged = tuple[LeafPicture, bool]
"""A judged leaf is its picture, and whether it is diseased."""


@dataclass(frozen=True)
class Mistakes:
    """A model flagged `false_alarms` of the `healthy` leaves, and left out `misses` of the `diseased`."""

    false_alarms: int
    healthy: int
    misses: int
    diseased: int

    @property
    def total(self) -> int:
        """Return the number of leaves that the model got wrong."""
        return self.false_alarms + self.misses


@dataclass(frozen=True)
class ReviewTraining:
    """This reports a run of `train_on_review`. `before` and `after` are on the leaves that were held out."""

    output: Path
    leaves: int
    steps: int
    before: Mistakes
    after: Mistakes

    @property
    def is_better(self) -> bool:
        """Return whether the new model makes fewer mistakes. If not, `output` is a copy of the old one."""
        return self.after.total < self.before.total


@public
def train_on_review(
    review: StrPath,
    output: StrPath,
    *,
    start: StrPath | None = None,
    steps: int = 300,
    seed: int = 0,
    pictures: StrPath | Sequence[StrPath] | None = None,
    overwrite: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> ReviewTraining:
    """Fine-tune the pixel model on a review's leaves, and compare it before and after on a third of them.

    If the new model is no better on those, `output` is a copy of the old one.

    Args:
        review: A review with at least ten leaves judged diseased, and ten healthy.
        output: The model to write, as a safetensors file.
        start: A model from an earlier review to go on from. The default is the starter.
        steps: The number of steps to learn for. The default takes a minute or two.
        seed: Another seed holds out other leaves.
        pictures: The mosaic, or the folder of photos, if it has moved.
        overwrite: Replace existing outputs, once the new ones are whole.
        progress: A function that is called with each `Progress`. Raise from it to cancel.

    Raises:
        PhenoscoutError: An input or option doesn't suit. Earlier outputs are left as they were.

    Examples:
        >>> drawn = phenoscout.read_layer(phenoscout.review_leaves("leaves.gpkg", "r.gpkg", size=40).output)
        >>> spots = phenoscout.read_layer("truth.gpkg", "lesions").union_all()
        >>> drawn["verdict"] = drawn.intersects(spots).map({True: "diseased", False: "healthy"})
        >>> review = phenoscout.review_leaves("r.gpkg", "r.gpkg", verdicts=drawn)
        >>> run = phenoscout.train_on_review(review.output, "mine.safetensors", steps=5)
        >>> run.leaves + run.after.healthy + run.after.diseased
        40
    """
    output = Path(output)
    require_suffix(output, ".safetensors")
    require_range("`steps`", steps, 1, 100_000)
    require_range("`seed`", seed, 0, 2**31)
    first = read_model(Path(start or starter_path("pixels")), "pixels")
    if first.card.architecture != LESION_UNET:
        raise ModelError(f"{first.path} judges no leaves, so verdicts can't teach it. Leave out `start`.")
    require_extra("torch", "Training")
    with (
        staged([output], inputs=[Path(review), first.path], overwrite=overwrite) as drafts,
        ExitStack() as stack,
    ):
        judged = Review(Path(review))
        file = judged.leaves()
        reader = LeafPictures(file, first.card, as_paths(pictures), stack)
        learned: list[Judged] = []
        held_out: list[Judged] = []
        for verdict in ("diseased", "healthy"):
            leaf_ids = [leaf_id for leaf_id, own in judged.verdicts.items() if own == verdict]
            if len(leaf_ids) < MIN_LEAVES_OF_EACH:
                raise LabelError(
                    f"{review} has {len(leaf_ids)} leaves judged {verdict}, and training needs "
                    f"{MIN_LEAVES_OF_EACH}. Judge more, after `phenoscout review --size`."
                )
            shuffled = np.random.default_rng(seed).permutation(leaf_ids).tolist()
            for number, leaf in enumerate(leaves_by_id(file, shuffled)):
                progress(Progress(f"Reading {verdict} leaves", number, len(shuffled)))
                (learned if number % _HELD_OUT_EVERY else held_out).append(
                    (reader.of(leaf), verdict == "diseased")
                )

        from phenoscout.training.review_fitting import fine_tune

        source = {
            "name": f"{len(learned)} leaves of {Path(review).name}",
            "labels": "a user's verdicts",
            "licence": "",
        }
        card = replace(
            first.card,
            name=output.stem,
            training_data=[*first.card.training_data, source],
            limits=f"{_LIMITS.format(leaves=len(learned))} {first.card.limits}",
            scores={},
        )
        fine_tune(first, card, learned, drafts[output], steps, seed, progress)
        before, after = (_mistakes(path, held_out) for path in (first.path, drafts[output]))
        run = ReviewTraining(output, len(learned), steps, before, after)
        if run.is_better:
            scores = {"held out, before": asdict(before), "held out, after": asdict(after)}
            replace_card(drafts[output], replace(card, scores=scores))
        else:
            shutil.copyfile(first.path, drafts[output])
    if not run.is_better:
        warn(
            f"The new model gets {after.total} of the held-out leaves wrong, and the old one {before.total}. "
            f"So the old one is kept, as {output}. Judge more leaves, and try again.",
            ModelWarning,
        )
    return run


def _mistakes(model: Path, leaves: Sequence[Judged]) -> Mistakes:
    """Run a model file on the leaves as a survey would, and count where it differs from the reviewer."""
    classifier = load_pixel_classifier(model)
    is_flagged = []
    for picture, _ in leaves:
        pixels = classify_patch(classifier, picture.patch)
        leaf = LeafMap(picture.mask.astype(np.int32), 1)
        pixel_m2 = (picture.pixel_mm / 1000) ** 2
        (chance,) = judge_leaves(classifier, leaf, pixels, pixel_m2, LeafSettings.min_lesion_mm2).chances
        is_flagged.append(chance >= DISEASED_FROM)
    flagged = np.array(is_flagged)
    diseased = np.array([is_diseased for _, is_diseased in leaves])
    return Mistakes(
        *(int(mask.sum()) for mask in (flagged & ~diseased, ~diseased, ~flagged & diseased, diseased))
    )
