"""What the commands for labels print."""

from collections.abc import Mapping, Sequence

from phenoscout.cli.wording import columns, counted, share
from phenoscout.labels.areas import MODEL_LABELLED
from phenoscout.labels.confusion import PixelScores
from phenoscout.labels.drafting import DraftSummary
from phenoscout.labels.evaluation import LeafEvaluation, PixelEvaluation
from phenoscout.labels.exporting import ExportSummary
from phenoscout.labels.matching import CONFIDENCES, LeafScores
from phenoscout.training.leaf_job import LeafTraining
from phenoscout.training.pixel_job import PixelTraining


def describe_draft(draft: DraftSummary) -> str:
    """What there is to correct."""
    return "\n".join([
        f"Drafts in {draft.output}: tiles {draft.tiles}, leaves {draft.leaves:,} (by {draft.drafted_by}), "
        f"samples of pixel classes {draft.pixel_samples:,}.",
        *[f"Points that gave a leaf: {share(draft.outlined, draft.clicks)}"] * bool(draft.clicks),
        f"All are {MODEL_LABELLED}. Correct them, and set the status of each, and of its area, to accepted.",
    ])  # fmt: skip


def describe_export(export: ExportSummary) -> str:
    """What was written."""
    pictures = f"{counted(export.pictures, 'picture')} at {export.resolution_mm:g} mm"
    return f"{counted(export.leaves, 'leaf', 'leaves')} on {pictures} are in {export.output}"


def describe_leaf_training(run: LeafTraining) -> str:
    """The run, and the scores before and after."""
    damaged = f", {run.damaged:,} of them damaged," if run.damaged else ""
    scores = {name: one for name, one in (("Before", run.before), ("After", run.after)) if one}
    return "\n".join([
        f"Leaf model in {run.output}, and its curves in {run.curves}",
        f"It learned from {counted(run.leaves, 'leaf', 'leaves')}{damaged} at {run.resolution_mm:g} mm, for "
        f"{counted(run.steps, 'step')} "
        f"in {run.minutes:.1f} minutes on the {'CPU' if run.device == 'cpu' else 'GPU'}.",
        *[f"It went on from step {run.resumed_at:,} of an earlier run."] * bool(run.resumed_at),
        *["It stopped early, as the scores no longer rose."] * run.stopped_early,
        *([
            f"On the held-out leaves, which also chose the step to keep ({run.kept_step:,}):",
            _leaf_table(scores),
        ] if scores else []),
    ])  # fmt: skip


def describe_pixel_training(run: PixelTraining) -> str:
    """The model, and its cross-validation."""
    alarms = run.false_alarms
    false = alarms and share(alarms.with_a_lesion, alarms.leaves)
    model = (
        f"A radial SVM (C {run.setting})"
        if run.method == "svm"
        else f"PLS-DA ({counted(run.setting, 'component')})"
    )
    return "\n".join([
        f"Pixel model in {run.output}",
        f"{model} on {', '.join(run.features)}, at {run.resolution_mm:g} mm.",
        f"Cross-validation in {run.folds} folds of {run.groups:,} polygons or groups, which also chose "
        "the setting:",
        _confusion(run.validation),
        *([f"Healthy leaves that would get a lesion: {false}"] if false else []),
    ])  # fmt: skip


def describe_leaf_evaluation(result: LeafEvaluation) -> str:
    """A row for all leaves, and one for each part."""
    table = _leaf_table({"All": result.scores, **result.parts})
    return f"{_heading(result)}\n{table}\nA hit has an IoU of at least 0.5. P is precision and R recall."


def describe_pixel_evaluation(result: PixelEvaluation) -> str:
    """A confusion matrix for all pixels, and one for each part."""
    parts = [f"{name}:\n{_confusion(scores)}" for name, scores in result.parts.items()]
    return "\n".join([_heading(result), _confusion(result.scores), *parts])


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


def _confusion(scores: PixelScores) -> str:
    rows = [
        [kind, *(f"{count:,}" for count in row), *map(_rate, (own.recall, own.precision, own.iou))]
        for (kind, own), row in zip(scores.classes.items(), scores.confusion, strict=True)
        if own.pixels
    ]
    table = columns([["Labelled \\ found", *scores.classes, "Recall", "Precision", "IoU"], *rows])
    return table + (f"\n  Severity r²: {scores.severity_r2:.3f}" if scores.severity_r2 is not None else "")


def _rate(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"
