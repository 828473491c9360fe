"""The starters on real pictures, through camera faults: `python -m benchmarks.real_pictures [PART ...]`.

Every figure comes from `measure_leaves` at its defaults. Settings are chosen with `--validation`.
"""

import argparse
import json
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image

import phenoscout
from evaluation import faults
from evaluation.pictures import DATA, share
from evaluation.real_pictures import (
    HEALTHY,
    Picture,
    beet,
    camera_jpeg,
    coffee_severity,
    false_alarms,
    laid,
    models,
    outlines_of,
    spots_found,
    survey,
    unreadable_among,
)
from phenoscout.vector.reading import read_rows

CASES = DATA.with_name("cases") / "pictures"
OUTLINED = {"test": ["test/overcast_b", "test/overcast_c"], "validation": ["train/overcast_d"]}


def healthy_beet(split: str) -> Iterator[tuple[str, dict]]:
    sun, *others = HEALTHY[split]
    for name in others:
        yield name, false_alarms(beet(name))
    for name, fault in faults.EVERYDAY.items():
        yield f"{sun}, {name}", false_alarms(beet(sun).through(fault))


def grown_beet(split: str) -> Iterator[tuple[str, dict]]:
    for name in HEALTHY[split]:
        yield name, outlines_of(name)


def real_spots(split: str) -> Iterator[tuple[str, dict]]:
    for note, swap in (("", False), (", colours swapped", True)):
        yield f"2.5 mm{note}", spots_found(laid(split, swap_colours=swap), 2.5)
        yield f"1.25 mm, JPEG 92{note}", spots_found(laid(split, swap_colours=swap), 1.25, camera_jpeg)


def pixel_sizes(split: str) -> Iterator[tuple[str, dict]]:
    layout = laid(split, swap_colours=False)
    for pixel_mm in (1, 1.25, 2, 3, 3.4, 4, 5):
        yield f"{pixel_mm} mm", spots_found(layout, pixel_mm)
    for pixel_mm in (1, 1.5, 1.75, 2, 2.5):
        yield f"{pixel_mm} mm, JPEG 92", spots_found(layout, pixel_mm, camera_jpeg)


def degraded_spots(split: str) -> Iterator[tuple[str, dict]]:
    for name, fault in list((faults.EVERYDAY | faults.SEVERE).items())[1:]:
        yield name, spots_found(laid(split, swap_colours=False), 2.5, fault)


def incidence_and_decisions(picture: Picture) -> dict:
    """The field is 70 % diseased, so a threshold of 35 % is the hardest that it must pass."""
    result = survey(picture)
    skipped = [not values["flags"] and values["deciding_pct"] < 35 for _, values in result.cells]
    return {
        "incidence": share(result.is_diseased.sum(), len(result.fields)),
        "unreadable cells": result.unreadable_cells,
        "wrongly skipped cells": share(sum(skipped), len(skipped)),
    }


def young_spots(split: str) -> Iterator[tuple[str, dict]]:
    """Simulated, and the same for both splits: young Cercospora is fainter than any real spots at hand."""
    for path in sorted(CASES.glob("*.tif")):
        yield path.name, incidence_and_decisions(Picture.read(path))
    sharp = Picture.read(CASES / "sharp.tif")
    for name, fault in list((faults.EVERYDAY | faults.SEVERE).items())[1:]:
        yield f"sharp.tif, {name}", incidence_and_decisions(sharp.through(fault))
    for pixel_mm in (3, 3.4, 4, 5):
        size = [round(side * 1000 * sharp.transform.a / pixel_mm) for side in sharp.valid.shape[::-1]]
        colours = np.array(Image.fromarray(sharp.colours).resize(size, Image.Resampling.LANCZOS))
        yield f"sharp.tif, at {pixel_mm} mm", incidence_and_decisions(Picture.placed(colours, pixel_mm))


def severity(split: str) -> Iterator[tuple[str, dict]]:
    yield "coffee", coffee_severity(split)


def good_pictures(split: str) -> Iterator[tuple[str, dict]]:
    """These good pictures are in no other part. The demo is simulated."""
    yield "1 mm rows", false_alarms(beet("test/rows_south" if split == "test" else "train/rows_north"))
    with tempfile.TemporaryDirectory() as folder:
        cells = list(read_rows(phenoscout.run_demo(folder).spray.output, "prescription"))
    yield "demo", {"unreadable cells": unreadable_among(cells)}


PARTS = {
    part.__name__: part
    for part in (
        healthy_beet, grown_beet, real_spots, severity, good_pictures,
        pixel_sizes, degraded_spots, young_spots,
    )
}  # fmt: skip


def described(value: object) -> str:
    if not isinstance(value, dict):
        return json.dumps(value)
    others = {name: count for name, count in value.items() if name not in ("count", "of", "pct")}
    return f"{value['count']}/{value['of']} ({value['pct']} %){f' {others}' if others else ''}"


def run_parts(description: str, parts: dict[str, Callable], *, with_work: bool = False) -> None:
    """Print the scores of the parts that the command line names."""
    parser = argparse.ArgumentParser(description=description)
    if with_work:
        parser.add_argument("work", type=Path, help="keep slow steps here, and reuse them")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(parts)}; all by default")
    parser.add_argument("--validation", action="store_true", help="use the data that settings are chosen on")
    for option in ("--leaf-model", "--pixel-model"):
        parser.add_argument(option, type=Path, help="instead of the starter")
    arguments = parser.parse_args()
    models.update(leaf_model=arguments.leaf_model, pixel_model=arguments.pixel_model)
    work = [arguments.work] if with_work else []
    if with_work:
        arguments.work.mkdir(parents=True, exist_ok=True)
    for part in arguments.parts or parts:
        print(f"== {part}")
        for name, scores in parts[part]("validation" if arguments.validation else "test", *work):
            print(f"{name}: {'; '.join(f'{key} {described(v)}' for key, v in scores.items())}", flush=True)


if __name__ == "__main__":
    run_parts(__doc__, PARTS)
