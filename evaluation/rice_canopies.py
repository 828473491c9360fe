"""Real flowers and old panicles are pasted on real canopies, to try the flower model on whole frames."""

import datetime
import itertools
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

import phenoscout
from evaluation.flowers import KINMAZE, old_panicles, patches
from evaluation.pictures import DATA, share
from phenoscout.cameras.pictures import read_pixels, upright_size
from phenoscout.heading.detection import detect
from phenoscout.heading.tables import read_counts
from phenoscout.heading.windows import ScaledPicture, SlidingWindow
from phenoscout.models.flower_model import FlowerModel

SIDE = 140
_PITCH = 150
"""Pasted things keep this far apart, less their scatter."""
_DAYS_AROUND = 7
_FRAMES_A_DAY = 4


@cache
def canopies(validation: bool) -> list:
    """Settings are chosen on the two of `rice/canopies` from above, which have a few real flowers.

    The test is weedy rice before heading.
    """
    paths = sorted((DATA / "rice" / ("canopies" if validation else "before_heading")).iterdir())
    return [read_pixels(path) for path in paths[2 if validation else 0 :]]


@cache
def materials(validation: bool) -> tuple[list, list]:
    """Flowers, and windows that are over 15 % old panicle."""
    return patches(validation)[0], old_panicles(validation)


def ground(validation: bool, size_px: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """Real canopies side by side, at their own scale."""
    pictures = canopies(validation)
    rows, columns = pictures[0].shape[:2]
    chosen = rng.integers(len(pictures), size=(-(-size_px[1] // rows), -(-size_px[0] // columns)))
    tiles = [[pictures[n][:: rng.choice([1, -1]), :: rng.choice([1, -1])] for n in line] for line in chosen]
    return np.vstack([np.hstack(line) for line in tiles])[: size_px[1], : size_px[0]].copy()


def spots(size_px: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """Places for the middles of panicles, in random order, and on no window's grid."""
    grid = np.array(list(itertools.product(*(range(100, side - 100, _PITCH) for side in size_px))))
    return rng.permutation(grid + rng.integers(-15, 16, grid.shape))


def paste(frame: np.ndarray, patch: np.ndarray, middle: np.ndarray, rng: np.random.Generator) -> None:
    """Paste a patch, turned and of about a window's size, with a soft round edge."""
    side = 2 * round(SIDE * rng.uniform(0.8, 1.1) / 2)
    patch = cv2.resize(np.ascontiguousarray(np.rot90(patch, rng.integers(4))), (side, side))
    reach = np.abs(np.linspace(-1, 1, side)) ** 3
    cover = ((1 - np.cbrt(reach + reach[:, None])) / 0.2).clip(0, 1)[..., None].astype(np.float32)
    left, top = middle - side // 2
    under = frame[top : top + side, left : left + side]
    under[:] = under + cover * (patch.astype(np.float32) - under)


def before_heading(model: FlowerModel, on_a_grid: bool = False) -> dict:
    """The detections in real rice that has no panicles yet, of the windows that its pictures hold."""
    sliding = SlidingWindow.for_model(model.card, SIDE, None, on_a_grid=on_a_grid)
    paths = sorted((DATA / "rice/before_heading").iterdir())
    shots = (ScaledPicture(read_pixels(path, model.side_px / SIDE), upright_size(path)) for path in paths)
    found = [detect(model, shot, sliding, 0.5) for shot in shots]
    return share(sum(len(own.boxes) for own in found), sum(own.windows for own in found))


def counts_when_shifted(model: FlowerModel, validation: bool, seed: int, size_px=(1900, 1280)) -> list[int]:
    """The counts of a canopy with 25 flowers and 25 old panicles, cut out at ten places within a window."""
    rng = np.random.default_rng(seed)
    canopy = ground(validation, (size_px[0] + 2 * SIDE, size_px[1] + 2 * SIDE), rng)
    places = iter(spots(size_px, rng) + SIDE)
    for kind in materials(validation):
        for number in rng.permutation(len(kind))[:25]:
            paste(canopy, kind[number], next(places), rng)
    sliding = SlidingWindow.for_model(model.card, SIDE, None)
    counts = []
    for left, top in rng.integers(SIDE, size=(10, 2)):
        frame = canopy[top : top + size_px[1] + SIDE, left : left + size_px[0] + SIDE]
        shot = ScaledPicture(frame, frame.shape[:2]).shrunk(model.side_px / SIDE)
        counts.append(len(detect(model, shot, sliding, 0.5).boxes))
    return counts


def date_hard_series(folder: Path, validation: bool, seed: int, model: Path | None = None) -> dict:
    """Date a hard series at the defaults, and return its row of `heading` with the errors in days."""
    half, first = hard_series(folder / "camera", validation, seed)
    summary = phenoscout.estimate_heading(folder / "camera", folder / "heading.gpkg", model=model)
    (row,) = summary.cameras
    daily = phenoscout.read_layer(summary.output, "daily")
    done = dict(
        zip(daily["date"].dt.date, np.diff(daily["progress_pct"].astype(float), prepend=0), strict=True)
    )
    return row | {
        "error_days": halfway(done) - half if row["heading_date"] else np.nan,
        "first_flower_error_days": (row["first_flower_date"] - first).days
        if row["first_flower_date"]
        else np.nan,
    }


def hard_series(
    folder: Path, validation: bool, seed: int, size_px=(2560, 1920)
) -> tuple[float, datetime.date]:
    """Write frames by the Kinmaze counts, with a week before and after. Return the truth.

    That is the time at which half of the flowering is done, as a day's ordinal and its share, and the first
    flowers' day. Each day leaves old panicles standing. The light changes, and the wind moves the canopy.
    """
    rng = np.random.default_rng(seed)
    flowers, old = materials(validation)
    counted = [(time, int(row.count)) for time, row in read_counts(KINMAZE, None, None)[0].usable]
    step = 96 // _FRAMES_A_DAY
    counted = counted[rng.integers(step) :: step]
    shifts = [datetime.timedelta(days) for days in range(1, _DAYS_AROUND + 1)]
    before = [(time - shift, 0) for shift in shifts for time, _ in counted[:_FRAMES_A_DAY]]
    after = [(time + shift, 0) for shift in shifts for time, _ in counted[-_FRAMES_A_DAY:]]
    canopy = ground(validation, size_px, rng)
    free = list(spots(size_px, rng))
    totals = {}
    folder.mkdir(parents=True)
    for day, frames in itertools.groupby(sorted(before + counted + after), lambda pair: pair[0].date()):
        weather = rng.normal(0, 1, 3)
        frames = list(frames)
        for time, count in frames:
            frame = canopy.copy()
            for place in rng.permutation(free)[:count]:
                paste(frame, flowers[rng.integers(len(flowers))], place, rng)
            photo = _in_the_light(
                np.roll(frame, rng.integers(-6, 7, 2), (0, 1)), weather + rng.normal(0, 0.7, 3)
            )
            Image.fromarray(photo).save(folder / f"{time:%Y%m%d%H%M}.jpg", quality=90)
        totals[day] = sum(count for _, count in frames)
        for _ in range(max(count for _, count in frames) // 6):
            paste(canopy, old[rng.integers(len(old))], free.pop(), rng)
    return halfway(totals), min(day for day, total in totals.items() if total)


def halfway(by_day: dict) -> float:
    """The time at which half of these days' sum is reached, with each day's part spread evenly over it."""
    shares = np.cumsum([0, *by_day.values()]) / sum(by_day.values())
    return float(min(by_day).toordinal() + np.interp(0.5, shares, np.arange(len(shares))))


def _in_the_light(frame: np.ndarray, light: np.ndarray) -> np.ndarray:
    """Change the exposure, the contrast and the warmth, each by so many of its standard deviations."""
    exposure, contrast, warmth = np.exp(light * (0.15, 0.1, 0.04))
    curves = (np.linspace(0, 1, 256) ** contrast)[:, None] * exposure * (warmth, 1, 1 / warmth)
    return cv2.LUT(frame, (255 * curves.clip(0, 1)).astype(np.uint8)[None])
