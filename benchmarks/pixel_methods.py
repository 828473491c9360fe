"""PLS-DA and the SVM on real coffee leaves, and our prediction against scikit-learn's."""

import json
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

import phenoscout
from evaluation.lesion_accuracy import COFFEE_MM, coffee
from evaluation.pictures import DATA, share, some_of
from phenoscout.labels.options import LabelOptions
from phenoscout.labels.reading import read_labels
from phenoscout.labels.samples import read_samples
from phenoscout.models.architectures import FEATURE_METHODS
from phenoscout.models.feature_model import standardised
from phenoscout.models.pixel_features import feature_context
from phenoscout.progress import ignore_progress
from phenoscout.training.pixel_fitting import Pixels, draw_pixels, fit


def drawn(split: str, card: phenoscout.Card) -> Pixels:
    """From 50 pictures, as `train pixels` draws them."""
    with some_of(DATA / "lesions" / split, slice(None, None, 8 if split == "train" else 1)) as folder:
        areas = read_labels([folder], "pixels", LabelOptions(pixel_size_mm=COFFEE_MM), ignore_progress)
        samples = read_samples(areas, card, ignore_progress, "", feature_context)
        return draw_pixels(samples, range(len(areas)), card, seed=0)


def against_scikit_learn(learned: Pixels, test: Pixels, method: str, setting: int) -> dict:
    ours, theirs = fit(learned, method, setting)
    started = time.perf_counter()
    found = ours.predict(test.features)
    between = time.perf_counter()
    wanted = theirs.predict(standardised(test.features, ours.mean, ours.spread))
    wanted = wanted if method == "svm" else ours.classes[wanted.argmax(axis=1)]
    ratio = (time.perf_counter() - between) / (between - started)
    return {"agree": share(np.sum(found == wanted), len(found)), "times_as_fast": round(ratio, 1)}


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        warnings.catch_warnings(action="ignore", category=phenoscout.PhenoscoutWarning),
    ):
        for method in FEATURE_METHODS:
            model = Path(folder, f"{method}.safetensors")
            sizes = {"pixel_size_mm": COFFEE_MM, "resolution_mm": COFFEE_MM}
            run = phenoscout.train_pixels(DATA / "lesions/train", model, method=method, **sizes)
            pixels = [drawn(split, phenoscout.read_card(model)) for split in ("train", "test")]
            result = coffee("test", model=model) | against_scikit_learn(*pixels, method, run.setting)
            print(f"{method} ({run.setting}): {json.dumps(result)}", flush=True)


if __name__ == "__main__":
    main()
