"""These warnings point out what would otherwise pass for a clean result of a survey."""

from phenoscout.errors import HeightWarning, NoLeavesWarning, PictureQualityWarning, warn
from phenoscout.leaves.judging import Judge
from phenoscout.leaves.quality import NOTABLE_UNREADABLE_PCT, unreadable_note
from phenoscout.leaves.summary import LeafSummary

_NOTABLE_SHARE_WITHOUT_SLOPE = 0.05
_UNREADABLE_ADVICE = (
    "Incidence may be far too low, and no spray map will skip such ground. "
    "`phenoscout inspect` says how low to fly."
)


def warn_if_coarse(judge: Judge) -> None:
    """Warn of pixels that are too coarse. That is known before the long run, so the user can stop it."""
    if judge.is_coarse:
        warn(
            f"{judge.finest_mm:.1f} mm a pixel is too coarse to rule out young spots. {_UNREADABLE_ADVICE}",
            PictureQualityWarning,
        )


def warn_of_result(summary: LeafSummary, judge: Judge, *, has_dsm: bool) -> None:
    """Warn of a survey that found no leaves, few slopes, or much ground that it couldn't read."""
    if not summary.leaves:
        warn(
            "No leaves were found. If the mosaic shows some, check `bands`, and look at a `preview`.",
            NoLeavesWarning,
        )
    without_slope = summary.leaves - summary.with_slope
    if has_dsm and without_slope > _NOTABLE_SHARE_WITHOUT_SLOPE * summary.leaves:
        warn(
            f"The DSM gives no slope for {without_slope:,} of {summary.leaves:,} leaves. "
            "Their slope_deg is NULL and their area_cm2 is the plan area.",
            HeightWarning,
        )
    if not judge.is_coarse and 100 * summary.unreadable_m2 > NOTABLE_UNREADABLE_PCT * summary.surveyed_m2:
        shares_pct = {fault: 100 * m2 / summary.surveyed_m2 for fault, m2 in summary.faults_m2.items()}
        unreadable_pct = 100 * summary.unreadable_m2 / summary.surveyed_m2
        note = unreadable_note(shares_pct, unreadable_pct, judge.finest_mm)
        warn(f"{note} {_UNREADABLE_ADVICE}", PictureQualityWarning)
