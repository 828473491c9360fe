"""These functions put the results of drafting, exporting, training and evaluating in words."""

from collections.abc import Mapping, Sequence

from phenoscout.cli.wording import columns, counted, share, table
from phenoscout.labels.areas import MODEL_LABELLED
from phenoscout.labels.confusion import PixelScores
from phenoscout.labels.drafting import DraftSummary
from phenoscout.labels.evaluation import LeafEvaluation, PixelEvaluation
from phenoscout.labels.exporting import ExportSummary
from phenoscout.labels.matching import CONFIDENCES, LeafScores
from phenoscout.review.job import ReviewSummary
from phenoscout.training.leaf_job import LeafTraining
from phenoscout.training.pixel_job import PixelTraining
from phenoscout.training.review_job import ReviewTraining


def describe_draft(draft: DraftSummary) -> str:
    """Say what was drafted, and how to correct and accept it."""
    lines = [
        f"Drafts in {draft.output}: tiles {draft.tiles}, leaves {draft.leaves:,} (by {draft.drafted_by}), "
        f"samples of pixel classes {draft.pixel_samples:,}.",
    ]
    if draft.clicks:
        lines.append(f"Points that gave a leaf: {share(draft.outlined, draft.clicks)}")
    lines.append(
        f"All are {MODEL_LABELLED}. Correct them, and set the status of each, and of its area, to accepted."
    )
    return "\n".join(lines)


def describe_export(export: ExportSummary) -> str:
    """Say how many leaves and pictures were exported, and where to."""
    pictures = f"{counted(export.pictures, 'picture')} at {export.resolution_mm:g} mm"
    return f"Wrote {counted(export.leaves, 'leaf', 'leaves')} on {pictures} to {export.output}"


def describe_leaf_training(run: LeafTraining) -> str:
    """Describe the training of a leaf model, with its scores before and after."""
    damaged = f", {run.damaged:,} of them damaged," if run.damaged else ""
    device = "CPU" if run.device == "cpu" else "GPU"
    lines = [
        f"Leaf model in {run.output}, and its curves in {run.curves}",
        f"It learned from {counted(run.leaves, 'leaf', 'leaves')}{damaged} at {run.resolution_mm:g} mm, for "
        f"{counted(run.steps, 'step')} in {run.minutes:.1f} minutes on the {device}.",
    ]
    if run.resumed_at:
        lines.append(f"It went on from step {run.resumed_at:,} of an earlier run.")
    if run.stopped_early:
        lines.append("It stopped early, as the scores no longer rose.")
    rows = {name: scores for name, scores in (("Before", run.before), ("After", run.after)) if scores}
    if rows:
        lines.append(f"On the held-out leaves, which also chose the step to keep ({run.kept_step:,}):")
        lines.append(_leaf_table(rows))
    return "\n".join(lines)


def describe_pixel_training(run: PixelTraining) -> str:
    """Describe a fitted pixel model and its cross-validation."""
    if run.method == "svm":
        model = f"A radial SVM (C {run.setting})"
    else:
        model = f"PLS-DA ({counted(run.setting, 'component')})"
    groups = counted(run.groups, "polygon or group", "polygons or groups")
    lines = [
        f"Pixel model in {run.output}",
        f"{model} on {', '.join(run.features)}, at {run.resolution_mm:g} mm.",
        f"Cross-validation in {counted(run.folds, 'fold')} of {groups}, which also chose the setting:",
        _confusion_table(run.validation),
    ]
    if alarms := run.false_alarms:
        lines.append(f"Healthy leaves that would get a lesion: {share(alarms.with_a_lesion, alarms.leaves)}")
    return "\n".join(lines)


def describe_leaf_evaluation(result: LeafEvaluation) -> str:
    """Tabulate a leaf model's scores, with a row for all leaves and one for each part."""
    table = _leaf_table({"All": result.scores, **result.parts})
    return f"{_heading(result)}\n{table}\nA hit has an IoU of at least 0.5. P is precision and R recall."


def describe_pixel_evaluation(result: PixelEvaluation) -> str:
    """Give a confusion matrix for all pixels, and one for each part."""
    parts = [f"{name}:\n{_confusion_table(scores)}" for name, scores in result.parts.items()]
    return "\n".join([_heading(result), _confusion_table(result.scores), *parts])


def _heading(result: LeafEvaluation | PixelEvaluation) -> str:
    return (
        f"{result.model} at {result.resolution_mm:g} mm, on {counted(result.areas, 'area')}. "
        f"The labels are {' and '.join(result.labelled_by)}."
    )


def _leaf_table(rows: Mapping[str, LeafScores]) -> str:
    lines: list[Sequence[object]] = [
        ["", "Leaves", "AP", "AP50", *(f"{name} at {least}" for least in CONFIDENCES for name in "PR")]
    ]
    for name, scores in rows.items():
        rates = [
            f"{rate:.2f} ({counts.hits}/{total})" if rate is not None else "-"
            for counts in scores.counts
            for rate, total in ((counts.precision, counts.outlines), (counts.recall, scores.leaves))
        ]
        lines.append([name, f"{scores.leaves:,}", _rate(scores.ap), _rate(scores.ap50), *rates])
    return columns(lines)


def _confusion_table(scores: PixelScores) -> str:
    rows = []
    for (name, class_scores), counts in zip(scores.classes.items(), scores.confusion, strict=True):
        if class_scores.pixels:
            rates = (class_scores.recall, class_scores.precision, class_scores.iou)
            rows.append([name, *(f"{count:,}" for count in counts), *map(_rate, rates)])
    table = columns([["Labelled \\ found", *scores.classes, "Recall", "Precision", "IoU"], *rows])
    if scores.severity_r2 is not None:
        table += f"\n  Severity r²: {scores.severity_r2:.3f}"
    return table


def _rate(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def describe_review(summary: ReviewSummary) -> str:
    """Say how far a review is, and what it shows of the model's errors."""
    judged = sum(summary.verdicts.values())
    lines = [f"{judged} of the {counted(summary.leaves, 'leaf', 'leaves')} in {summary.output} are judged."]
    figures = {
        "False alarms, of healthy leaves": summary.false_alarms,
        "Misses, of diseased leaves": summary.misses,
        "Outlines that are no leaf": summary.not_leaves,
        "Incidence by the verdicts": summary.incidence,
    }
    if known := {label: estimate for label, estimate in figures.items() if estimate}:
        lines += ["With 95 % intervals:", table(known)]
    if not judged:
        lines.append(f"Judge them in {summary.page or 'the Phenoscout panel of QGIS, or in a --page'}.")
    elif summary.obstacle:
        lines.append(f"It can't correct incidence yet. {summary.obstacle}")
    else:
        lines.append(
            "It can correct this flight's plots and spray map. It doesn't replace counts on the ground."
        )
    return "\n".join(lines)


def describe_review_training(run: ReviewTraining) -> str:
    """Compare a fine-tuned pixel model with the one that it started from."""
    rows: list[list[object]] = [["Held-out leaves", "False alarms", "Misses"]]
    for label, own in (("Before", run.before), ("After", run.after)):
        rows.append([label, f"{own.false_alarms} of {own.healthy}", f"{own.misses} of {own.diseased}"])
    learned = f"from {counted(run.leaves, 'leaf', 'leaves')} in {run.steps} steps"
    heading = f"Pixel model in {run.output}, {learned}"
    if not run.is_better:
        heading = f"The old pixel model is kept, in {run.output}. The new one, {learned}, is no better."
    caution = "The review shows doubtful leaves more often, so these aren't the flight's rates."
    return "\n".join([heading, columns(rows), caution])
