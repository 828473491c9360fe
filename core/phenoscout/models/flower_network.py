"""The networks that tell a flowering window from the rest, each with one sigmoid node."""

from collections import OrderedDict

from torch import Tensor, nn
from torchvision.models import resnet18, resnet50

from phenoscout.models.leaf_layouts import IMAGENET_MEAN, IMAGENET_STD

COMPACT, PAPER = "resnet18-compact", "resnet50"
SIDES_PX = {COMPACT: 64, PAPER: 224}
"""What each window is scaled to."""


class FlowerNetwork(nn.Module):
    """ResNet-18 up to its third stage, or the ResNet-50 of Desai et al. (2019)."""

    def __init__(self, architecture: str) -> None:
        super().__init__()
        whole, parts, width = (resnet50(), 8, 2048) if architecture == PAPER else (resnet18(), 7, 256)
        self.architecture, self.side_px = architecture, SIDES_PX[architecture]
        self.body = nn.Sequential(OrderedDict(list(whole.named_children())[:parts]))
        self.head = nn.Linear(width, 1)

    def features(self, windows: Tensor) -> Tensor:
        """The last convolutional maps, for windows (count, 3, side, side) with values from 0 to 1."""
        mean, spread = (windows.new_tensor(values)[:, None, None] for values in (IMAGENET_MEAN, IMAGENET_STD))
        return self.body((windows - mean) / spread)  # type: ignore[no-any-return]

    def logits(self, features: Tensor) -> Tensor:
        """One for each window."""
        return self.head(features.mean(dim=(2, 3)))[:, 0]  # type: ignore[no-any-return]

    def forward(self, windows: Tensor) -> Tensor:
        """The logit of flowering in each window."""
        return self.logits(self.features(windows))
