"""Runs SAHI or geoai once, in their own environment: `python peer.py JOB.json`. `speed` writes the job."""

import json
import pickle
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import rasterio
import torch

TILE_PX = 512
OVERLAP_PX = 96


def with_sahi(network, job: dict) -> tuple[float, list]:
    from sahi import AutoDetectionModel
    from sahi.predict import get_sliced_prediction

    started = time.monotonic()
    model = AutoDetectionModel.from_pretrained(
        "torchvision", model=network, confidence_threshold=job["confidence"], device="cpu", image_size=TILE_PX
    )
    with rasterio.open(job["mosaic"]) as mosaic, torch.inference_mode():
        found = get_sliced_prediction(
            np.ascontiguousarray(mosaic.read().transpose(1, 2, 0)),
            model,
            TILE_PX,
            TILE_PX,
            OVERLAP_PX / TILE_PX,
            OVERLAP_PX / TILE_PX,
            perform_standard_pred=False,
            postprocess_type=job["seams"][0],
            postprocess_match_metric=job["seams"][1],
            postprocess_match_threshold=job["seams"][2],
            force_postprocess_type=True,
            verbose=0,
        ).object_prediction_list
    seconds = time.monotonic() - started
    masks = []
    for leaf in found:
        rings = [np.round(ring).astype(np.int32).reshape(-1, 2) for ring in leaf.mask.segmentation]
        left, top, columns, rows = cv2.boundingRect(np.vstack(rings))
        mask = np.zeros((rows, columns), np.uint8)
        for ring in rings:
            cv2.fillPoly(mask, [ring], 1, offset=(-left, -top))
        masks.append((top, left, mask > 0))
    return seconds, masks


def with_geoai(network, job: dict) -> tuple[float, list]:
    from geoai.train import instance_segmentation_inference_on_geotiff
    from scipy import ndimage

    started = time.monotonic()
    output = Path(job["result"]).with_suffix(".tif")
    instance_segmentation_inference_on_geotiff(
        network,
        job["mosaic"],
        str(output),
        TILE_PX,
        OVERLAP_PX,
        job["confidence"],
        device=torch.device("cpu"),
    )
    seconds = time.monotonic() - started
    with rasterio.open(output) as result:
        labels = result.read(1).astype(np.int32)
    places = enumerate(ndimage.find_objects(labels), 1)
    return seconds, [(at[0].start, at[1].start, labels[at] == label) for label, at in places if at]


if __name__ == "__main__":
    job = json.loads(Path(sys.argv[1]).read_text())
    network = torch.load(job["network"], weights_only=False).eval()
    result = {"sahi": with_sahi, "geoai": with_geoai}[job["peer"]](network, job)
    Path(job["result"]).write_bytes(pickle.dumps(result))
