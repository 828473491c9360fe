"""Runs Mask R-CNN in torch: for a GPU, during training, and as the measure of the tuned path."""

import os
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.models.detection import MaskRCNN
from torchvision.models.detection.image_list import ImageList

from phenoscout.models.card import Card, read_card
from phenoscout.models.leaf_layouts import (
    BOX_NMS_IOU,
    IMAGENET_MEAN,
    IMAGENET_STD,
    PROPOSAL_SCORE,
    PX_PER_LEAF,
)
from phenoscout.models.leaf_network import network_for
from phenoscout.models.masks import Detections, Floats, MaskFinder
from phenoscout.models.weights import best_device, load_into

_PX_PER_PROPOSAL = 24
_BOXES_AT_ONCE, _MASKS_AT_ONCE = {"cpu": 512, "cuda": 4096}, {"cpu": 64, "cuda": 512}


class LeafFinder(MaskFinder):
    """A network, ready to run. It is changed, and can't be trained afterwards."""

    def __init__(self, network: MaskRCNN, card: Card, fingerprint: str = "", *, half: bool = False) -> None:
        self._network, self.card, self.fingerprint = network, card, fingerprint
        self.engine = "half" if half else "float"
        # torchvision keeps the best 1,000 proposals and 100 detections, and a closed canopy has
        # more. Here the limits grow with the patch.
        network.rpn._post_nms_top_n["testing"] = 1 << 30
        network.rpn.score_thresh = card.settings.get("proposal_score", PROPOSAL_SCORE)
        network.roi_heads.nms_thresh = BOX_NMS_IOU

    def find_masks(self, pictures: Sequence[Floats], confidence: float) -> list[Detections]:
        """Pictures of one size that follow each other go through the backbone as one batch."""
        batches = groupby(pictures, lambda picture: picture.shape)
        return [found for _, batch in batches for found in self._find_in_batch(list(batch), confidence)]

    @torch.inference_mode()
    def _find_in_batch(self, pictures: Sequence[Floats], confidence: float) -> list[Detections]:
        network, (_, rows, columns) = self._network, pictures[0].shape
        network.roi_heads.score_thresh = confidence
        network.rpn._pre_nms_top_n["testing"] = max(rows * columns // _PX_PER_PROPOSAL, 100)
        network.roi_heads.detections_per_img = max(rows * columns // PX_PER_LEAF, 100)
        # The parts are called one by one because the whole would rescale the patch, and would
        # blow up each mask to its full size.
        mean, spread = (torch.tensor(values)[:, None, None] for values in (IMAGENET_MEAN, IMAGENET_STD))
        stacked = torch.stack([torch.from_numpy(picture) for picture in pictures]).clamp(max=1)
        batch = functional.pad((stacked - mean) / spread, (0, -columns % 32, 0, -rows % 32))
        batch = batch.to(best_device(), memory_format=torch.channels_last)
        with self._precision():
            levels = network.backbone(batch)
        # Boxes stay in float32: half precision would place them only to the nearest pixel.
        levels = {name: level.float() for name, level in levels.items()}
        proposals, _ = network.rpn(ImageList(batch, [(rows, columns)] * len(pictures)), levels)
        detections = []
        for index in range(len(pictures)):
            features = {name: level[index : index + 1] for name, level in levels.items()}
            # The padded size lets the pooler work out each level's stride exactly, even for a sliver.
            found = self._run_heads(features, proposals[index], [batch.shape[2:]])
            boxes, scores, masks = (part.cpu().numpy() for part in found)
            detections.append((boxes, scores, masks))
        return detections

    def _run_heads(
        self, features: dict[str, Tensor], proposals: Tensor, sizes: list[torch.Size]
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Boxes, scores and masks. A closed canopy's 20,000 proposals would take 500 MB in one batch."""
        heads, device = self._network.roi_heads, proposals.device.type
        judged, masks = [], []
        for part in proposals.split(_BOXES_AT_ONCE[device]):
            bins = heads.box_roi_pool(features, [part], sizes)
            with self._precision():
                judged.append(heads.box_predictor(heads.box_head(bins)))
        logits, shifts = (torch.cat(parts).float() for parts in zip(*judged, strict=True))
        # A leaf is a leaf whether or not it is damaged, so the two chances add up.
        logits = torch.stack([logits[:, 0], logits[:, 1:].logsumexp(dim=1)], dim=1)
        (boxes,), (scores,), _ = heads.postprocess_detections(logits, shifts[:, :8], [proposals], sizes)
        for part in boxes.split(_MASKS_AT_ONCE[device]):
            bins = heads.mask_roi_pool(features, [part], sizes)
            with self._precision():
                masks.append(heads.mask_predictor(heads.mask_head(bins))[:, 1])
        return boxes, scores, torch.cat(masks).float().sigmoid()

    def _precision(self) -> torch.autocast:
        return torch.autocast(best_device().type, torch.float16, enabled=self.engine == "half")


class LeafModel(LeafFinder):
    """A leaf model file, ready to run. With `threads` 0 torch chooses."""

    def __init__(self, path: Path, *, half: bool = False, threads: int = 0) -> None:
        # oneDNN caches a kernel for each shape, and every tile brings new shapes, so memory would grow
        # by a gigabyte. It reads these at the process's first convolution.
        os.environ.setdefault("LRU_CACHE_CAPACITY", "1")
        os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "0")
        if threads:
            torch.set_num_threads(threads)
        card = read_card(path, "leaves")
        network, architecture = network_for(card)
        super().__init__(network, card, load_into(network, architecture, path, card), half=half)
