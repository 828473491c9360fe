"""These functions put the results of the plan and photo jobs in words."""

from collections import Counter
from pathlib import PurePath

from phenoscout.cli.wording import counted, share, table
from phenoscout.photos.job import PhotoSummary
from phenoscout.photos.planning import FlightPlan


def describe_plan(plan: FlightPlan) -> str:
    """List the files, and say how to fly."""
    batteries = counted(plan.batteries, "battery", "batteries")
    rows = {
        "Photos": f"{plan.photos:,}",
        "Camera": plan.camera,
        "Height above the crop": f"{plan.height_m:.1f} m, for pixels of {plan.pixel_mm:g} mm",
        "Slowest shutter": f"1/{1 / plan.shutter_s:.0f} s hovering; 1/{1 / plan.moving_shutter_s:.0f} s "
        "without stopping",
        "Flying, roughly": f"{plan.route_m / 1000:,.1f} km in {plan.minutes:.0f} minutes, on {batteries}",
        "Can be missed": f"a focus under {plan.missed_focus_m:.0f} m wide",
    }
    return "\n".join(
        [f"Wrote {', '.join(map(str, [*plan.files, *plan.missions]))}", table(rows), *plan.limits]
    )


def describe_photos(summary: PhotoSummary) -> str:
    """Say how many photos count, and what they show."""
    rows = {"Flight": str(summary.date or "undated"), "Readable": share(summary.readable, summary.photos)}
    rows |= {f"Flagged {flag}": f"{count:,}" for flag, count in summary.flagged.items()}
    if summary.unread:
        kinds = Counter(PurePath(name).suffix.upper()[1:] or "unnamed" for name in summary.unread)
        rows["Files not read"] = ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common())
    if summary.sites < summary.readable:
        rows["Sites"] = f"{summary.sites:,}, since photos that overlap count as one"
    if summary.readable:
        rows["Leaves"] = f"{summary.leaves:,}, typically of {summary.leaf_cm2:.0f} cm²"
        rows["Pixel size"] = f"{summary.pixel_mm:.2f} mm"
        apart = "" if len(summary.fields_di_pct) == 1 else ", in fields that lie apart"
        rows["Mean incidence"] = "; ".join(f"{pct:.1f} %" for pct in summary.fields_di_pct) + apart
    if summary.resumed_photos:
        rows["From the interrupted run"] = counted(summary.resumed_photos, "photo")
    return "\n".join(
        [f"Wrote {counted(summary.photos, 'photo')} to {summary.output}", table(rows), *summary.limits]
    )
