"""Each command's time and memory on a job and on ten times that job: `python -m benchmarks.scaling WORK`.

`hectare`, `aggregation` and `flower_speed` do the same for `leaves`, `plots`, `spray` and camera folders.
"""

import argparse
import datetime
import sys
import warnings
from pathlib import Path

import numpy as np
import rasterio
from PIL import Image

import phenoscout
from benchmarks.canopy import closed_canopy, virtual
from benchmarks.memory import watch_phenoscout, watched


def write_plots(mosaic: Path, path: Path, rows: int) -> Path:
    with rasterio.open(mosaic) as dataset:
        west, south, east, north = dataset.bounds
        crs = dataset.crs.to_string()
    corners = [(west, north), (east, north), (east, south), (west, south)]
    phenoscout.lay_out_grid(path, corners=corners, crs=crs, rows=rows, columns=10, overwrite=True)
    return path


def write_counts(path: Path, cameras: int) -> Path:
    """Twenty days of a count every ten minutes."""
    rng = np.random.default_rng(0)
    start = datetime.datetime(2026, 8, 1)
    hours = np.arange(0, 480, 1 / 6)
    means = 20 * np.exp(-(((hours - 240) / 72) ** 2) - ((hours % 24 - 11) / 2) ** 2)
    lines = [
        f"camera{camera},{start + datetime.timedelta(hours=hour):%Y-%m-%d %H:%M},{count}"
        for camera in range(cameras)
        for hour, count in zip(hours, rng.poisson(means), strict=True)
    ]
    path.write_text("\n".join(["camera,time,count", *lines]))
    return path


def write_noise(path: Path, side: int, seed: int) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.random.default_rng(seed).integers(0, 256, (side, side, 3), np.uint8)).save(path)
    return path


def jobs(canopy: Path, folder: Path, times: int) -> dict[str, tuple]:
    """By their names and their size at `times` 1."""
    folder.mkdir(exist_ok=True)
    mosaic = virtual(canopy / "rgb.tif", folder / "rgb.vrt", (100 * times) ** 0.5)
    plots = ("--plots", write_plots(mosaic, folder / "plots.gpkg", 2 * times), "--id=plot_id")
    small = write_plots(canopy / "rgb.tif", folder / "small.gpkg", 5 * times)
    dates = [folder / f"2026-07-{day}.gpkg" for day in (10, 20, 30)]
    for path in dates:
        phenoscout.measure_canopy(
            canopy / "rgb.tif", path, plots=small, id_field="plot_id", date=path.stem, overwrite=True
        )
    for number in range(40 * times):
        write_noise(folder / "patches" / ("flower", "other")[number % 2] / f"{number}.jpg", 140, number)
    out = ("-o", folder / "out.gpkg")
    model = ("-o", folder / "model.safetensors")
    labels = (folder / "labels.gpkg", "--with-drafts")
    report = ("--report", folder / "report.html")
    picture = write_noise(folder / "picture.jpg", round(1400 * times**0.5), 0)
    return {
        "grid, 2,500 cells": ("grid", "--field", plots[1], "--cell=0.2", *out),
        "inspect, 100 m²": ("inspect", mosaic),
        "canopy, 100 m²": ("canopy", mosaic, *plots, *out),
        "season, 50 plots": ("season", *dates, *report, *out),
        "heading, 5 cameras": ("heading", "--counts", write_counts(folder / "c.csv", 5 * times), *out),
        "explain, 2 megapixels": ("explain", picture, "-o", folder / "explained.png"),
        "simulate, 1 m²": ("simulate", folder / "field", f"--width={times}", "--length=1"),
        "draft, 4 tiles": ("draft", mosaic, f"--tiles={4 * times}", "-o", labels[0]),
        "export, 4 tiles": ("export", *labels, "-o", folder / "coco"),
        "evaluate leaves, 4 tiles": ("evaluate", "leaves", *labels),
        "evaluate pixels, 4 tiles": ("evaluate", "pixels", *labels),
        "train leaves, 4 tiles": ("train", "leaves", *labels, "--steps=2", *model),
        "train pixels, 4 tiles": ("train", "pixels", *labels, "--classes=other=skip", *model),
        "evaluate flowers, 40 patches": ("evaluate", "flowers", folder / "patches"),
        "train flowers, 40 patches": ("train", "flowers", folder / "patches", "--epochs=1", *model),
    }


def cost(arguments: tuple) -> tuple[float, float]:
    if arguments[0] in ("inspect", "evaluate"):
        seconds, peaks = watched(sys.executable, "-m", "phenoscout", *arguments)
    else:
        seconds, peaks = watch_phenoscout(*arguments)
    return seconds, sum(peaks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    work = parser.parse_args().work
    warnings.simplefilter("ignore", phenoscout.PhenoscoutWarning)
    usual, tenfold = (jobs(closed_canopy(work), work / f"times-{times}", times) for times in (1, 10))
    for name in usual:
        seconds, mb = cost(usual[name])
        more_seconds, more_mb = cost(tenfold[name])
        print(
            f"{name}: {seconds:.1f} s, {mb:.0f} MB; at ten times, {more_seconds / seconds:.1f} times as long "
            f"and {more_mb / mb:.2f} times the memory",
            flush=True,
        )


if __name__ == "__main__":
    main()
