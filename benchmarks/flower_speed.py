"""Time of an 18-megapixel frame against ResNet-50, and memory by frames: `python -m benchmarks.flower_speed`.

Phenoscout's time is the whole job's, with decoding, loading the model and writing. ResNet-50's is the
network's alone, on windows that are already cut and scaled. Needs Linux.
"""

import datetime
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torchvision.models import resnet50

import phenoscout
from benchmarks.memory import watch_phenoscout
from phenoscout.heading.windows import SlidingWindow
from phenoscout.simulation.paddy import paddy_frames

SIZE_PX = (5184, 3456)
FRAMES = (20, 200)


def camera(folder: Path, frames: int) -> Path:
    """A simulated frame, tiled to full size, with noise so that the file is as large as a real one.

    Two versions take turns, because a frame that repeats the one before is skipped.
    """
    day = datetime.date(2026, 8, 1)
    tiled = np.tile(next(paddy_frames(day, 1, day, 0))[1], (7, 7, 1))[: SIZE_PX[1], : SIZE_PX[0]]
    versions = [folder.with_suffix(suffix) for suffix in (".jpg", ".jpeg")]
    for seed, version in enumerate(versions):
        noisy = tiled + np.random.default_rng(seed).integers(-5, 6, tiled.shape, np.int16)
        Image.fromarray(noisy.clip(0, 255).astype(np.uint8)).save(version, quality=95)
    folder.mkdir()
    for number in range(frames):
        name = f"{day + datetime.timedelta(number // 5):%Y%m%d}{10 + number % 5}00.jpg"
        (folder / name).hardlink_to(versions[number % 2])
    return folder


@torch.inference_mode()
def resnet_seconds(windows: int) -> float:
    """For all of a frame's windows, at the quickest of several batch sizes and both memory layouts."""

    def seconds_each(size: int, layout: torch.memory_format, count: int) -> float:
        network = resnet50(num_classes=1).eval().to(memory_format=layout)
        network(batch := torch.rand(size, 3, 224, 224).contiguous(memory_format=layout))
        started = time.monotonic()
        for _ in range(batches := -(-count // size)):
            network(batch)
        return (time.monotonic() - started) / (batches * size)

    ways = [
        (size, layout) for size in (4, 8, 32) for layout in (torch.contiguous_format, torch.channels_last)
    ]
    return windows * seconds_each(*min(ways, key=lambda way: seconds_each(*way, 32)), windows)


def main() -> None:
    windows = len(SlidingWindow(140, 140).boxes(*SIZE_PX))
    with tempfile.TemporaryDirectory() as name:
        few, many = (camera(Path(name, f"frames-{count}"), count) for count in FRAMES)
        started = time.monotonic()
        phenoscout.estimate_heading(few, Path(name, "timed.gpkg"))
        ours = (time.monotonic() - started) / FRAMES[0]
        theirs = resnet_seconds(windows)
        print(
            f"{windows} windows, {few.with_suffix('.jpg').stat().st_size / 1e6:.1f} MB: Phenoscout "
            f"{ours:.2f} s, ResNet-50 {theirs:.1f} s, {theirs / ours:.1f} times as fast "
            f"({torch.get_num_threads()} threads)"
        )
        peaks = [watch_phenoscout("heading", f, "-o", f.with_suffix(".gpkg"))[1][0] for f in (few, many)]
        print(f"Peak memory: {peaks[0]:.0f} MB for {FRAMES[0]} frames, {peaks[1]:.0f} MB for {FRAMES[1]}")


if __name__ == "__main__":
    main()
