"""torchvision's Mask R-CNN: a compact one for CPUs, and the stock ones on ResNet-50 and ResNet-101."""

import numpy as np
import torch
from torch import Tensor, nn
from torchvision.models import resnet18
from torchvision.models.detection import MaskRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.backbone_utils import BackboneWithFPN, resnet_fpn_backbone
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.mask_rcnn import MaskRCNNHeads, MaskRCNNPredictor
from torchvision.ops import MultiScaleRoIAlign

from phenoscout.models.card import Card
from phenoscout.models.leaf_layouts import ARCHITECTURE, ASPECT_RATIOS, BOX_BINS, LAYOUTS, MASK_BINS

ARCHITECTURES = tuple(LAYOUTS)
_WIDTH = 64


def build_leaf_network(architecture: str = ARCHITECTURE) -> MaskRCNN:
    """An untrained network with one class, the leaf."""
    if architecture == ARCHITECTURE:
        return _compact()
    name = architecture.removeprefix("maskrcnn-")
    return MaskRCNN(resnet_fpn_backbone(backbone_name=name, weights=None, norm_layer=nn.BatchNorm2d), 2)


def network_for(card: Card) -> tuple[MaskRCNN, str]:
    """The untrained network that a card describes, and its architecture: ours, if the card's is unknown."""
    architecture = card.architecture if card.architecture in ARCHITECTURES else ARCHITECTURE
    network = build_leaf_network(architecture)
    if card.settings.get("damaged_class"):
        add_damaged_class(network)
    return network, architecture


def add_damaged_class(network: MaskRCNN) -> None:
    """Give damaged leaves a score of their own. They share the leaves' boxes and masks, being few.

    Both classes start as halves of the one that there was, so nothing that was learned is lost.
    """
    boxes = network.roi_heads.box_predictor
    old, boxes.cls_score = boxes.cls_score, nn.Linear(boxes.cls_score.in_features, 3)
    with torch.no_grad():
        boxes.cls_score.weight.copy_(old.weight[[0, 1, 1]])
        boxes.cls_score.bias.copy_(old.bias[[0, 1, 1]].cpu() - torch.tensor([0, np.log(2), np.log(2)]))
    for layer in (boxes.bbox_pred, network.roi_heads.mask_predictor.mask_fcn_logits):
        layer.register_forward_hook(_repeat_leaf_outputs)


def _repeat_leaf_outputs(layer: nn.Module, inputs: object, outputs: Tensor) -> Tensor:
    return torch.cat([outputs, outputs[:, outputs.shape[1] // 2 :]], dim=1)


def _compact() -> MaskRCNN:
    """ResNet-18 up to its third stage, with narrow heads."""
    stages = {"layer1": "0", "layer2": "1", "layer3": "2"}
    backbone = BackboneWithFPN(resnet18(), stages, [64, 128, 256], _WIDTH, norm_layer=nn.BatchNorm2d)
    layout, levels = LAYOUTS[ARCHITECTURE], list(stages.values())
    sizes, samples = layout.anchor_sizes_px, layout.samples_per_bin
    return MaskRCNN(
        backbone,
        rpn_anchor_generator=AnchorGenerator(sizes, (ASPECT_RATIOS,) * len(sizes)),
        rpn_pre_nms_top_n_train=400,
        rpn_post_nms_top_n_train=300,
        rpn_fg_iou_thresh=0.6,
        box_roi_pool=MultiScaleRoIAlign(levels, BOX_BINS, samples, canonical_scale=layout.box_scale_px),
        box_head=TwoMLPHead(_WIDTH * BOX_BINS**2, 256),
        box_predictor=FastRCNNPredictor(256, 2),
        box_batch_size_per_image=96,
        box_positive_fraction=0.33,
        mask_roi_pool=MultiScaleRoIAlign(levels, MASK_BINS, samples, canonical_scale=layout.mask_scale_px),
        mask_head=MaskRCNNHeads(_WIDTH, (48,) * 4, 1, norm_layer=nn.BatchNorm2d),
        mask_predictor=MaskRCNNPredictor(48, 24, 2),
    )
