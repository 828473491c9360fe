"""Phenoscout measures every leaf in a drone orthomosaic.

The public names are listed in `__init__.pyi`. Each is loaded when it is first used, so importing is quick.
"""

import os
from importlib.metadata import version

import lazy_loader

# ONNX Runtime and the hub's client report their use to their makers, unless these are set before they load.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__version__ = version("phenoscout")
