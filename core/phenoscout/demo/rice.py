"""Runs the demo's rice part, which takes three simulated cameras from frames to heading dates."""

import datetime
from pathlib import Path

from phenoscout.heading.job import HeadingSummary, estimate_heading
from phenoscout.outputs import staged
from phenoscout.progress import Progress, ProgressCallback
from phenoscout.simulation.paddy import paddy_frames

TRUE_DATES = {
    "early": datetime.date(2026, 8, 20),
    "middle": datetime.date(2026, 8, 22),
    "late": datetime.date(2026, 8, 25),
}
"""Each simulated camera's rice heads on this day."""
FILES = ("heading.gpkg", "heading.html", "cameras.csv")
_FIRST = datetime.date(2026, 8, 13)
_DAYS = 20
_TRANSPLANTED = "2026-05-30"


def run_rice_demo(folder: Path, overwrite: bool, progress: ProgressCallback) -> HeadingSummary:
    """Simulate three cameras' frames, and estimate their heading dates. The cameras' places are made up."""
    output, report, cameras = (folder / name for name in FILES)
    lines = ["camera,lon,lat"]
    for number, (name, heading) in enumerate(TRUE_DATES.items()):
        progress(Progress("Simulating cameras", number, len(TRUE_DATES)))
        longitude = 139.54 + 1e-4 * number
        latitude = 35.738 + 5e-5 * (number % 2)
        lines.append(f"{name},{longitude:.4f},{latitude:.5f}")
        for time, frame in paddy_frames(_FIRST, _DAYS, heading, number):
            path = folder / "cameras" / name / f"{time:%Y%m%d%H%M}.jpg"
            with staged([path], overwrite=overwrite) as drafts:
                frame.save(drafts[path], quality=90)
    with staged([cameras], overwrite=overwrite) as drafts:
        drafts[cameras].write_text("\n".join(lines) + "\n", encoding="utf-8")
    return estimate_heading(
        [folder / "cameras" / name for name in TRUE_DATES],
        output,
        cameras=cameras,
        transplanted=_TRANSPLANTED,
        report=report,
        overwrite=overwrite,
        progress=progress,
    )
