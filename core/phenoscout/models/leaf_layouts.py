"""What tells the Mask R-CNN architectures apart, besides their weights."""

from dataclasses import dataclass

ARCHITECTURE = "maskrcnn-compact"
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
ASPECT_RATIOS = (0.5, 1.0, 2.0)
BOX_BINS, MASK_BINS = 7, 14
PROPOSAL_SCORE, BOX_NMS_IOU = 0.5, 0.5
PX_PER_LEAF = 100
"""Denser than any canopy. It bounds the time that a network takes before it has learned."""


@dataclass(frozen=True)
class LeafLayout:
    """A box whose side is `box_scale_px`, or `mask_scale_px`, is read from the map of stride 16."""

    anchor_sizes_px: tuple[tuple[int, ...], ...]
    samples_per_bin: int
    box_scale_px: int
    mask_scale_px: int


_TORCHVISION = LeafLayout(((32,), (64,), (128,), (256,), (512,)), 2, 224, 224)
LAYOUTS = {
    ARCHITECTURE: LeafLayout(((14, 22), (32, 46), (64, 90), (128, 180)), 1, 128, 224),
    "maskrcnn-resnet50": _TORCHVISION,
    "maskrcnn-resnet101": _TORCHVISION,
}
