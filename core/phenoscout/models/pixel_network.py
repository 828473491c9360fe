"""A very small U-Net that classes the pixels of a colour composite.

One pixel's colour can't tell a 3 mm spot from a leaf's edge or a glint: both are green mixed with
something pale or brown. The few pixels around it can.
"""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from phenoscout.classes import PixelClass


def _layer(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class PixelNetwork(nn.Module):
    """Composites (n, 3, rows, columns) in; one score for each class out."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(_layer(6, 16, 1), _layer(16, 16))
        self.down = nn.ModuleList(
            nn.Sequential(_layer(inputs, outputs, 2, 2), _layer(outputs, outputs))
            for inputs, outputs in ((16, 16), (16, 32), (32, 32))
        )
        self.up = nn.ModuleList([_layer(64, 32, 1), _layer(48, 16), _layer(32, 16, 1)])
        self.head = nn.Sequential(_layer(16, 16), nn.Conv2d(16, len(PixelClass), 1))

    def forward(self, composite: Tensor) -> Tensor:
        return self.head(self.features(composite))  # type: ignore[no-any-return]

    def features(self, composite: Tensor) -> Tensor:
        """The maps that the head reads, at the composite's own size."""
        # Chromaticity stays the same from sun into shade.
        chromaticity = (composite + 0.02) / (composite.sum(dim=1, keepdim=True) + 0.06)
        levels = [self.fine(torch.cat([composite * 2 - 1, chromaticity * 12 - 4], dim=1))]
        for layer in self.down:
            levels.append(layer(levels[-1]))
        features = levels.pop()
        for layer in self.up:
            features = layer(
                torch.cat([functional.interpolate(features, scale_factor=2.0), levels.pop()], dim=1)
            )
        return features  # type: ignore[no-any-return]


def pixel_stages(network: PixelNetwork) -> dict[str, nn.Module]:
    """The U-Net runs in one piece."""
    return {"unet": _Scores(network)}


class _Scores(nn.Module):
    """From one composite (1, 3, rows, columns) to a score for each class and pixel (4, pixels)."""

    free_axes = (2, 3)

    def __init__(self, network: PixelNetwork) -> None:
        super().__init__()
        self.network = network
        self.hidden = network.head[0]
        self.last = cast(nn.Conv2d, network.head[1])

    def forward(self, composite: Tensor) -> list[Tensor]:
        features = self.hidden(self.network.features(composite)).permute(0, 2, 3, 1).flatten(0, 2)
        return [torch.addmm(cast(Tensor, self.last.bias)[:, None], self.last.weight.flatten(1), features.T)]
