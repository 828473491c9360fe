"""Makes labelled windows from patch folders, from boxes, or from series with observed heading dates."""

import datetime
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from phenoscout.cameras.pictures import Pixels, read_pixels, resized
from phenoscout.errors import PictureError, SkippedInputWarning, warn
from phenoscout.heading.counting import skip_reason
from phenoscout.heading.detection import detect
from phenoscout.heading.series import Series
from phenoscout.heading.sorted_windows import Patch
from phenoscout.heading.windows import SMALLEST_WINDOW_PX, ScaledPicture, SlidingWindow
from phenoscout.label_formats.boxes import BoxedPicture, overlap_areas
from phenoscout.models.flower_model import FlowerModel
from phenoscout.progress import Progress, ProgressCallback

_STAGE = "Reading examples"
_NEGATIVES_A_BOX = 2
_WINDOWS_A_PICTURE = 25
_NEAR_DAYS = 10
_TEMPTING = 0.02


@dataclass(frozen=True)
class Example:
    """An example is a labelled window. Those of one `group`, a picture or a plot, are held out together."""

    pixels: Pixels
    flower: bool
    group: str


def from_patches(patches: Sequence[Patch], side_px: int, progress: ProgressCallback) -> Iterator[Example]:
    """Yield each patch as a window."""
    for done, patch in enumerate(patches):
        if done % 50 == 0:
            progress(Progress(_STAGE, done, len(patches)))
        yield Example(resized(read_pixels(patch.path), side_px, side_px), patch.flower, patch.group)


def from_boxes(
    pictures: Sequence[BoxedPicture],
    window_px: int,
    side_px: int,
    rng: np.random.Generator,
    progress: ProgressCallback,
    model: FlowerModel | None = None,
) -> Iterator[Example]:
    """Yield a window centred on each box, and about twice as many from where the picture has none.

    Up to half of those are where a `model` is most inclined to see a flower.
    """
    for done, picture in enumerate(pictures):
        progress(Progress(_STAGE, done, len(pictures)))
        pixels = picture.read()
        boxes = picture.boxes
        side = min(window_px, *pixels.shape[:2])
        last = np.array(pixels.shape[1::-1]) - side
        wanted = _NEGATIVES_A_BOX * max(len(boxes), 3)
        centred = np.clip((boxes[:, :2] + boxes[:, 2:] - side) / 2, 0, last).astype(int)
        tried = rng.integers(last + 1, size=(20 * wanted, 2))
        tempting = _tempting(model, pixels, side) if model else tried[:0]
        tempting, tried = (
            own[~overlap_areas(np.hstack([own, own + side]), boxes).any(axis=1)] for own in (tempting, tried)
        )
        clear = np.vstack([tempting[: wanted // 2], tried])[:wanted]
        for corners, flower in ((centred, True), (clear, False)):
            for left, top in corners:
                window = resized(pixels[top : top + side, left : left + side], side_px, side_px)
                yield Example(window, flower, str(picture.path))


def _tempting(model: FlowerModel, pixels: Pixels, side_px: int) -> NDArray[np.int_]:
    """Return the corners of the windows that look most like flowers to a model, with the likeliest first."""
    sliding = SlidingWindow.for_model(model.card, max(side_px, SMALLEST_WINDOW_PX), None)
    shot = ScaledPicture(pixels, pixels.shape[:2]).shrunk(sliding.scale_for(model.side_px))
    found = detect(model, shot, sliding, _TEMPTING)
    return found.boxes[np.argsort(-found.chances), :2].astype(int)


def from_series(
    all_series: Sequence[Series],
    observed: Mapping[str, datetime.date],
    window_px: int,
    side_px: int,
    most: int,
    rng: np.random.Generator,
    progress: ProgressCallback,
) -> Iterator[Example]:
    """Yield windows of dated pictures, labelled as flowers from the observed date on, and not before it.

    The date rests on the pictures near it, so those far from it give fewer windows.
    """
    sliding = SlidingWindow(window_px, window_px // 2)
    frames = [(s.name, *pair) for s in all_series if s.name in observed for pair in s.usable]
    count = min(max(most // max(len(frames), 1), 1), _WINDOWS_A_PICTURE)
    for done, (name, time, frame) in enumerate(frames):
        progress(Progress(_STAGE, done, len(frames)))
        try:
            shot = frame.read(sliding.scale_for(side_px))
        except PictureError as error:
            warn(str(error), SkippedInputWarning)
            continue
        days = (time.date() - observed[name]).days
        wanted = count if abs(days) <= _NEAR_DAYS else -(-count // 4)
        if skip_reason(shot):
            continue
        for window in some_windows(shot, sliding, wanted, side_px, rng):
            yield Example(window, days >= 0, name)


def some_windows(
    shot: ScaledPicture, sliding: SlidingWindow, count: int, side_px: int, rng: np.random.Generator
) -> list[Pixels]:
    """Return up to `count` of a picture's windows, drawn at random and resized to `side_px`."""
    _, windows = shot.windows(sliding)
    return [resized(windows[number], side_px, side_px) for number in rng.permutation(len(windows))[:count]]
