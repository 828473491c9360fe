"""This module says what the set-up installs on each operating system.

The README's commands use it too, so it needs no QGIS.
"""

from __future__ import annotations

import platform
import sys
from typing import NamedTuple

LIGHT = "light"
"""This names what every set-up installs: all that measures, and none of the extras."""
LOAD_CHECK = "import phenoscout, cv2, fiona, onnxruntime, pyogrio, rasterio"
"""This script fails if a compiled library can't run here. The package comes first, to turn telemetry off."""
_SAM_GB = 0.3
_DARWIN_OF_MACOS_14 = 23


class System(NamedTuple):
    """A system has its own wheels, and so its own lock of versions.

    `platform` is uv's name for it, and `python_key` is the end of uv's name for its Python.
    `pythons` are the minor versions of Python 3 that have all its wheels.
    `torch_gb` is the room that PyPI's PyTorch takes there, or None if there is none.
    """

    lock: str
    platform: str
    python_key: str
    torch_gb: float | None
    pythons: range = range(11, 14)
    macos: str = ""

    @property
    def python_request(self) -> str:
        """Return what to ask uv for. It names the processor, or a QGIS under emulation would get its own."""
        return f"cpython->=3.{self.pythons.start},<3.{self.pythons.stop}-{self.python_key}"


_MAIN_LOCK = "locks/linux-windows.txt"
SYSTEMS = {
    "Linux": System(_MAIN_LOCK, "x86_64-manylinux_2_28", "linux-x86_64-gnu", 5.5),
    "Windows": System(_MAIN_LOCK, "x86_64-pc-windows-msvc", "windows-x86_64-none", 0.6),
    "macOS 14": System("locks/macos-14.txt", "aarch64-apple-darwin", "macos-aarch64-none", 0.6, macos="14.0"),
    "macOS 13": System(
        "locks/macos-13.txt", "aarch64-apple-darwin", "macos-aarch64-none", 0.6, range(11, 13), macos="13.0"
    ),
    "Intel Mac": System(
        "locks/macos-intel.txt", "x86_64-apple-darwin", "macos-x86_64-none", None, macos="13.0"
    ),
}


def this_system() -> System:
    """Return the system of this computer.

    Under Rosetta, Python takes the processor for Intel's, but the kernel's name still tells the truth.
    """
    if platform.system() == "Windows":
        return SYSTEMS["Windows"]
    if platform.system() != "Darwin":
        return SYSTEMS["Linux"]
    if "ARM64" not in platform.version():
        return SYSTEMS["Intel Mac"]
    is_recent = int(platform.release().split(".")[0]) >= _DARWIN_OF_MACOS_14
    return SYSTEMS["macOS 14" if is_recent else "macOS 13"]


def is_suitable_python(system: System) -> bool:
    """Tell whether the running Python can install a system's wheels."""
    processor = "aarch64" if platform.machine().lower() in ("arm64", "aarch64") else "x86_64"
    return sys.version_info.minor in system.pythons and processor in system.python_key and sys.maxsize > 2**32


def describe_extra(extra: str, torch_gb: float) -> str:
    """Name an extra with its size on disk. `torch_gb` is the size of PyTorch, or 0 if that is installed."""
    if extra == "torch":
        return f"PyTorch (about {torch_gb:g} GB)"
    if extra == "sam":
        return f"SAM{' and PyTorch' if torch_gb else ''} (about {torch_gb + _SAM_GB:.1f} GB)"
    return "Dask (about 50 MB)"
