"""These networks tell a flowering window from the rest, each with one sigmoid node."""

from collections import OrderedDict

import torch
from torch import Tensor, nn
from torchvision.models import resnet50
from torchvision.models.resnet import BasicBlock, ResNet

from phenoscout.models.architectures import (
    ANCHORS,
    DENSE_FEATURES,
    DENSE_RESNET,
    FLOWER_SIDES_PX,
    IMAGENET_MEAN,
    IMAGENET_STD,
    OLDER_RESNET,
    PAPER_RESNET,
    SOFTNESS,
    VIEWS,
)


class FlowerNetwork(nn.Module):
    """This network is a small ResNet up to its third stage, or the ResNet-50 of Desai et al. (2019).

    The compact one keeps the first of the two blocks in each stage of ResNet-18.
    """

    def __init__(self, architecture: str) -> None:
        super().__init__()
        if architecture == PAPER_RESNET:
            resnet = resnet50()
            kept_children = 8
            channels = 2048
        else:
            resnet = ResNet(BasicBlock, [2 if architecture == OLDER_RESNET else 1] * 4)
            kept_children = 7
            channels = DENSE_FEATURES
        self.architecture = architecture
        self.side_px = FLOWER_SIDES_PX[architecture]
        self.body = nn.Sequential(OrderedDict(list(resnet.named_children())[:kept_children]))
        self.head = nn.Linear(channels, 1)

    def features(self, windows: Tensor) -> Tensor:
        """Return the last feature maps of windows (count, 3, side, side) with values from 0 to 1."""
        mean = windows.new_tensor(IMAGENET_MEAN)[:, None, None]
        std = windows.new_tensor(IMAGENET_STD)[:, None, None]
        return self.body((windows - mean) / std)  # type: ignore[no-any-return]

    def forward(self, windows: Tensor) -> Tensor:
        """Return the logit of flowering in each window."""
        return self.head(self.features(windows).mean(dim=(2, 3)))[:, 0]  # type: ignore[no-any-return]


class DenseFlowerNetwork(FlowerNetwork):
    """This is the compact network with a last kernel of one cell, so that a cell sees just one window.

    A cell's logit is that of a flowering panicle at its middle.
    """

    anchors: Tensor

    def __init__(self) -> None:
        super().__init__(DENSE_RESNET)
        self.body.get_submodule("layer3.0").conv2 = nn.Conv2d(DENSE_FEATURES, DENSE_FEATURES, 1, bias=False)
        self.views = nn.Linear(DENSE_FEATURES, len(VIEWS))
        self.register_buffer("anchors", torch.zeros(2, ANCHORS, DENSE_FEATURES))

    def cells(self, pictures: Tensor) -> Tensor:
        """Return the features of each cell, as (count, rows, columns, features)."""
        return self.features(pictures).permute(0, 2, 3, 1)

    def forward(self, windows: Tensor) -> Tensor:
        """Return each window's logit. The first cells lie on its edge, and don't count."""
        logits = self.head(self.cells(windows)[:, 1:, 1:]).flatten(1)
        return SOFTNESS * torch.logsumexp(logits / SOFTNESS, dim=1)


def flower_stages(network: FlowerNetwork) -> dict[str, nn.Module]:
    """Return the one stage of a flower network, which runs in one piece."""
    return {"resnet": _LogitsAndMaps(network)}


def dense_flower_stages(network: DenseFlowerNetwork) -> dict[str, nn.Module]:
    """Return the stage that gives the cells' features. The last layers stay outside, to be refitted."""
    return {"cells": _Cells(network)}


class _LogitsAndMaps(nn.Module):
    """This stage turns windows into their logits and class activation maps (count, rows, columns)."""

    free_axes = (0,)

    def __init__(self, network: FlowerNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, windows: Tensor) -> list[Tensor]:
        features = self.network.features(windows).permute(0, 2, 3, 1)
        cells = self.network.head(features.flatten(0, 2)).reshape(features.shape[:3])
        return [cells.mean(dim=(1, 2)), cells - self.network.head.bias]


class _Cells(nn.Module):
    """This stage turns pictures of any size into their cells' features."""

    free_axes = (0, 2, 3)

    def __init__(self, network: DenseFlowerNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, pictures: Tensor) -> list[Tensor]:
        return [self.network.cells(pictures)]
