"""This module adds the plugin's parts to QGIS, and removes them again."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsApplication

from .provider import Provider


class Plugin:
    """The plugin registers the Processing provider, and in the desktop program the menu and the panel."""

    def __init__(self, iface: Any) -> None:
        self.iface = iface
        self.provider: Provider | None = None
        self.desktop: Any = None

    def initProcessing(self) -> None:
        if self.provider is None:
            self.provider = Provider()
            QgsApplication.processingRegistry().addProvider(self.provider)

    def initGui(self) -> None:
        from .desktop import Desktop

        self.initProcessing()
        self.desktop = Desktop(self.iface)

    def unload(self) -> None:
        if self.desktop:
            self.desktop.remove()
        if self.provider:
            QgsApplication.processingRegistry().removeProvider(self.provider)
        self.provider = self.desktop = None
