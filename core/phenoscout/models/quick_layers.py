"""These layers give what torch's own do, in the forms that ONNX Runtime runs fastest.

It keeps 8-bit feature maps with their channels last. Moving long runs of those is quick, and so is a
convolution over many channels. Its `Resize`, `DepthToSpace` and convolutions over few channels are not.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional


class FoldedConv(nn.Module):
    """This runs a convolution of stride 2 at stride 1, on cells of two by two pixels. Sides must be even."""

    def __init__(self, conv: nn.Conv2d) -> None:
        super().__init__()
        side, padding = conv.kernel_size[0], int(conv.padding[0])
        before = padding % 2
        kernel = functional.pad(conv.weight.detach(), (before, (before + side) % 2) * 2)
        self.weight = nn.Parameter(_folded(kernel).contiguous())
        cells_before = (padding + before) // 2
        self.rims = (cells_before, self.weight.shape[-1] - 1 - cells_before) * 2

    def forward(self, picture: Tensor) -> Tensor:
        return functional.conv2d(functional.pad(_folded(picture), self.rims), self.weight)


def _folded(planes: Tensor) -> Tensor:
    """Turn each cell of two by two pixels into one pixel with four times the channels."""
    count, channels, rows, columns = planes.shape
    pairs = planes.reshape(count, channels, rows // 2, 2 * columns).transpose(1, 2)
    cells = pairs.reshape(count, rows // 2, 2 * channels, columns // 2, 2).transpose(2, 3)
    return cells.reshape(count, rows // 2, columns // 2, 4 * channels).permute(0, 3, 1, 2)


def add_enlarged(fine: Tensor, coarse: Tensor, *, rectified: bool = False) -> Tensor:
    """Add each pixel of `coarse` to the four of `fine` that it covers. Each holds one picture.

    With `rectified`, a ReLU follows. Directly after the sum, it costs nothing in 8 bits.
    """
    _, channels, rows, columns = coarse.shape
    widened = torch.cat([coarse, coarse], dim=1).permute(0, 2, 3, 1).reshape(rows, 1, -1)
    sums = fine.permute(0, 2, 3, 1).reshape(rows, 2, -1) + widened
    if rectified:
        sums = sums.relu()
    return sums.reshape(1, 2 * rows, 2 * columns, channels).permute(0, 3, 1, 2)


def shuffled(cells: Tensor) -> Tensor:
    """Do as `pixel_shuffle` by 2 on one picture, and return its (planes, rows, columns)."""
    _, channels, rows, columns = cells.shape
    planes = channels // 4
    pairs = cells.permute(0, 2, 3, 1).reshape(-1, 2 * planes, 2).transpose(0, 1)
    lines = pairs.reshape(planes, 2, rows, 2 * columns).transpose(1, 2)
    return lines.reshape(planes, 2 * rows, 2 * columns)


def pointwise(kernel: Tensor, bias: Tensor | None = None) -> nn.Conv2d:
    """Return a 1 by 1 convolution with the weights of a dense layer."""
    layer = nn.Conv2d(kernel.shape[1], kernel.shape[0], 1, device="meta")
    layer.weight = nn.Parameter(kernel.detach()[..., None, None].contiguous())
    layer.bias = None if bias is None else nn.Parameter(bias.detach())
    return layer
