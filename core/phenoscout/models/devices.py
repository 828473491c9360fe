"""This module chooses the device that torch computes on."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from torch.nn import functional
from torchvision.ops import nms

from phenoscout.errors import GpuWarning, warn

_PROCESS_BYTES = 2 * 10**9
"""A process that measures gets this much of a GPU's memory. With ResNet-50 it takes 1.3 GB."""


@cache
def best_device() -> torch.device:
    """Return a CUDA device if there is one that works, or else the processor.

    CUDA also reports a card that this build of PyTorch has no kernels for, so the card is tried first.
    """
    if torch.cuda.is_available():
        try:
            try_out(torch.device("cuda"))
        except RuntimeError as error:
            reason = str(error).partition("\n")[0]
            warn(f"The processor does the work, since PyTorch can't run on the GPU: {reason}", GpuWarning)
        else:
            return torch.device("cuda")
    return torch.device("cpu")


def processes_that_fit(wanted: int) -> int:
    """Return how many of the wanted processes fit on the best device, beside this one."""
    if best_device().type == "cpu":
        return wanted
    free_bytes, _ = torch.cuda.mem_get_info()
    return min(wanted, free_bytes // _PROCESS_BYTES - 1)


@contextmanager
def full_precision() -> Iterator[None]:
    """Keep a GPU from rounding the floats of a convolution as coarsely as half precision does."""
    cudnn: Any = torch.backends.cudnn
    earlier, cudnn.conv.fp32_precision = cudnn.conv.fp32_precision, "ieee"
    try:
        yield
    finally:
        cudnn.conv.fp32_precision = earlier


def try_out(device: torch.device) -> None:
    """Run a kernel of torch's and one of torchvision's on a device, and raise if one fails or is wrong."""
    ones = torch.ones((1, 8, 16, 16), dtype=torch.float16, device=device)
    sums = functional.conv2d(ones, ones[..., :3, :3])
    twins = torch.tensor([[0.0, 0.0, 1.0, 1.0]] * 2, device=device)
    kept = nms(twins, torch.ones(2, device=device), 0.5)
    if not bool((sums == 8 * 3 * 3).all()) or len(kept) != 1:
        raise RuntimeError("it gives wrong results.")
