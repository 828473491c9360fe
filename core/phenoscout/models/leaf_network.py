"""The compact torchvision Mask R-CNN: ResNet-18 up to its third stage, with narrow heads."""

from torch import nn
from torchvision.models import resnet18
from torchvision.models.detection import MaskRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.backbone_utils import BackboneWithFPN
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.mask_rcnn import MaskRCNNHeads, MaskRCNNPredictor
from torchvision.ops import MultiScaleRoIAlign

ARCHITECTURE = "maskrcnn-compact"
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
_WIDTH = 64


def build_leaf_network() -> MaskRCNN:
    """An untrained network with one class, the leaf."""
    stages = {"layer1": "0", "layer2": "1", "layer3": "2"}
    backbone = BackboneWithFPN(resnet18(), stages, [64, 128, 256], _WIDTH, norm_layer=nn.BatchNorm2d)
    sizes = ((14, 22), (32, 46), (64, 90), (128, 180))
    levels = list(stages.values())
    return MaskRCNN(
        backbone,
        rpn_anchor_generator=AnchorGenerator(sizes, ((0.5, 1.0, 2.0),) * len(sizes)),
        rpn_pre_nms_top_n_train=400,
        rpn_post_nms_top_n_train=300,
        rpn_fg_iou_thresh=0.6,
        box_roi_pool=MultiScaleRoIAlign(levels, 7, 1, canonical_scale=128),
        box_head=TwoMLPHead(_WIDTH * 7 * 7, 256),
        box_predictor=FastRCNNPredictor(256, 2),
        box_batch_size_per_image=96,
        box_positive_fraction=0.33,
        mask_roi_pool=MultiScaleRoIAlign(levels, 14, 1, canonical_scale=224),
        mask_head=MaskRCNNHeads(_WIDTH, (48,) * 4, 1, norm_layer=nn.BatchNorm2d),
        mask_predictor=MaskRCNNPredictor(48, 24, 2),
    )
