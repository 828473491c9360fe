"""A very small U-Net classes the pixels of a colour composite.

One pixel's colour can't tell a 3 mm spot from a leaf's edge or a glint: both are green mixed with something
pale or brown. The few pixels around it can.
"""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from phenoscout.classes import PixelClass


def conv_block(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Sequential:
    """Return a convolution with its batch normalisation and ReLU."""
    convolution = nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def chromaticity(composite: Tensor) -> Tensor:
    """Return each band's share of the light, centred on grey. It stays the same from sun into shade."""
    red, green, blue = torch.split(composite, 1, dim=1)
    return (composite + 0.02) * (12 / (red + green + blue + 0.06)) - 4


class PixelNetwork(nn.Module):
    """This U-Net turns composites (count, 3, rows, columns) into a logit for each class and pixel."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(conv_block(6, 16, 1), conv_block(16, 16))
        self.down = nn.ModuleList(
            nn.Sequential(conv_block(inputs, outputs, 2, 2), conv_block(outputs, outputs))
            for inputs, outputs in ((16, 16), (16, 32), (32, 32))
        )
        self.up = nn.ModuleList([conv_block(64, 32, 1), conv_block(48, 16), conv_block(32, 16, 1)])
        self.head = nn.Sequential(conv_block(16, 16), nn.Conv2d(16, len(PixelClass), 1))

    def forward(self, composite: Tensor) -> Tensor:
        return self.head(self.features(composite))  # type: ignore[no-any-return]

    def features(self, composite: Tensor) -> Tensor:
        """Return the feature maps that the head reads, at the composite's own size."""
        levels = [self.fine(torch.cat([composite * 2 - 1, chromaticity(composite)], dim=1))]
        for layer in self.down:
            levels.append(layer(levels[-1]))
        features = levels.pop()
        for layer in self.up:
            upsampled = functional.interpolate(features, scale_factor=2.0)
            features = layer(torch.cat([upsampled, levels.pop()], dim=1))
        return features  # type: ignore[no-any-return]


def pixel_stages(network: PixelNetwork) -> dict[str, nn.Module]:
    """Return the one stage of the U-Net, which runs in one piece."""
    return {"unet": _Scores(network)}


class _Scores(nn.Module):
    """This stage turns one composite (1, 3, rows, columns) into logits by class and pixel (4, pixels)."""

    free_axes = (2, 3)

    def __init__(self, network: PixelNetwork) -> None:
        super().__init__()
        self.network = network
        self.hidden = network.head[0]
        self.last = cast(nn.Conv2d, network.head[1])

    def forward(self, composite: Tensor) -> list[Tensor]:
        features = self.hidden(self.network.features(composite)).permute(0, 2, 3, 1).flatten(0, 2)
        return [torch.addmm(cast(Tensor, self.last.bias)[:, None], self.last.weight.flatten(1), features.T)]
