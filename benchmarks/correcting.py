"""What corrections do for the flower starter: `python -m benchmarks.correcting [--validation]`.

The frames are composed of real flowers, leaves, panicles after flowering and weeds. The model is scored on
other frames of the same camera, which share no patch with those that it is corrected on.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

import phenoscout
from evaluation.corrections import CAMERAS, by_boxes, by_sorting, frames, mistakes
from phenoscout.models.card import starter_path

_SEEDS = 4
_FRAMES = 40


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--validation", action="store_true", help="use the patches that settings are chosen on"
    )
    validation = parser.parse_args().validation
    starter = starter_path("flowers")
    for name, camera in CAMERAS.items():
        rows = {"the starter": [], "100 windows": [], "ten boxes": []}
        seconds = []
        for seed in range(_SEEDS):
            with tempfile.TemporaryDirectory() as folder:
                own, other, model = (Path(folder, part) for part in ("own", "other", "m.safetensors"))
                truth = frames(own, camera, seed % 2, validation, _FRAMES, seed)
                other_truth = frames(other, camera, 1 - seed % 2, validation, _FRAMES, seed)
                rows["the starter"].append(mistakes(starter, other, other_truth))
                lessons = {
                    "100 windows": by_sorting(own, truth, starter, 100),
                    "ten boxes": by_boxes(own, truth, 2),
                }
                for lesson, labels in lessons.items():
                    started = time.monotonic()
                    phenoscout.train_flowers(labels, model, overwrite=True)
                    seconds.append(time.monotonic() - started)
                    rows[lesson].append(mistakes(model, other, other_truth))
        print(
            f"A camera {name}, with {5 * _FRAMES * _SEEDS} flowers. Training took up to {max(seconds):.0f} s."
        )
        for lesson, counts in rows.items():
            false, missed = np.sum(counts, axis=0)
            each = ", ".join(str(sum(pair)) for pair in counts)
            print(
                f"  After {lesson}: {false} false alarms and {missed} misses. Both, by seed: {each}",
                flush=True,
            )


if __name__ == "__main__":
    main()
