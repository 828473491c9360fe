"""Phenoscout beside SAHI and geoai on one simulated closed canopy: `python -m benchmarks.speed WORK`.

The peers are installed into an environment of their own in WORK. Their clock starts after their imports
and their network's loading, and stops at their masks. Ours runs from the command to the GeoPackage.
"""

import argparse
import json
import pickle
import subprocess
import venv
from importlib.metadata import version
from pathlib import Path

import numpy as np
import rasterio
import torch
from torchvision.models.detection import maskrcnn_resnet50_fpn

from benchmarks.canopy import closed_canopy, repeated
from benchmarks.memory import watch_phenoscout, watched
from evaluation.pictures import share
from phenoscout.demo.comparison import SMALLEST_TRUE_CM2, match
from phenoscout.models.card import read_model, starter_path
from phenoscout.models.torch_engine import load_network
from phenoscout.raster.grid import Box
from phenoscout.raster.outlines import polygonise_masks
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
    return network.cpu()


def run_peer(work: Path, peer: str, network, mosaic: Path, seams=BEST_SEAMS) -> tuple[float, float, list]:
    files = {"network": work / "network.pt", "result": work / "peer.pickle", "mosaic": mosaic}
    torch.save(network, files["network"])
    job = {"peer": peer, "confidence": 0.5, "seams": seams, **files}
    (work / "job.json").write_text(json.dumps(job, default=str))
    _, peaks = watched(peers_python(work), "-P", Path(__file__).with_name("peer.py"), work / "job.json")
    seconds, masks = pickle.loads(files["result"].read_bytes())
    placed = [(mask, Box(0, 0, *mask.shape).moved(top, left)) for top, left, mask in masks]
    with rasterio.open(mosaic) as dataset:
        return seconds, sum(peaks), [(polygonise_masks([one], dataset.transform)[0], {}) for one in placed]


def run_ours(work: Path, mosaic: Path, *options: object) -> tuple[float, float, list]:
    seconds, peaks = watch_phenoscout("leaves", mosaic, "-o", work / "speed.gpkg", *options)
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
    lesions = [fields["lesions"] for _, fields in rows if fields.get("lesions") is not None]
    return {
        "recall": share(sum(large[index] for index, _, _ in pairs), int(large.sum())),
        "precision": share(len({index for index, _, _ in pairs}), len(rows)),
        **({"incidence": share(np.count_nonzero(lesions), len(lesions))} if lesions else {}),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--seams", action="store_true", help="only compare SAHI's seam settings")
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
    mosaic, dsm = (repeated(folder / name, work / name, 2) for name in ("rgb.tif", "dsm.tif"))
    times = {}

    def report(name: str, seconds: float, peak_mb: float, rows: list) -> None:
        times[name] = seconds
        scores = f"{len(rows)} masks" if "stock" in name else accuracy(folder, rows)
        print(f"{name}: {seconds:.1f} s, {peak_mb:.0f} MB, {scores}", flush=True)

    report("Phenoscout", *run_ours(work, mosaic, "--dsm", dsm))
    report("Phenoscout without a DSM", *run_ours(work, mosaic))
    report("Phenoscout in float", *run_ours(work, mosaic, "--dsm", dsm, "--engine=float", "--tile=512"))
    for peer, weights in (("sahi", "our weights"), ("geoai", "our weights"), ("sahi", "stock")):
        network = stock_network() if weights == "stock" else our_network()
        report(name := f"{peer}, {weights}", *run_peer(work, peer, network, mosaic))
        print(f"  Phenoscout is {times[name] / times['Phenoscout']:.1f} times as fast", flush=True)


if __name__ == "__main__":
    main()
