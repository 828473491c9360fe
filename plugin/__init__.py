"""The QGIS plugin. It imports only qgis and the standard library, and runs the core in a child process."""

from __future__ import annotations

from typing import Any


def classFactory(iface: Any) -> Any:
    """QGIS's entry point. `iface` is None in qgis_process."""
    from .plugin import Plugin

    return Plugin(iface)
