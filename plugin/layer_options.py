"""These options pick layers, and turn each QGIS layer into a file that the core can read."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qgis import core
from qgis.core import QgsProcessingException, QgsProcessingParameterDefinition

from .likely_layers import likely_ground, likely_mosaic
from .options import Option, Run, crs_text
from .records import layers_of_file, record_of

_URL = re.compile(r"(/vsicurl/)?https?://")
_TYPES = core.QgsProcessing.SourceType
ROLES = {"red": "Red", "green": "Green", "blue": "Blue", "rededge": "Red edge", "nir": "NIR"}
"""This gives the label of each band that can be picked."""


class Raster(Option):
    """This option picks a raster layer, which must be a file or have a URL."""

    def parameter(self) -> QgsProcessingParameterDefinition:
        return core.QgsProcessingParameterRasterLayer(self.name, self.label)

    def values(self, run: Run) -> list[str]:
        return [_file_of(run.get("RasterLayer", self.name), self.label)]


class Mosaic(Raster):
    """This option picks the main raster. A CRS that was assigned to it in QGIS goes with it."""

    def definition(self) -> QgsProcessingParameterDefinition:
        definition = super().definition()
        if self.required and (mosaic := likely_mosaic()):
            definition.setGuiDefaultValueOverride(mosaic)
        return definition

    def arguments(self, run: Run) -> list[str]:
        if not (files := super().arguments(run)):
            return []
        layer = run.get("RasterLayer", self.name)
        is_assigned = layer.crs().isValid() and layer.crs() != layer.dataProvider().crs()
        if is_assigned and not run.is_given("CRS") and not run.is_given("PIXEL_SIZE"):
            return [*files, f"--crs={crs_text(layer.crs())}"]
        return files


class Rasters(Option):
    """This option picks several raster layers, which must be files or have URLs."""

    def parameter(self) -> QgsProcessingParameterDefinition:
        return core.QgsProcessingParameterMultipleLayers(self.name, self.label, _TYPES.TypeRaster)

    def values(self, run: Run) -> list[str]:
        return [_file_of(layer, self.label) for layer in run.get("LayerList", self.name)]


class Band(Option):
    """This option picks one band of the mosaic. `Bands` passes all such picks to the core."""

    def parameter(self) -> QgsProcessingParameterDefinition:
        return core.QgsProcessingParameterBand(self.name, self.label, None, "INPUT")

    def arguments(self, run: Run) -> list[str]:
        return []


class Bands(Option):
    """This option gives the core a band preset or list, or else the bands that were picked."""

    def arguments(self, run: Run) -> list[str]:
        numbers = {role: run.get("Int", role.upper()) for role in ROLES if run.is_given(role.upper())}
        picked = {role: number for role, number in numbers.items() if number > 0}
        if not picked:
            return super().arguments(run)
        roles = {number: role for role, number in picked.items()}
        count = run.get("RasterLayer", "INPUT").bandCount()
        if run.is_given(self.name) or len(roles) < len(picked) or max(roles) > count:
            raise QgsProcessingException(
                "Pick each of the mosaic's bands at most once, or give a preset, not both."
            )
        bands = ",".join(roles.get(number, "skip") for number in range(1, count + 1))
        return [f"{self.flag}={bands}"]


@dataclass
class Features(Option):
    """This option picks a vector layer, or its selection. The core gets a copy of just what QGIS shows."""

    any_shape: bool = False

    @property
    def flags(self) -> list[str]:
        return [self.flag, f"{self.flag}-layer", f"{self.flag}-crs"]

    def definition(self) -> QgsProcessingParameterDefinition:
        definition = super().definition()
        if self.required:
            # A required picker would open on any layer, such as last week's spray map.
            definition.setFlags(definition.flags() | definition.Flag.FlagOptional)
            definition.setGuiDefaultValueOverride(likely_ground())
        return definition

    def arguments(self, run: Run) -> list[str]:
        if self.required and not run.is_given(self.name):
            raise QgsProcessingException(f"Choose a layer as '{self.label}'.")
        return super().arguments(run)

    def parameter(self) -> QgsProcessingParameterDefinition:
        kind = _TYPES.TypeVectorAnyGeometry if self.any_shape else _TYPES.TypeVectorPolygon
        return core.QgsProcessingParameterFeatureSource(self.name, self.label, [kind])

    def values(self, run: Run) -> list[str]:
        if (source := run.get("Source", self.name)) is None:
            raise QgsProcessingException(run.algorithm.invalidSourceError(run.parameters, self.name))
        # The core mends broken rings. QGIS could be set to drop them, and a pond would go missing.
        unchecked = core.QgsProcessingFeatureSource.Flag.FlagSkipGeometryValidityChecks
        return [_copy(source, source.getFeatures(core.QgsFeatureRequest(), unchecked), run)]


class MoreFeatures(Option):
    """This option picks further vector layers, for a flag that may be repeated."""

    def parameter(self) -> QgsProcessingParameterDefinition:
        return core.QgsProcessingParameterMultipleLayers(self.name, self.label, _TYPES.TypeVectorAnyGeometry)

    def values(self, run: Run) -> list[str]:
        return [_copy(layer, layer.getFeatures(), run) for layer in run.get("LayerList", self.name)]


@dataclass
class Field(Option):
    """This option picks a field, or `several`, of the layer that is picked as `parent`."""

    parent: str = "PLOTS"
    several: bool = False

    def parameter(self) -> QgsProcessingParameterDefinition:
        return core.QgsProcessingParameterField(
            self.name, self.label, self.default, self.parent, allowMultiple=self.several
        )

    def values(self, run: Run) -> list[str]:
        return list(run.get("Fields", self.name)) if self.several else super().values(run)


class Sheet(Option):
    """This option picks a table, so that its columns can be listed. The core reads its file."""

    def parameter(self) -> QgsProcessingParameterDefinition:
        return core.QgsProcessingParameterVectorLayer(self.name, self.label, [_TYPES.TypeVector])

    def values(self, run: Run) -> list[str]:
        given = run.parameters[self.name]
        if isinstance(given, str) and Path(given).is_file():
            return [given]
        if (layer := run.get("VectorLayer", self.name)) is not None:
            _require_saved([layer])
            parts = core.QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
            if Path(parts.get("path") or "").is_file():
                return [parts["path"]]
        raise QgsProcessingException(f"'{self.label}' must be a CSV file or a workbook on this computer.")


class PlotTable(Sheet):
    """This option picks a table or a layer of plots. The core reads that layer from its file."""

    @property
    def flags(self) -> list[str]:
        return [self.flag, "--plots-layer", "--plots-crs"]

    def arguments(self, run: Run) -> list[str]:
        layer = run.get("VectorLayer", self.name)
        if layer is None or not layer.isSpatial():
            return super().arguments(run)
        if layer.providerType() != "ogr":
            return [_copy(layer, layer.getFeatures(), run)]
        name = core.QgsProviderRegistry.instance().decodeUri("ogr", layer.source()).get("layerName")
        return [*super().arguments(run), *([f"--plots-layer={name}"] if name else [])]


@dataclass
class Result(Option):
    """This option picks the output of an earlier algorithm, or `several`.

    The core needs the whole file, with its record.
    """

    several: bool = False
    polygons: bool = True

    def parameter(self) -> QgsProcessingParameterDefinition:
        kind = _TYPES.TypeVectorPolygon if self.polygons else _TYPES.TypeVector
        if self.several:
            return core.QgsProcessingParameterMultipleLayers(self.name, self.label, kind)
        return core.QgsProcessingParameterVectorLayer(self.name, self.label, [kind])

    def values(self, run: Run) -> list[str]:
        layers = run.get("LayerList", self.name) if self.several else [run.get("VectorLayer", self.name)]
        _require_saved(layers)
        return [_file_of(layer, self.label) for layer in layers]


class AnyLayer(Option):
    """This option picks a result of ours, or with `VALUE` given any vector layer or raster."""

    def parameter(self) -> QgsProcessingParameterDefinition:
        kinds = [_TYPES.TypeVectorAnyGeometry, _TYPES.TypeRaster]
        return core.QgsProcessingParameterMapLayer(self.name, self.label, types=kinds)

    def arguments(self, run: Run) -> list[str]:
        if (layer := run.get("Layer", self.name)) is None:
            raise QgsProcessingException(run.algorithm.invalidSourceError(run.parameters, self.name))
        if isinstance(layer, core.QgsRasterLayer):
            return [_file_of(layer, self.label)]
        if not (run.is_given("VALUE") or run.is_given("VALUE_TYPED")):
            _require_saved([layer])
            return [_file_of(layer, self.label)]
        parts = core.QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
        is_as_stored = layer.providerType() == "ogr" and layer.crs() == layer.dataProvider().crs()
        if (
            not is_as_stored
            or layer.subsetString()
            or layer.isModified()
            or not Path(parts["path"]).is_file()
        ):
            return [_copy(layer, layer.getFeatures(), run)]
        # Its own file is read, which a second run can find again.
        name = None if run.is_given("VALUE_LAYER") else parts.get("layerName")
        return [parts["path"], *([f"--value-layer={name}"] if name else [])]


class Labels(Option):
    """This option picks a layer of labels.

    A draft is read from its file, which has its areas and names its mosaic. Other layers are copied.
    """

    @property
    def flags(self) -> list[str]:
        return [self.flag, "--labels-layer", "--labels-crs"]

    def parameter(self) -> QgsProcessingParameterDefinition:
        return core.QgsProcessingParameterVectorLayer(self.name, self.label, [_TYPES.TypeVectorPolygon])

    def values(self, run: Run) -> list[str]:
        if (layer := run.get("VectorLayer", self.name)) is None:
            raise QgsProcessingException(run.algorithm.invalidSourceError(run.parameters, self.name))
        if not record_of(layer, "draft"):
            return [_copy(layer, layer.getFeatures(), run)]
        _require_saved(layers_of_file(layer).values())
        return [_file_of(layer, self.label)]


def _require_saved(layers: Iterable[core.QgsVectorLayer | None]) -> None:
    """Refuse a layer with a filter or unsaved edits, which the core would not see in its file."""
    for layer in layers:
        if layer is not None and (layer.subsetString() or layer.isModified()):
            raise QgsProcessingException(
                f"{layer.name()} has a filter or unsaved edits, and its whole file would be read. "
                "Clear the filter, and save or discard the edits."
            )


def _file_of(layer: core.QgsMapLayer | None, label: str) -> str:
    """Return the path of a layer's file, or a raster's URL. Refuse a layer that the core can't open so."""
    if layer is not None and layer.providerType() == "gdal" and _URL.match(layer.source()):
        return str(layer.source())
    if layer is not None and layer.providerType() in ("gdal", "ogr"):
        parts = core.QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
        path = Path(parts["path"])
        # One raster among several in a file can't be named to the core.
        is_subdataset = layer.providerType() == "gdal" and parts.get("layerName")
        if path.is_file() and not is_subdataset:
            return str(path.absolute())
    raise QgsProcessingException(
        f"'{label}' must be a file on this computer: a raster by itself, or a GeoPackage that Phenoscout "
        "wrote."
    )


def _copy(source: Any, features: core.QgsFeatureIterator, run: Run) -> str:
    """Write features to a temporary GeoPackage, with curves made straight, and return its path."""
    name = source.sourceName() or "layer"
    if not source.sourceCrs().isValid():
        raise QgsProcessingException(f"{name} has no CRS. Set it in the layer's properties.")
    path = core.QgsProcessingUtils.generateTempFilename(re.sub(r"[^\w ]+", "_", name)[:40] + ".gpkg")
    options = core.QgsVectorFileWriter.SaveVectorOptions()
    options.driverName = "GPKG"
    options.layerName = "features"
    # QGIS shows a GeoPackage's key as a field. It stays the key; any other fid or geom stays a column.
    unique = core.QgsFieldConstraints.Constraint.ConstraintUnique
    keyed = any(
        field.name() == "fid" and field.isNumeric() and field.constraints().constraints() & unique
        for field in source.fields()
    )
    options.layerOptions = [
        f"FID={'fid' if keyed else 'phenoscout_fid'}",
        "GEOMETRY_NAME=phenoscout_geometry",
    ]
    writer = core.QgsVectorFileWriter.create(
        path,
        source.fields(),
        core.QgsWkbTypes.Type.Unknown,
        source.sourceCrs(),
        run.context.transformContext(),
        options,
    )
    # An unsaved feature has a negative id, and no key yet. It comes last, and gets a free one.
    for feature in sorted(features, key=lambda feature: feature.id() < 0):
        if run.feedback.isCanceled():
            break
        if keyed and feature.id() < 0:
            feature["fid"] = None
        if feature.hasGeometry():
            straight = feature.geometry()
            straight.convertToStraightSegment()
            feature.setGeometry(straight)
        if not writer.addFeature(feature):
            raise QgsProcessingException(f"{name} can't be copied: {writer.errorMessage()}")
    del writer
    run.names[path] = name
    return str(path)
