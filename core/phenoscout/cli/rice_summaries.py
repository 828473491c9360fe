"""These functions put the results of the rice commands in words."""

from typing import Any

from phenoscout.cli.wording import counted, share, table
from phenoscout.heading.counting import SKIP_REASONS
from phenoscout.heading.dating import FLAGS
from phenoscout.heading.evaluation import FlowerEvaluation
from phenoscout.heading.explanation import Explanation
from phenoscout.heading.job import HeadingSummary
from phenoscout.heading.scores import Scores
from phenoscout.heading.sorting import SortSummary
from phenoscout.training.flowers import TrainingSummary

_MAX_ROWS = 30
_KEPT = {
    "new": "The new model is kept.",
    "start": "The new model is no better, so the file holds the one that it started from.",
}


def describe_heading(summary: HeadingSummary) -> str:
    """List the heading dates, what their flags mean, and how many frames were used or left out."""
    flags = dict.fromkeys(flag for row in summary.cameras for flag in (row["flags"] or "").split(",") if flag)
    counts = {
        "of them from the cache": summary.cached,
        "of them rescaled": summary.rescaled,
        **{f"skipped: {SKIP_REASONS[reason]}": count for reason, count in summary.skipped.items()},
    }
    files = f"{summary.output} and {summary.report}" if summary.report else str(summary.output)
    lines = [
        f"Heading dates in {files}",
        table(
            {
                ": ".join(filter(None, (row["camera"], row["plot"]))): describe_date(row)
                for row in summary.cameras[:_MAX_ROWS]
            }
        ),
    ]
    if len(summary.cameras) > _MAX_ROWS:
        lines.append(f"  and {len(summary.cameras) - _MAX_ROWS:,} more")
    lines += [f"{flag}: {FLAGS[flag]}" for flag in flags]
    if taught := [row for row in summary.cameras if row["no_flowers_until"]]:
        alarms = sum(row["false_alarms"] for row in taught)
        lines.append(f"False alarms in the frames from before any flowers: {alarms:,}")
    lines.append(f"Frames used: {summary.frames:,}")
    lines += [f"  {count:,} {name}" for name, count in counts.items() if count]
    if summary.other_files:
        lines.append(f"  {counted(summary.other_files, 'other file')}, not read")
    return "\n".join([*lines, *summary.limits])


def describe_date(row: dict[str, Any]) -> str:
    """Put a row of `heading` in one line: the date, its interval, the crop's age and the flags."""
    low = row["date_low"]
    high = row["date_high"]
    age = row["days_after_transplanting"]
    parts = [str(row["heading_date"] or "no date")]
    if low or high:
        parts.append(f"({low or 'unknown'} to {high or 'unknown'})")
    if age is not None:
        parts.append(f"{counted(age, 'day')} after transplanting")
    if row["flags"]:
        parts.append(str(row["flags"]))
    return "  ".join(parts)


def describe_explanation(result: Explanation) -> str:
    """Say how many flowers were found, and which file shows them."""
    where = f" in {result.pictures:,} pictures" if result.pictures > 1 else ""
    area = counted(result.windows, "window")
    heading = f"Flowers{where}: {result.detections:,}, in an area of {area}. See {result.output}"
    return "\n".join([heading, *result.limits])


def describe_sorting(summary: SortSummary) -> str:
    """Say where the windows are, and what to do with them."""
    return (
        f"Sorted {summary.flowers:,} windows into {summary.output / 'flower'} and {summary.others:,} into "
        f"{summary.output / 'other'}, from {counted(summary.frames, 'frame')}.\n"
        "The doubtful ones come first. Move the wrong ones, and delete those that you can't judge.\n"
        "Then give the folder to `phenoscout train flowers`."
    )


def describe_training(summary: TrainingSummary) -> str:
    """Say what a flower model learned from, and how it does on the held-out windows."""
    work = counted(summary.steps, "step") if summary.steps else "the last layer was refitted"
    lines = [
        f"Wrote {summary.output}: {work} on {summary.flowers:,} positive and "
        f"{counted(summary.others, 'negative window')}. Its window is {summary.window_px} pixels."
    ]
    if summary.validation:
        lines += ["On held-out windows", _score_table(summary.validation)]
    if summary.validation and summary.before:
        lines.append(
            f"Mistakes on those: {summary.before.mistakes} before, and {summary.validation.mistakes} now."
        )
        lines.append(_KEPT[summary.kept])
    return "\n".join(lines)


def describe_evaluation(result: FlowerEvaluation) -> str:
    """List each score of a flower model or of heading dates that could be worked out."""
    lines = []
    if len(result.trials) > 1:
        f1s = {
            f"{trial['window_px']}, {trial['stride_px'] or 'no stride'}": _figure(trial["f1"])
            for trial in result.trials
        }
        lines.append("F1 of each window and stride. The best flatters, as it was chosen on these boxes.")
        lines.append(table(f1s))
    if result.scores:
        if result.trials:
            best = "--window {window_px}" + " --stride {stride_px}" * bool(result.trials[0]["stride_px"])
            best = best.format(**result.trials[0])
            lines.append(f"By intersection ratio, with {best}")
        else:
            lines.append("By patch")
        lines.append(_score_table(result.scores))
    if result.correlations:
        rows = {
            name: f"{_figure(correlation['r'])} over {counted(int(correlation['frames'] or 0), 'frame')}"
            for name, correlation in result.correlations.items()
        }
        lines += ["Pearson's r against the counted panicles", table(rows)]
    if result.errors_days:
        errors = {
            name: ("no date" if days is None else f"{days:+d}") + "  learned from" * (name in result.learned)
            for name, days in result.errors_days.items()
        }
        lines += ["Days after the observed date", table(errors)]
    if result.mean_error_days is not None:
        unseen = [days for name, days in result.errors_days.items() if name not in result.learned]
        dated = sum(days is not None for days in unseen)
        lines += [
            f"Mean error {result.mean_error_days:.1f} days, bias {result.bias_days:+.1f}, "
            f"over the {dated} of {len(unseen)} that have a date"
        ]
    if result.learned:
        lines.append(
            "The plots that the model learned from are no test of it, and are left out of the mean error."
        )
    return "\n".join(lines)


def _score_table(scores: Scores) -> str:
    rows = {
        "Precision": share(scores.right, scores.detections),
        "Recall": share(scores.found, scores.flowers),
        "F1": _figure(scores.f1),
    }
    return table(rows)


def _figure(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.3f}"
