"""Exports windows of the user's own series, as the model sorts them, for the user to correct."""

import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from phenoscout.api.public import public
from phenoscout.api.types import TableInput
from phenoscout.cameras.pictures import Pixels, files_under, resized
from phenoscout.cameras.times import TimeSource
from phenoscout.cameras.videos import Timing
from phenoscout.errors import OutputError, PictureError, SettingError, require_range
from phenoscout.heading.cache import open_cache
from phenoscout.heading.counting import FlowerCounter, skip_reason
from phenoscout.heading.detection import cut_out, detect
from phenoscout.heading.folders import Clock
from phenoscout.heading.pairing import sliding_of
from phenoscout.heading.series import Frame
from phenoscout.heading.sorted_windows import KINDS, LIST_FILE, SortedWindow, write_list
from phenoscout.heading.sources import Sources
from phenoscout.heading.stations import Station, Stations
from phenoscout.heading.windows import DEFAULT_THRESHOLD
from phenoscout.models.card import starter_path
from phenoscout.models.flower_model import FlowerModel
from phenoscout.outputs import StrPath, as_paths, staged
from phenoscout.progress import Progress, ProgressCallback, ignore_progress

MAX_WINDOWS = 2000
_FRAMES = 60
_CANDIDATES = 40
"""A frame offers this many windows of each kind: half the most doubtful, and half at random."""


@dataclass(frozen=True)
class SortSummary:
    """This counts the windows sorted as `flowers` and as `others`, and the `frames` that gave them."""

    output: Path
    flowers: int
    others: int
    frames: int


@dataclass(frozen=True)
class _Candidate:
    frame: int
    box: NDArray[np.float64]
    chance: float
    looks: NDArray[np.float64]


@public
def sort_windows(
    pictures: StrPath | Sequence[StrPath],
    output: StrPath,
    *,
    size: int = 100,
    regions: TableInput | None = None,
    model: StrPath | None = None,
    window_px: int | None = None,
    stride_px: int | None = None,
    threshold: float = DEFAULT_THRESHOLD,
    seed: int = 0,
    each_subfolder: bool = False,
    time_source: TimeSource | None = None,
    video_start: str | None = None,
    interval_minutes: float | None = None,
    video_hours: str | None = None,
    overwrite: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> SortSummary:
    """Export a varied set of windows from rice cameras, sorted into flower and other, for you to correct.

    The doubtful ones have the lowest numbers. Move the wrong ones, and train a flower model on the folder.

    Args:
        pictures: A folder or a time-lapse video for each camera. It may span several seasons.
        output: The folder to write. It gets the subfolders flower and other, and windows.gpkg for QGIS.
        size: The number of windows.
        regions: A table with each plot's part of its camera's frames. Windows come only from those.
        model: A flower model to use instead of the starter.
        window_px: The side of the sliding window, which is about a panicle's size. The default is the
            model's.
        stride_px: Take the windows of a grid with this step. By default they lie where the model sees most.
        threshold: The least chance that counts as flowering.
        seed: Another seed draws other frames and windows.
        each_subfolder: Take each subfolder for a camera.
        time_source: Take the pictures' times from EXIF alone, or from their names alone.
        video_start: The time of a time-lapse video's first frame, as in 2026-08-01T08:00, if its
            name lacks it.
        interval_minutes: The minutes between a video's frames.
        video_hours: Each day's first and last frame, as in 8-16, if the camera rests at night.
        overwrite: Write into a folder whose windows have been removed. Sorted windows are never replaced.
        progress: A function that is called with each `Progress`. Raise from it to cancel.

    Raises:
        PhenoscoutError: An input or option doesn't suit. Earlier outputs are left as they were.

    Examples:
        >>> summary = phenoscout.sort_windows("cameras/middle", "windows", size=20)
        >>> summary.flowers, summary.others
        (10, 10)
    """
    output = Path(output)
    require_range("`size`", size, 2, MAX_WINDOWS)
    require_range("`threshold`", threshold, 0.01, 0.999)
    require_range("`seed`", seed, 0, 2**31)
    clock = Clock(time_source, Timing(video_start, interval_minutes, video_hours), all_seasons=True)
    sources = Sources(as_paths(pictures), each_subfolder, clock, None, None, regions)
    if sources.are_mosaics or not sources.paths:
        raise SettingError("Give a folder of pictures for each camera.")
    if any(output.resolve().is_relative_to(path.resolve()) for path in sources.paths):
        raise OutputError(f"In {output} the windows would be taken for frames. Choose a folder elsewhere.")
    if output.exists() and (output.is_file() or files_under(output)[0]):
        raise OutputError(
            f"{output} is a file, or holds pictures that you may have sorted. Choose a new folder."
        )
    flowers = FlowerModel(Path(model or starter_path("flowers")))
    rng = np.random.default_rng(seed)
    with ExitStack() as stack:
        all_series, _ = sources.read(stack, Stations(), 0, stack.enter_context(open_cache(None)), progress)
    frames = []
    for series in all_series:
        sliding = sliding_of(series, Station(series.name), flowers.card, window_px, stride_px)
        frames += [
            (series.name, frame, FlowerCounter(flowers, sliding, threshold)) for _, frame in series.usable
        ]
    # One frame of each stretch of the series is drawn, so that every day and camera has its share.
    stretches = np.array_split(np.arange(len(frames)), max(_FRAMES, size // 4))
    drawn = [int(rng.choice(stretch)) for stretch in stretches if stretch.size]
    candidates = []
    for done, number in enumerate(drawn):
        progress(Progress("Looking for windows", done, len(drawn)))
        candidates += _candidates(number, *frames[number][1:], rng)
    if not candidates:
        raise PictureError("No frame can be used. `phenoscout heading` says why.")
    chosen = _varied(candidates, size, threshold, seed)

    windows: dict[int, SortedWindow] = {}
    used = sorted({candidate.frame for candidate in chosen})
    for done, number in enumerate(used):
        progress(Progress("Cutting out windows", done, len(used)))
        camera, frame, _ = frames[number]
        shot = frame.read(1)
        for place, one in enumerate(chosen):
            if one.frame == number:
                kind = KINDS[one.chance < threshold]
                pixels = cut_out(shot, one.box).copy()
                windows[place] = SortedWindow(
                    place + 1, kind, one.chance, camera, frame.name, one.box, pixels
                )
    ordered = [windows[place] for place in sorted(windows)]
    paths = [output / window.kind / window.file for window in ordered]
    with staged([output / LIST_FILE, *paths], inputs=as_paths(model), overwrite=overwrite) as drafts:
        for path, window in zip(paths, ordered, strict=True):
            Image.fromarray(window.pixels).save(drafts[path])
        write_list(drafts[output / LIST_FILE], ordered, Path(model) if model else None, output / LIST_FILE)
    for kind in KINDS:
        (output / kind).mkdir(exist_ok=True)
    found = sum(window.kind == KINDS[0] for window in ordered)
    return SortSummary(output, found, len(ordered) - found, len(used))


def _doubt(candidate: _Candidate, threshold: float) -> float:
    return -abs(candidate.chance - threshold)


def _candidates(
    number: int, frame: Frame, counter: FlowerCounter, rng: np.random.Generator
) -> list[_Candidate]:
    try:
        shot = counter.read(frame)
    except PictureError:
        return []
    if skip_reason(shot):
        return []
    found = detect(counter.model, shot, counter.sliding, 0)
    chances = found.chances
    by_doubt = np.argsort(np.abs(chances - counter.threshold), kind="stable")
    is_flower = chances[by_doubt] >= counter.threshold
    half = _CANDIDATES // 2
    offered = [
        window
        for kind in (by_doubt[is_flower], by_doubt[~is_flower])
        for window in (*kind[:half], *rng.permutation(kind[half:])[:half])
    ]
    return [
        _Candidate(
            number, found.boxes[window], float(chances[window]), _looks(cut_out(shot, found.boxes[window]))
        )
        for window in offered
    ]


def _looks(window: Pixels) -> NDArray[np.float64]:
    """Return a window's colour, and its contrast at three sizes of detail."""
    colours = cv2.cvtColor(resized(window, 64, 64), cv2.COLOR_RGB2LAB).astype(np.float32)
    blurred = [colours[..., 0], *(cv2.GaussianBlur(colours[..., 0], (0, 0), sigma) for sigma in (1, 3, 9))]
    contrasts = np.diff(blurred, axis=0).std(axis=(1, 2))
    return np.concatenate(
        [colours.mean(axis=(0, 1)), np.log1p(colours.std(axis=(0, 1))), np.log1p(contrasts)]
    )


def _varied(candidates: list[_Candidate], size: int, threshold: float, seed: int) -> list[_Candidate]:
    """Choose as many flowers as others, and return them with the most doubtful first.

    Each kind is grouped by its looks, and each group gives its most doubtful window. So a kind of thing that
    the model gets wrong shows up even if the model is sure of it.
    """
    from sklearn.cluster import KMeans

    flowers = [one for one in candidates if one.chance >= threshold]
    others = [one for one in candidates if one.chance < threshold]
    flower_count = min(len(flowers), max(size // 2, size - len(others)))
    chosen = []
    for kind, count in ((flowers, flower_count), (others, min(size - flower_count, len(others)))):
        if not count:
            continue
        kind.sort(key=lambda one: -_doubt(one, threshold))
        looks = np.array([one.looks for one in kind])
        # It warns if windows repeat, and some groups stay empty. The next most doubtful fill their places.
        with warnings.catch_warnings(action="ignore"):
            groups = KMeans(count, random_state=seed).fit_predict(looks / (looks.std(axis=0) + 1e-9))
        firsts = np.unique(groups, return_index=True)[1].tolist()
        chosen += [kind[place] for place in list(dict.fromkeys([*firsts, *range(count)]))[:count]]
    return sorted(chosen, key=lambda one: -_doubt(one, threshold))
