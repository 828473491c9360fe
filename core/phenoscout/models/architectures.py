"""This module holds what must be known of each network to run it, apart from weights. It needs no torch."""

from dataclasses import dataclass

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)

COMPACT_MASK_RCNN = "maskrcnn-compact"
ASPECT_RATIOS = (0.5, 1.0, 2.0)
"""An anchor's height is one of these multiples of its width."""
BOX_BINS = 7
"""RoIAlign gives the box head this many bins along each side of a box."""
MASK_BINS = 14
"""RoIAlign gives the mask head this many bins along each side of a box."""


@dataclass(frozen=True)
class LeafLayout:
    """A layout holds the anchor sizes and RoIAlign settings of a Mask R-CNN.

    A box whose side is `box_scale_px`, or `mask_scale_px`, is read from the feature map of stride 16.
    """

    anchor_sizes_px: tuple[tuple[int, ...], ...]
    samples_per_bin: int
    box_scale_px: int
    mask_scale_px: int


_TORCHVISION = LeafLayout(
    anchor_sizes_px=((32,), (64,), (128,), (256,), (512,)),
    samples_per_bin=2,
    box_scale_px=224,
    mask_scale_px=224,
)
LEAF_LAYOUTS = {
    COMPACT_MASK_RCNN: LeafLayout(
        anchor_sizes_px=((14, 22), (32, 46), (64, 90), (128, 180)),
        samples_per_bin=1,
        box_scale_px=128,
        mask_scale_px=224,
    ),
    "maskrcnn-resnet50": _TORCHVISION,
    "maskrcnn-resnet101": _TORCHVISION,
}

LESION_UNET = "unet-resnet10"
LESION_STRIDE_PX = 16
"""Windows must start and end on multiples of this, to be classed alike wherever they are cut."""
LESION_CONTEXT_PX = 80
"""No pixel further away than this bears on a pixel's scores."""

UNET = "unet-small"
"""The pixel networks of releases 0.1 and 0.2 are these. They class pixels, and judge no leaves."""
UNET_STRIDE_PX = 8
"""Windows must start and end on multiples of this, to be classed alike wherever they are cut."""
UNET_CONTEXT_PX = 48
"""No pixel further away than this bears on a pixel's class."""

DENSE_RESNET = "resnet10-dense"
"""This flower network sees no more than one window around each cell, so it takes a frame in one pass."""
DENSE_STRIDE_PX = 16
"""Its cells are centred this far apart, from the first pixel on."""
DENSE_FEATURES = 256
SOFTNESS = 2.0
"""A window's logit is a soft maximum of its cells', with this temperature. The hard one varies more."""
VIEWS = ("rice", "too_coarse", "unfamiliar")
"""It also tells rice in which flowers could show from rice that is too far off, and from all else."""
ANCHORS = 512
"""It keeps the features of this many flowers that it learned from, and of as many other windows."""
COMPACT_RESNET = "resnet10-compact"
"""The flower models of release 0.2 have this network, and so do those that learn a rise."""
OLDER_RESNET = "resnet18-compact"
"""The flower models of release 0.1 have this network, which is twice as deep and half as fast."""
PAPER_RESNET = "resnet50"
FLOWER_SIDES_PX = {DENSE_RESNET: 64, COMPACT_RESNET: 64, OLDER_RESNET: 64, PAPER_RESNET: 224}
"""Each flower network scales a window to a square of this side."""

LARGE_NETWORKS = {"maskrcnn-resnet50", "maskrcnn-resnet101", PAPER_RESNET}
"""Only these repay a GPU. With the others, most of the work lies between the networks."""

FEATURE_METHODS = ("svm", "plsda")
"""These pixel models are no networks. They class each pixel by its features."""

ARCHITECTURES = {
    "leaves": set(LEAF_LAYOUTS),
    "pixels": {LESION_UNET, UNET, *FEATURE_METHODS},
    "flowers": set(FLOWER_SIDES_PX),
}
