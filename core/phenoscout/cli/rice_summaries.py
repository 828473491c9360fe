"""What the rice commands print."""

from typing import Any

from phenoscout.cli.wording import counted, share, table
from phenoscout.heading.counting import SKIPS
from phenoscout.heading.dating import FLAGS
from phenoscout.heading.evaluation import FlowerEvaluation
from phenoscout.heading.explanation import Explanation
from phenoscout.heading.job import HeadingSummary
from phenoscout.heading.scores import Scores
from phenoscout.training.flowers import TrainingSummary

_MOST_ROWS = 30


def describe_heading(summary: HeadingSummary) -> str:
    """The dates, what their flags mean, and what was left out."""
    flags = dict.fromkeys(flag for row in summary.cameras for flag in (row["flags"] or "").split(",") if flag)
    counts = {
        "of them from the cache": summary.cached,
        "of them rescaled": summary.rescaled,
        **{f"skipped: {SKIPS[reason]}": count for reason, count in summary.skipped.items()},
        "other files, not read": summary.other_files,
    }
    more = len(summary.cameras) - _MOST_ROWS
    return "\n".join([
        f"Heading dates in {summary.output}" + (f" and {summary.report}" if summary.report else ""),
        table({row["camera"]: describe_date(row) for row in summary.cameras[:_MOST_ROWS]}),
        *[f"  and {more:,} more"] * (more > 0),
        *(f"{flag}: {FLAGS[flag]}" for flag in flags),
        f"Frames used: {summary.frames:,}",
        *(f"  {count:,} {name}" for name, count in counts.items() if count),
        *summary.limits,
    ])  # fmt: skip


def describe_date(row: dict[str, Any]) -> str:
    """A row of `heading` in one line."""
    low = row["date_low"]
    high = row["date_high"]
    age = row["days_after_transplanting"]
    parts = [
        row["heading_date"] or "no date",
        (low or high) and f"({low or 'unknown'} to {high or 'unknown'})",
        age is not None and f"day {age}",
        row["flags"],
    ]
    return "  ".join(str(part) for part in parts if part)


def describe_explanation(result: Explanation) -> str:
    """The count, and the file."""
    return "\n".join(
        [
            f"Flowering windows: {share(result.detections, result.windows)}. See {result.output}",
            *result.limits,
        ]
    )


def describe_training(summary: TrainingSummary) -> str:
    """What the model learned from, and how it does on the rest."""
    lines = [
        f"Wrote {summary.output}: {counted(summary.steps, 'step')} on {summary.flowers:,} positive and "
        f"{summary.others:,} negative windows. Its window is {summary.window_px} pixels."
    ]
    return "\n".join(
        lines + (["On held-out windows", _scores(summary.validation)] if summary.validation else [])
    )


def describe_evaluation(result: FlowerEvaluation) -> str:
    """Each figure that could be worked out."""
    lines = []
    if len(result.trials) > 1:
        lines += ["F1 of each window and stride. The best flatters, as it was chosen on these boxes."]
        lines += [table({f"{t['window_px']}, {t['stride_px']}": _figure(t["f1"]) for t in result.trials})]
    if result.scores:
        best = result.trials and "--window {window_px} --stride {stride_px}".format(**result.trials[0])
        lines += [f"By intersection ratio, with {best}" if best else "By patch", _scores(result.scores)]
    if result.correlations:
        rows = {
            name: f"{_figure(own['r'])} over {counted(int(own['frames'] or 0), 'frame')}"
            for name, own in result.correlations.items()
        }
        lines += ["Pearson's r against the counted panicles", table(rows)]
    if result.errors_days:
        errors = {
            name: "no date" if days is None else f"{days:+d}" for name, days in result.errors_days.items()
        }
        lines += ["Days after the observed date", table(errors)]
    if result.mean_error_days is not None:
        dated = sum(days is not None for days in result.errors_days.values())
        lines += [
            f"Mean error {result.mean_error_days:.1f} days, bias {result.bias_days:+.1f}, "
            f"over the {dated} of {len(result.errors_days)} that have a date"
        ]
    return "\n".join(lines)


def _scores(scores: Scores) -> str:
    return table({
        "Precision": share(scores.right, scores.detections),
        "Recall": share(scores.found, scores.flowers),
        "F1": _figure(scores.f1),
    })  # fmt: skip


def _figure(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.3f}"
