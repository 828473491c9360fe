"""Phenoscout beside SAHI and geoai on two closed canopies: `python -m benchmarks.speed WORK`.

The peers are installed into an environment of their own in WORK. Their clock starts after their imports
and their network's loading, and stops at their masks. Ours runs from the command to the GeoPackage.
"""

import argparse
import json
import pickle
import subprocess
import sys
import venv
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np
import rasterio
import torch
from torchvision.models.detection import maskrcnn_resnet50_fpn

from benchmarks.canopy import closed_canopy, real_canopy, repeated
from benchmarks.memory import watch_phenoscout, watched
from benchmarks.release import versions
from evaluation.pictures import share
from phenoscout.demo.comparison import SMALLEST_TRUE_CM2, match
from phenoscout.models.card import read_model, starter_path
from phenoscout.models.torch_engine import load_network
from phenoscout.raster.grid import Box
from phenoscout.raster.outlines import exact_outlines
from phenoscout.vector.reading import read_rows

PEERS = ("sahi==0.12.*", "geoai-py==0.40.1")
SEAMS = [
    (kind, metric, least)
    for kind in ("GREEDYNMM", "NMS")
    for metric, least in (("IOU", 0.5), ("IOU", 0.3), ("IOS", 0.5), ("IOS", 0.7))
]
BEST_SEAMS = ("NMS", "IOS", 0.7)
"""The best F1 under `--seams`, on another field."""


def peers_python(work: Path) -> Path:
    if not (python := work / "peers/bin/python").exists():
        venv.create(work / "peers", with_pip=True)
        subprocess.run(
            [python, "-m", "pip", "install", "-q", *PEERS, f"torch=={version('torch')}"], check=True
        )
    return python


def stock_network():
    """Untrained, as no COCO weights are at hand. It gives 100 plain masks a tile, which are cheap to join."""
    torch.manual_seed(0)
    sizes = {"min_size": 512, "max_size": 512}
    network = maskrcnn_resnet50_fpn(weights_backbone=None, num_classes=2, box_score_thresh=0, **sizes)
    heads = network.roi_heads
    for layer in (network.rpn.head.bbox_pred, *heads.box_predictor.children(), heads.mask_predictor[-1]):
        torch.nn.init.zeros_(layer.weight)
        torch.nn.init.zeros_(layer.bias)
    heads.box_predictor.cls_score.bias.data[1] = heads.mask_predictor[-1].bias.data[1] = 2
    return network


def our_network():
    """With room for the leaves of a closed canopy, which are more than 100 a tile."""
    network = load_network(read_model(starter_path("leaves")))
    network.transform.min_size = (512,)
    network.transform.max_size = 512
    network.roi_heads.detections_per_img = 300
    network.roi_heads.score_thresh = 0.5
    return network


def run_peer(work: Path, peer: str, network, mosaic: Path, seams=BEST_SEAMS) -> tuple[float, float, list]:
    files = {"network": work / "network.pt", "result": work / "peer.pickle", "mosaic": mosaic}
    torch.save(network, files["network"])
    job = {"peer": peer, "confidence": 0.5, "seams": seams, **files}
    (work / "job.json").write_text(json.dumps(job, default=str))
    _, peaks = watched(peers_python(work), "-P", Path(__file__).with_name("peer.py"), work / "job.json")
    seconds, masks = pickle.loads(files["result"].read_bytes())
    with rasterio.open(mosaic) as dataset:
        shapes = [
            exact_outlines(mask.astype(np.int32), Box(0, 0, *mask.shape).moved(top, left), dataset.transform)[
                0
            ]
            for top, left, mask in masks
        ]
    return seconds, sum(peaks), [(shape, {}) for shape in shapes]


def run_ours(
    work: Path, mosaic: Path, *options: object, python=sys.executable, runs=3
) -> tuple[float, float, list]:
    """The run of median length. It is so short that the machine's other work would show in a single one."""
    command = ("leaves", mosaic, "-o", work / "speed.gpkg", *options)
    seconds, peaks = sorted(watch_phenoscout(*command, python=python) for _ in range(runs))[runs // 2]
    return seconds, sum(peaks), list(read_rows(work / "speed.gpkg", "leaves"))


def accuracy(folder: Path, rows: list) -> dict:
    """On the first repeat, where the truth lies."""
    with rasterio.open(folder / "rgb.tif") as first:
        rows = [
            row
            for row in rows
            if row[0].centroid.x < first.bounds.right and row[0].centroid.y > first.bounds.bottom
        ]
    true = list(read_rows(folder / "truth.gpkg", "leaves"))
    large = np.array([fields["plan_area_cm2"] >= SMALLEST_TRUE_CM2 for _, fields in true])
    pairs = match(true, rows)
    return {
        **counts(rows),
        "recall": share(sum(large[index] for index, _, _ in pairs), int(large.sum())),
        "precision": share(len({index for index, _, _ in pairs}), len(rows)),
    }


def counts(rows: list) -> dict:
    lesions = [fields["lesions"] for _, fields in rows if fields.get("lesions") is not None]
    return {
        "leaves": len(rows),
        **({"incidence": share(np.count_nonzero(lesions), len(lesions))} if lesions else {}),
    }


def compare(work: Path, title: str, mosaic: Path, options: list, score: Callable[[list], dict]) -> None:
    print(title)
    ours = {}
    for name, python in versions(work).items():
        ours[name], peak_mb, rows = run_ours(work, mosaic, *options, python=python)
        print(f"  Phenoscout, {name}: {ours[name]:.1f} s, {peak_mb:.0f} MB, {score(rows)}", flush=True)
    for weights, network in (("our weights", our_network()), ("stock", stock_network())):
        seconds, peak_mb, rows = run_peer(work, "sahi", network, mosaic)
        scores = f"{len(rows)} masks" if weights == "stock" else score(rows)
        ratios = ", ".join(f"{seconds / own:.1f} times {name}" for name, own in ours.items())
        print(f"  SAHI, {weights}: {seconds:.1f} s, {peak_mb:.0f} MB, {scores}; {ratios}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--seams", action="store_true", help="only compare SAHI's seam settings")
    parser.add_argument("--canopy", choices=("simulated", "real"), help="only this canopy")
    parser.add_argument(
        "--more", action="store_true", help="also run geoai, and ours in float and with no DSM"
    )
    work = (arguments := parser.parse_args()).work
    if arguments.seams:
        folder = closed_canopy(work, 4, 170)
        for seams in SEAMS:
            print(
                seams,
                accuracy(folder, run_peer(work, "sahi", our_network(), folder / "rgb.tif", seams)[2]),
                flush=True,
            )
        return
    folder = closed_canopy(work)
    if arguments.canopy != "real":
        mosaic, dsm = (repeated(folder / name, work / name, 2) for name in ("rgb.tif", "dsm.tif"))
        compare(work, "Simulated", mosaic, ["--dsm", dsm], partial(accuracy, folder))
        if arguments.more:
            for name, result in (
                ("Without a DSM", run_ours(work, mosaic)),
                ("In float", run_ours(work, mosaic, "--dsm", dsm, "--engine=float", "--tile=512", runs=1)),
                ("geoai, our weights", run_peer(work, "geoai", our_network(), mosaic)),
            ):
                print(
                    f"  {name}: {result[0]:.1f} s, {result[1]:.0f} MB, {accuracy(folder, result[2])}",
                    flush=True,
                )
    if arguments.canopy != "simulated":
        compare(work, "Real leaves", repeated(real_canopy(work), work / "real-2.tif", 2), [], counts)


if __name__ == "__main__":
    main()
