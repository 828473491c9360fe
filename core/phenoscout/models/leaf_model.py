"""Runs Mask R-CNN on a patch, and turns its overlapping masks into one label image."""

import os
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from torch import Tensor
from torch.nn import functional
from torchvision.models.detection import MaskRCNN
from torchvision.models.detection.image_list import ImageList

from phenoscout.models.card import Card, read_card
from phenoscout.models.leaf_network import IMAGENET_MEAN, IMAGENET_STD, network_for
from phenoscout.models.protocols import Sighting
from phenoscout.models.weights import best_device, load_into
from phenoscout.raster.grid import Box
from phenoscout.raster.mosaic import Patch

_PROPOSAL_SCORE = 0.5
_BOX_NMS_IOU = 0.5
_PX_PER_PROPOSAL, _PX_PER_LEAF = 24, 100
"""Denser than any canopy. They bound the time that a network takes before it has learned."""
_BOXES_AT_ONCE, _MASKS_AT_ONCE = 512, 64
_MOST_COVERED = 0.5
"""A mask is a second opinion on leaves already found if they cover more than this share of it."""
_SCRAP_SHARE = 0.1


class LeafFinder:
    """A network, ready to run. It is changed, and can't be trained afterwards."""

    def __init__(self, network: MaskRCNN, card: Card, fingerprint: str = "") -> None:
        self._network, self.card, self.fingerprint = network, card, fingerprint
        # torchvision keeps the best 1,000 proposals and 100 detections, and a closed canopy has
        # more. Here the limits grow with the patch.
        network.rpn._post_nms_top_n["testing"] = 1 << 30
        network.rpn.score_thresh = _PROPOSAL_SCORE
        network.roi_heads.nms_thresh = _BOX_NMS_IOU

    @torch.inference_mode()
    def detect(self, patch: Patch, confidence: float) -> Sighting:
        """Every leaf in `patch` with at least this confidence."""
        network, (rows, columns) = self._network, patch.box.shape
        network.roi_heads.score_thresh = confidence
        network.rpn._pre_nms_top_n["testing"] = max(rows * columns // _PX_PER_PROPOSAL, 100)
        network.roi_heads.detections_per_img = max(rows * columns // _PX_PER_LEAF, 100)
        # The parts are called one by one because the whole would rescale the patch, and would
        # blow up each mask to its full size.
        mean, spread = (torch.tensor(values)[:, None, None] for values in (IMAGENET_MEAN, IMAGENET_STD))
        picture = functional.pad(
            (torch.from_numpy(patch.pixels).clamp(max=1) - mean) / spread, (0, -columns % 32, 0, -rows % 32)
        )
        batch = picture[None].to(best_device(), memory_format=torch.channels_last)
        features = network.backbone(batch)
        proposals, _ = network.rpn(ImageList(batch, [(rows, columns)]), features)
        # The padded size lets the pooler work out each level's stride exactly, even for a sliver.
        found = self._run_heads(features, proposals[0], [batch.shape[2:]])
        boxes, scores, masks = (part.cpu().numpy() for part in found)
        return label_leaves(boxes, scores, masks, patch.valid)

    def _run_heads(
        self, features: dict[str, Tensor], proposals: Tensor, sizes: list[torch.Size]
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Boxes, scores and masks. A closed canopy's 20,000 proposals would take 500 MB in one batch."""
        heads = self._network.roi_heads
        judged = [
            heads.box_predictor(heads.box_head(heads.box_roi_pool(features, [part], sizes)))
            for part in proposals.split(_BOXES_AT_ONCE)
        ]
        logits, shifts = map(torch.cat, zip(*judged, strict=True))
        # A leaf is a leaf whether or not it is damaged, so the two chances add up.
        logits = torch.stack([logits[:, 0], logits[:, 1:].logsumexp(dim=1)], dim=1)
        (boxes,), (scores,), _ = heads.postprocess_detections(logits, shifts[:, :8], [proposals], sizes)
        masks = [
            heads.mask_predictor(heads.mask_head(heads.mask_roi_pool(features, [part], sizes)))[:, 1]
            for part in boxes.split(_MASKS_AT_ONCE)
        ]
        return boxes, scores, torch.cat(masks).sigmoid()


class LeafModel(LeafFinder):
    """A leaf model file, ready to run."""

    def __init__(self, path: Path) -> None:
        # oneDNN caches a kernel for each shape, and every tile brings new shapes, so memory would grow
        # by a gigabyte. It reads these at the process's first convolution.
        os.environ.setdefault("LRU_CACHE_CAPACITY", "1")
        os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "0")
        card = read_card(path, "leaves")
        network, architecture = network_for(card)
        super().__init__(network, card, load_into(network, architecture, path, card))


def label_leaves(
    boxes: NDArray[np.float32],
    scores: NDArray[np.float32],
    masks: NDArray[np.float32],
    valid: NDArray[np.bool_],
) -> Sighting:
    """Share out the pixels. `boxes` are (left, top, right, bottom), and each mask's chances span its box."""
    labels, claims = np.zeros(valid.shape, np.int32), np.zeros(valid.shape, np.float32)
    whole, confidences = Box(0, 0, *valid.shape), []
    for index in np.argsort(-scores, kind="stable"):
        left, top, right, bottom = boxes[index]
        box = Box(int(top), int(left), int(np.ceil(bottom)), int(np.ceil(right))).overlap(whole)
        if box is None:
            continue
        at, side = box.within(whole), masks.shape[-1]
        down = (np.arange(box.top, box.bottom) + 0.5 - top) / (bottom - top) * side - 0.5
        across = (np.arange(box.left, box.right) + 0.5 - left) / (right - left) * side - 0.5
        chance = _interpolation(down, side) @ masks[index] @ _interpolation(across, side).T
        inside = (chance > 0.5) & valid[at]
        if not inside.any() or (labels[at][inside] > 0).mean() > _MOST_COVERED:
            continue
        confidences.append(scores[index])
        won = inside & (chance * scores[index] > claims[at])
        labels[at][won], claims[at][won] = len(confidences), chance[won] * scores[index]
    for label, at in enumerate(ndimage.find_objects(labels), 1):
        if at is not None:
            parts, _ = ndimage.label(labels[at] == label)
            sizes = np.bincount(parts.ravel())
            labels[at][(parts > 0) & (sizes < _SCRAP_SHARE * sizes[1:].max())[parts]] = 0
    return Sighting(labels, np.array(confidences, np.float32))


def _interpolation(positions: NDArray[np.float64], side: int) -> NDArray[np.float32]:
    """Weights that read a row of `side` values at these positions, linearly, with zeros beyond it."""
    return np.asarray(np.maximum(1 - np.abs(positions[:, None] - np.arange(side)), 0), np.float32)
