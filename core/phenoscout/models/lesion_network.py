"""A U-Net on a pretrained ResNet classes pixels, and says what each adds to the odds that its leaf is sick.

A leaf's odds are the sum over its pixels. So the network runs once on a whole tile, and yet it learns from
verdicts on whole leaves, which is all that most real pictures have.
"""

from collections import OrderedDict
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval
from torchvision.models.resnet import BasicBlock, ResNet

from phenoscout.classes import PixelClass
from phenoscout.models.architectures import IMAGENET_MEAN, IMAGENET_STD
from phenoscout.models.pixel_network import chromaticity, conv_block
from phenoscout.models.quick_layers import FoldedConv, add_enlarged, pointwise, shuffled

EVIDENCE = len(PixelClass)
"""This output, after those of the classes, is the logarithm of the odds that a pixel adds to its leaf's."""
_CHANNELS = 32
_FIRST_EVIDENCE = -9.0
"""An untrained network gives every pixel this, which makes even odds on a leaf of some thousand pixels."""


class LesionNetwork(nn.Module):
    """This network turns composites (count, 3, rows, columns) into class logits and evidence for each pixel.

    Its body is the first block of each of ResNet-18's first three stages.
    No layer runs on single pixels, which would take as long as all the rest. The last one gives each cell of
    two by two pixels its four answers.
    """

    def __init__(self) -> None:
        super().__init__()
        resnet = ResNet(BasicBlock, [1] * 4)
        self.body = nn.Sequential(OrderedDict(list(resnet.named_children())[:7]))
        self.colours = conv_block(6, _CHANNELS, 4, 2)
        self.laterals = nn.ModuleList(conv_block(width, _CHANNELS, 1) for width in (64, 128, 256))
        self.up = nn.ModuleList(conv_block(_CHANNELS, _CHANNELS) for _ in range(2))
        self.fine = nn.Sequential(conv_block(2 * _CHANNELS, _CHANNELS, 1), conv_block(_CHANNELS, _CHANNELS))
        self.head = nn.Conv2d(_CHANNELS, 4 * (EVIDENCE + 1), 1)
        with torch.no_grad():
            self.head.get_parameter("bias")[4 * EVIDENCE :] = _FIRST_EVIDENCE

    def forward(self, composite: Tensor) -> Tensor:
        return functional.pixel_shuffle(self.head(self.features(composite)), 2)

    def features(self, composite: Tensor) -> Tensor:
        """Return the feature maps that the head reads, at half the composite's size."""
        features = _normalised(composite)
        levels: list[Tensor] = []
        for name, layer in self.body.named_children():
            features = layer(features)
            if name.startswith("layer"):
                levels.append(self.laterals[len(levels)](features))
        features = levels.pop()
        for layer in self.up:
            features = layer(functional.interpolate(features, scale_factor=2.0) + levels.pop())
        # A young spot is a pixel or two of another colour, which the ResNet passes over.
        both = torch.cat(
            [functional.interpolate(features, scale_factor=2.0), self.colours(_colours(composite))], dim=1
        )
        return self.fine(both)  # type: ignore[no-any-return]


def lesion_stages(network: LesionNetwork) -> dict[str, nn.Module]:
    """Return the one stage of the network, which runs in one piece."""
    return {"unet": _Scores(network)}


class _Scores(nn.Module):
    """This stage turns one composite (1, 3, rows, columns) into its scores (5, rows, columns).

    It is the network's `forward` in quick layers.
    """

    free_axes = (2, 3)

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network
        self.stem = nn.Sequential(FoldedConv(network.body.conv1), *network.body[1:4])
        self.colours = nn.Sequential(FoldedConv(network.colours[0]), *network.colours[1:])
        # The layer that joins shapes and colours is linear, so the shapes' half runs before enlarging.
        join = fuse_conv_bn_eval(*(layer.eval() for layer in deepcopy(network.fine[0][:2])))
        of_shapes, of_colours = join.weight.flatten(1).chunk(2, dim=1)
        self.join_shapes = pointwise(of_shapes, join.bias)
        self.join_colours = pointwise(of_colours)

    def forward(self, composite: Tensor) -> list[Tensor]:
        network = self.network
        features = self.stem(_normalised(composite))
        levels = []
        for layer, lateral in zip(network.body[4:], network.laterals, strict=True):
            features = layer(features)
            levels.append(lateral(features))
        features = levels.pop()
        for layer in network.up:
            features = layer(add_enlarged(levels.pop(), features))
        colours = self.join_colours(self.colours(_colours(composite)))
        features = network.fine[1](add_enlarged(colours, self.join_shapes(features), rectified=True))
        return [shuffled(network.head(features))]


def _normalised(composite: Tensor) -> Tensor:
    mean, std = (composite.new_tensor(values)[:, None, None] for values in (IMAGENET_MEAN, IMAGENET_STD))
    return (composite - mean) / std


def _colours(composite: Tensor) -> Tensor:
    return torch.cat([composite * 2 - 1, chromaticity(composite)], dim=1)
