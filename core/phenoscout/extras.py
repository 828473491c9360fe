"""The light set-up leaves out PyTorch, SAM and Dask. A job asks here for the one that it needs."""

import platform
import sys
from collections.abc import Callable
from importlib.util import find_spec
from typing import Literal

from phenoscout.errors import MissingExtraError, PhenoscoutError

Extra = Literal["torch", "sam", "dask"]

_TORCH_MODULES = ("torch", "torchvision", "onnx", "onnxscript", "huggingface_hub")
_MODULES: dict[Extra, tuple[str, ...]] = {
    "torch": _TORCH_MODULES,
    "sam": (*_TORCH_MODULES, "transformers"),
    "dask": ("distributed",),
}

installer: Callable[[Extra], object] | None = None
"""A program that owns its environment sets this to a function that makes an extra importable there."""


def has_extra(extra: Extra) -> bool:
    """Tell whether an extra is installed, without the seconds that loading it would take."""
    return all(map(find_spec, _MODULES[extra]))


def require_extra(extra: Extra, purpose: str) -> None:
    """Have an extra installed if it is missing, or refuse to go on. `purpose` starts the error's sentence."""
    if has_extra(extra):
        return
    if "torch" in _MODULES[extra] and (sys.platform, platform.machine()) == ("darwin", "x86_64"):
        raise PhenoscoutError(
            f"{purpose} needs PyTorch, which has no build for an Intel Mac, or for Python under Rosetta. "
            "Do this step on another computer."
        )
    if not installer:
        raise MissingExtraError(purpose, extra)
    installer(extra)
