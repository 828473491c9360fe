"""A GPU beside the processor: `python -m benchmarks.gpu WORK`. Needs Linux and an NVIDIA GPU."""

import argparse
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import loky
import torch

import phenoscout
from benchmarks.canopy import real_canopy, virtual
from benchmarks.memory import watch_phenoscout
from benchmarks.photo_speed import write_flight
from evaluation.pictures import DATA, share

ENGINES = ("int8", "half")
PHOTOS = 50


def trained(model: Path, minutes: float, **options) -> str:
    """Train on KOMATSUNA with nothing held out, and score on another plant."""
    with warnings.catch_warnings(action="ignore", category=phenoscout.PhenoscoutWarning):
        run = phenoscout.train_leaves(
            DATA / "komatsuna/train",
            model,
            pixel_size_mm=1,
            minutes=minutes,
            validation_pct=0,
            overwrite=True,
            **options,
        )
        scores = phenoscout.evaluate_leaves(DATA / "komatsuna/test", model=model, pixel_size_mm=1).scores
    return f"{run.device}: {run.steps} steps in {minutes} minutes, AP50 {scores.ap50:.3f}, AP {scores.ap:.3f}"


def train(title: str, model: Path, minutes: float, devices: str, **options) -> None:
    """Train in a process that sees only these GPUs, and gives their memory back when it ends."""
    with loky.ProcessPoolExecutor(1, env={"CUDA_VISIBLE_DEVICES": devices}) as process:
        print(title, process.submit(trained, model, minutes, **options).result(), flush=True)


def compare(title: str, output: Path, *command: object) -> None:
    """Run a command in each engine, with the workers that it chooses."""
    for engine in ENGINES:
        least_free = idle_free = torch.cuda.mem_get_info()[0]
        with ThreadPoolExecutor(1) as thread:
            run = thread.submit(watch_phenoscout, *command, "--engine", engine, "-o", output)
            while not run.done():
                least_free = min(least_free, torch.cuda.mem_get_info()[0])
                time.sleep(0.2)
        seconds, peaks = run.result()
        rows = phenoscout.read_layer(output)
        if "lesions" in rows:
            flagged = share(int((rows.lesions > 0).sum()), int(rows.lesions.count()))
        else:
            flagged = share(int(rows.n_diseased.sum()), int(rows.n_leaves.sum()))
        print(
            f"{title}, {engine}: {seconds:.1f} s, peaks {[round(mb) for mb in peaks]} MB, "
            f"{(idle_free - least_free) / 1e6:.0f} MB of the GPU, flagged {flagged}",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    work = parser.parse_args().work
    print(f"{torch.cuda.get_device_name()} and {loky.cpu_count()} cores", flush=True)
    for devices in ("-1", "0"):
        train("The starter on", work / "compact.safetensors", 0.25, devices)
    large = work / "resnet50.safetensors"
    train("ResNet-50 on", large, 1, "0", backbone="resnet50", weights="imagenet", resolution_mm=2.5)

    mosaic = virtual(real_canopy(work), work / "real.vrt", 1000**0.5)
    compare("1,000 m² of real leaves", work / "leaves.gpkg", "leaves", mosaic)
    compare(f"{PHOTOS} photos", work / "photos.gpkg", "photos", *write_flight(work, PHOTOS))
    mosaic = virtual(real_canopy(work), work / "real.vrt", 250**0.5)
    compare("250 m² with ResNet-50", work / "leaves.gpkg", "leaves", mosaic, "--leaf-model", large)


if __name__ == "__main__":
    main()
