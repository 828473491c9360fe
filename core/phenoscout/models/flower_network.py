"""The networks that tell a flowering window from the rest, each with one sigmoid node."""

from collections import OrderedDict

from torch import Tensor, nn
from torchvision.models import resnet18, resnet50

from phenoscout.models.architectures import FLOWER_SIDES_PX, IMAGENET_MEAN, IMAGENET_STD, PAPER_RESNET


class FlowerNetwork(nn.Module):
    """ResNet-18 up to its third stage, or the ResNet-50 of Desai et al. (2019)."""

    def __init__(self, architecture: str) -> None:
        super().__init__()
        whole, parts, width = (resnet50(), 8, 2048) if architecture == PAPER_RESNET else (resnet18(), 7, 256)
        self.architecture = architecture
        self.side_px = FLOWER_SIDES_PX[architecture]
        self.body = nn.Sequential(OrderedDict(list(whole.named_children())[:parts]))
        self.head = nn.Linear(width, 1)

    def features(self, windows: Tensor) -> Tensor:
        """The last convolutional maps, for windows (count, 3, side, side) with values from 0 to 1."""
        mean, spread = (windows.new_tensor(values)[:, None, None] for values in (IMAGENET_MEAN, IMAGENET_STD))
        return self.body((windows - mean) / spread)  # type: ignore[no-any-return]

    def forward(self, windows: Tensor) -> Tensor:
        """The logit of flowering in each window."""
        return self.head(self.features(windows).mean(dim=(2, 3)))[:, 0]  # type: ignore[no-any-return]


def flower_stages(network: FlowerNetwork) -> dict[str, nn.Module]:
    """A flower network runs in one piece."""
    return {"resnet": _LogitsAndMaps(network)}


class _LogitsAndMaps(nn.Module):
    """From windows to their logits, and their class activation maps (count, rows, columns)."""

    free_axes = (0,)

    def __init__(self, network: FlowerNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, windows: Tensor) -> list[Tensor]:
        features = self.network.features(windows).permute(0, 2, 3, 1)
        cells = self.network.head(features.flatten(0, 2)).reshape(features.shape[:3])
        return [cells.mean(dim=(1, 2)), cells - self.network.head.bias]
