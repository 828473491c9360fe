"""The Processing provider lists Phenoscout's algorithms in QGIS's toolbox."""

from __future__ import annotations

from qgis.core import QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from . import core_link, dialogs
from .algorithms import CommandAlgorithm, SetUp
from .chains import ADD_COUNTS, SCOUTS_ROUND, IncidenceMap, MosaicToSpray, PhotosToSpray


class Provider(QgsProcessingProvider):
    """This provider's algorithms write GeoPackages and GeoTIFFs, whatever QGIS's default formats are."""

    def id(self) -> str:
        return "phenoscout"

    def name(self) -> str:
        return "Phenoscout"

    def icon(self) -> QIcon:
        return QIcon(str(core_link.PLUGIN / "icon.svg"))

    def loadAlgorithms(self) -> None:
        for command in (*dialogs.COMMANDS, ADD_COUNTS, SCOUTS_ROUND):
            self.addAlgorithm(CommandAlgorithm(command))
        for kind in (IncidenceMap, MosaicToSpray, PhotosToSpray, SetUp):
            self.addAlgorithm(kind(kind.COMMAND))

    def supportsNonFileBasedOutput(self) -> bool:
        return False

    def supportedOutputVectorLayerExtensions(self) -> list[str]:
        return ["gpkg"]

    def supportedOutputRasterLayerExtensions(self) -> list[str]:
        return ["tif"]

    def supportedOutputRasterLayerFormatAndExtensions(self) -> list[tuple[str, str]]:
        return [("GTiff", "tif")]
