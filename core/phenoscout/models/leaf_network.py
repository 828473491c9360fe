"""The leaf networks are torchvision's Mask R-CNN: a compact one for CPUs, and two stock ResNet ones."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models import resnet18
from torchvision.models.detection import MaskRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.backbone_utils import BackboneWithFPN, resnet_fpn_backbone
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.mask_rcnn import MaskRCNNHeads, MaskRCNNPredictor
from torchvision.ops import MultiScaleRoIAlign

from phenoscout.models.architectures import (
    ASPECT_RATIOS,
    BOX_BINS,
    COMPACT_MASK_RCNN,
    LEAF_LAYOUTS,
    MASK_BINS,
)
from phenoscout.models.card import Card
from phenoscout.models.quick_layers import FoldedConv, add_enlarged, pointwise

_FPN_CHANNELS = 64


def build_leaf_network(architecture: str = COMPACT_MASK_RCNN) -> MaskRCNN:
    """Build an untrained Mask R-CNN with one class, the leaf.

    The stock architectures have a ResNet-50 or ResNet-101 backbone.
    """
    if architecture == COMPACT_MASK_RCNN:
        return _compact()
    name = architecture.removeprefix("maskrcnn-")
    backbone = resnet_fpn_backbone(backbone_name=name, weights=None, norm_layer=nn.BatchNorm2d)
    return MaskRCNN(backbone, num_classes=2)


def leaf_network_for(card: Card) -> MaskRCNN:
    """Build the untrained network that a card describes."""
    network = build_leaf_network(card.architecture)
    if card.settings.get("damaged_class"):
        add_damaged_class(network)
    return network


def add_damaged_class(network: MaskRCNN) -> None:
    """Give damaged leaves a score of their own. They share the leaves' boxes and masks, being few.

    Both classes start as halves of the one that there was, so nothing that was learned is lost.
    """
    boxes = network.roi_heads.box_predictor
    old = boxes.cls_score
    boxes.cls_score = nn.Linear(boxes.cls_score.in_features, 3)
    with torch.no_grad():
        boxes.cls_score.weight.copy_(old.weight[[0, 1, 1]])
        boxes.cls_score.bias.copy_(old.bias[[0, 1, 1]].cpu() - torch.tensor([0, np.log(2), np.log(2)]))
    for layer in (boxes.bbox_pred, network.roi_heads.mask_predictor.mask_fcn_logits):
        layer.register_forward_hook(_repeat_leaf_outputs)


def _repeat_leaf_outputs(layer: nn.Module, inputs: object, outputs: Tensor) -> Tensor:
    """Append a copy of the leaf class's outputs for the damaged class, as a forward hook."""
    return torch.cat([outputs, outputs[:, outputs.shape[1] // 2 :]], dim=1)


def _compact() -> MaskRCNN:
    """Build a Mask R-CNN on ResNet-18 up to its third stage, with narrow heads."""
    stages = {"layer1": "0", "layer2": "1", "layer3": "2"}
    backbone = BackboneWithFPN(resnet18(), stages, [64, 128, 256], _FPN_CHANNELS, norm_layer=nn.BatchNorm2d)
    layout = LEAF_LAYOUTS[COMPACT_MASK_RCNN]
    levels = list(stages.values())
    sizes = layout.anchor_sizes_px
    samples = layout.samples_per_bin
    return MaskRCNN(
        backbone,
        rpn_anchor_generator=AnchorGenerator(sizes, (ASPECT_RATIOS,) * len(sizes)),
        rpn_pre_nms_top_n_train=400,
        rpn_post_nms_top_n_train=300,
        rpn_fg_iou_thresh=0.6,
        box_roi_pool=MultiScaleRoIAlign(levels, BOX_BINS, samples, canonical_scale=layout.box_scale_px),
        box_head=TwoMLPHead(_FPN_CHANNELS * BOX_BINS**2, 256),
        box_predictor=FastRCNNPredictor(256, 2),
        box_batch_size_per_image=96,
        box_positive_fraction=0.33,
        mask_roi_pool=MultiScaleRoIAlign(levels, MASK_BINS, samples, canonical_scale=layout.mask_scale_px),
        mask_head=MaskRCNNHeads(_FPN_CHANNELS, (48,) * 4, 1, norm_layer=nn.BatchNorm2d),
        mask_predictor=MaskRCNNPredictor(48, 24, 2),
    )


def leaf_stages(network: MaskRCNN) -> dict[str, nn.Module]:
    """Return the three parts of Mask R-CNN that hold weights. `leaf_model` does the steps between them."""
    return {"trunk": _Trunk(network), "box_head": _BoxHead(network), "mask_head": _MaskHead(network)}


class _Trunk(nn.Module):
    """This stage runs the backbone and the region proposal head on a normalised picture.

    It gives each level's objectness and anchor deltas, and then the feature maps. Every output is (1, rows,
    columns, channels).
    """

    free_axes = (2, 3)

    def __init__(self, network: MaskRCNN) -> None:
        super().__init__()
        body = network.backbone.body
        self.stem = nn.Sequential(FoldedConv(body.conv1), body.bn1, body.relu, body.maxpool)
        self.layers = nn.ModuleList(body[name] for name in body.return_layers)
        self.pyramid = network.backbone.fpn
        self.proposal_head = network.rpn.head

    def forward(self, picture: Tensor) -> list[Tensor]:
        maps = self._maps(picture)
        outputs = []
        for features in maps:
            hidden = self.proposal_head.conv(features).permute(0, 2, 3, 1)
            outputs.append(dense(hidden, self.proposal_head.cls_logits))
            outputs.append(dense(hidden, self.proposal_head.bbox_pred))
        # The coarsest level only proposes. No box is read from it.
        return outputs + [features.permute(0, 2, 3, 1) for features in maps[:-1]]

    def _maps(self, picture: Tensor) -> list[Tensor]:
        """Return what the network's `backbone` does, finest first, through quick layers."""
        features = self.stem(picture)
        levels = []
        for layer, lateral in zip(self.layers, self.pyramid.inner_blocks, strict=True):
            features = layer(features)
            levels.append(lateral(features))
        for level in reversed(range(len(levels) - 1)):
            levels[level] = add_enlarged(levels[level], levels[level + 1])
        maps = [layer(own) for layer, own in zip(self.pyramid.layer_blocks, levels, strict=True)]
        return [*maps, functional.max_pool2d(maps[-1], 1, 2)]


class _BoxHead(nn.Module):
    """This stage turns bins (boxes, 7, 7, channels) into each box's probability of leaf, and its deltas."""

    free_axes = (0,)

    def __init__(self, network: MaskRCNN) -> None:
        super().__init__()
        head = network.roi_heads.box_head
        kernel = head.fc6.weight.detach().unflatten(1, (-1, BOX_BINS**2)).transpose(1, 2).flatten(1)
        # As 1 by 1 convolutions over a row of boxes, the two large dense layers are quantised.
        self.hidden = nn.Sequential(
            pointwise(kernel, head.fc6.bias),
            nn.ReLU(),
            pointwise(head.fc7.weight, head.fc7.bias),
            nn.ReLU(),
        )
        self.predictor = network.roi_heads.box_predictor

    def forward(self, bins: Tensor) -> list[Tensor]:
        row = bins.flatten(1)[None, None].permute(0, 3, 1, 2)
        logits, deltas = self.predictor(self.hidden(row).permute(0, 2, 3, 1).flatten(0, 2))
        # A leaf is a leaf whether or not it is damaged, so the two chances add up.
        return [1 - logits.softmax(dim=1)[:, 0], deltas[:, 4:8]]


class _MaskHead(nn.Module):
    """This stage turns bins (boxes, 14, 14, channels) into the probability of leaf (boxes, 28, 28)."""

    free_axes = (0,)

    def __init__(self, network: MaskRCNN) -> None:
        super().__init__()
        predictor = network.roi_heads.mask_predictor
        self.head = network.roi_heads.mask_head
        # ONNX Runtime can't quantise a transposed convolution. One whose stride is its size is a plain
        # one with four times the channels, a set for each quarter of a bin.
        kernel = predictor.conv5_mask.weight.detach().permute(2, 3, 1, 0).flatten(0, 2)
        self.quarters = pointwise(kernel, predictor.conv5_mask.bias.repeat(4))
        self.logits = predictor.mask_fcn_logits

    def forward(self, bins: Tensor) -> list[Tensor]:
        quarters = self.quarters(self.head(bins.permute(0, 3, 1, 2))).relu().permute(0, 2, 3, 1)
        cells = quarters.reshape(-1, self.logits.in_channels)
        logits = functional.linear(cells, self.logits.weight[1:].flatten(1), self.logits.bias[1:])
        masks = logits.sigmoid().reshape(-1, MASK_BINS, MASK_BINS, 2, 2).transpose(2, 3)
        return [masks.reshape(-1, 2 * MASK_BINS, 2 * MASK_BINS)]


def dense(features: Tensor, layer: nn.Conv2d) -> Tensor:
    """Apply a 1 by 1 convolution to features whose channels come last, so that it is exported in float."""
    outputs = functional.linear(features.flatten(0, 2), layer.weight.flatten(1), layer.bias)
    return outputs.reshape(*features.shape[:3], -1)
