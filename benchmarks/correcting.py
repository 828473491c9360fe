"""What 100 corrected windows do for a flower model: `python -m benchmarks.correcting MODEL [--validation]`.

MODEL is the one to start from, such as the starter. The frames are composed of real flowers, leaves,
panicles after flowering and beet trays. The model is scored on other frames, which share no patch with them.
"""

import argparse
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from PIL import Image

import phenoscout
from evaluation.composed_frames import SIDE
from evaluation.flowers import old_panicles, patches
from evaluation.pictures import DATA
from phenoscout.cameras.pictures import read_pixels, resized
from phenoscout.heading.windows import ScaledPicture, SlidingWindow
from phenoscout.models.flower_model import FlowerModel

_KINDS = ("flowers", "leaves", "panicles", "beet")
_SHARES = (0.15, 0.35, 0.3, 0.2)
_TILES = (6, 8)
_FRAMES = 30
_GRID = SlidingWindow(SIDE, SIDE)


def halves(validation: bool) -> list[list[list]]:
    """Two pools, each with a list of windows of each kind. Settings are chosen on other beet."""
    pictures = sorted((DATA / "beet").glob("train/overcast_[de].tif" if validation else "test/trays/*"))
    shots = (ScaledPicture(pixels, pixels.shape[:2]) for pixels in map(read_pixels, pictures))
    beet = [window for shot in shots for window in shot.windows(SlidingWindow(SIDE, SIDE // 2))[1]]
    kinds = [
        *([resized(patch, SIDE, SIDE) for patch in kind] for kind in patches(validation)),
        old_panicles(validation),
        beet,
    ]
    return [[kind[: len(kind) // 2] for kind in kinds], [kind[len(kind) // 2 :] for kind in kinds]]


def compose(folder: Path, pool: list[list], rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Write the frames, and return the kind of each one's windows."""
    folder.mkdir()
    truth = {}
    for number in range(_FRAMES):
        kinds = truth[f"202608{number + 1:02}1100.jpg"] = rng.choice(len(_KINDS), _TILES, p=_SHARES)
        frame = np.vstack(
            [np.hstack([pool[kind][rng.integers(len(pool[kind]))] for kind in line]) for line in kinds]
        )
        Image.fromarray(frame).save(folder / list(truth)[-1], quality=92)
    return truth


def mistakes(model: Path, folder: Path, truth: dict[str, np.ndarray]) -> np.ndarray:
    """The number of wrong windows of each kind."""
    flowers = FlowerModel(model)
    wrong = np.zeros(len(_KINDS), int)
    for name, kinds in truth.items():
        shot = ScaledPicture(
            read_pixels(folder / name, flowers.side_px / SIDE), tuple(SIDE * np.array(_TILES))
        )
        is_wrong = (flowers.chances(shot.windows(_GRID)[1]) >= 0.5) != (kinds.ravel() == 0)
        wrong += np.bincount(kinds.ravel()[is_wrong], minlength=len(_KINDS))
    return wrong


def correct(windows: Path, truth: dict[str, np.ndarray]) -> int:
    """Move the wrong windows, as a user who is always right would, and return how many."""
    moved = 0
    for row in phenoscout.read_layer(windows / "windows.gpkg", "windows").itertuples():
        right = "other" if truth[row.picture][row.top // SIDE, row.left // SIDE] else "flower"
        if right != row.sorted_as:
            (windows / row.sorted_as / row.file).rename(windows / right / row.file)
            moved += 1
    return moved


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument(
        "--validation", action="store_true", help="use the patches that settings are chosen on"
    )
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", phenoscout.PhenoscoutWarning)
    pools = halves(arguments.validation)
    for seed in range(arguments.seeds):
        rng = np.random.default_rng(seed)
        with tempfile.TemporaryDirectory() as name:
            own, other, windows, model = (
                Path(name, part) for part in ("own", "other", "windows", "m.safetensors")
            )
            truth = compose(own, pools[seed % 2], rng)
            other_truth = compose(other, pools[1 - seed % 2], rng)
            phenoscout.sort_windows(own, windows, model=arguments.model)
            moved = correct(windows, truth)
            started = time.monotonic()
            phenoscout.train_flowers(windows, model)
            seconds = time.monotonic() - started
            before, after = (mistakes(path, other, other_truth) for path in (arguments.model, model))
        kinds = ", ".join(
            f"{kind} {old} to {new}" for kind, old, new in zip(_KINDS, before, after, strict=True)
        )
        print(
            f"{moved} of 100 moved, {seconds:.0f} s of training. Mistakes in {_FRAMES * np.prod(_TILES):,} "
            f"windows: {before.sum()} to {after.sum()} ({kinds})",
            flush=True,
        )


if __name__ == "__main__":
    main()
