"""Phenoscout measures every leaf in a drone orthomosaic.

The public names are listed in `__init__.pyi`. Each is loaded when it is first used, so importing is quick.
"""

from importlib.metadata import version

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__version__ = version("phenoscout")
