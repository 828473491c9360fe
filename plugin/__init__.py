"""The QGIS plugin runs the core in a child process, and imports only qgis and the standard library."""

from __future__ import annotations

from typing import Any


def classFactory(iface: Any) -> Any:
    """Create the plugin when QGIS loads it. `iface` is None in qgis_process."""
    from .plugin import Plugin

    return Plugin(iface)
