"""QGIS shows a mosaic's first three bands as red, green and blue. With more bands, those are others."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from qgis import core

_COLOURS = ("red", "green", "blue")
_SAMPLE_PX = 250_000
_REFLECTANCE_GAMMA = 1.8


def show_mosaic_of(record: dict[str, Any]) -> None:
    """Show in true colour the open mosaic that these leaves were measured on, unless the user styled it."""
    files = record["inputs"]["ortho"]
    for layer in core.QgsProject.instance().mapLayers().values():
        if isinstance(layer, core.QgsRasterLayer) and len(files) == 1 and _is_from(layer, files[0]["path"]):
            renderer = layer.renderer()
            if renderer.type() == "multibandcolor" and renderer.usesBands()[:3] == [1, 2, 3]:
                settings = record["settings"]
                show_true_colour(layer, settings["bands"][0], is_linear=settings["encoding"] == "linear")


def show_true_colour(
    layer: core.QgsRasterLayer, roles: Sequence[str] = (), *, is_linear: bool = True
) -> None:
    """Show a mosaic of over three bands in true colour. Without `roles`, the bands' names give them."""
    names = (layer.bandName(band).rpartition(": ")[2].lower() for band in range(1, layer.bandCount() + 1))
    roles = list(roles or names)
    if len({*roles} - {"alpha", "skip"}) <= len(_COLOURS) or not {*roles} >= {*_COLOURS}:
        return
    provider = layer.dataProvider()
    bands = [roles.index(colour) + 1 for colour in _COLOURS]
    renderer = core.QgsMultiBandColorRenderer(provider, *bands)
    renderer.setAlphaBand(layer.renderer().alphaBand())
    # The colours stay true only if all three bands have the same stretch.
    white = max(provider.cumulativeCut(band, 0, 0.995, core.QgsRectangle(), _SAMPLE_PX)[1] for band in bands)
    for colour, band in zip(_COLOURS, bands):
        stretch = core.QgsContrastEnhancement(provider.dataType(band))
        stretch.setContrastEnhancementAlgorithm(stretch.ContrastEnhancementAlgorithm.StretchToMinimumMaximum)
        stretch.setMinimumValue(0)
        stretch.setMaximumValue(white)
        getattr(renderer, f"set{colour.title()}ContrastEnhancement")(stretch)
    layer.setRenderer(renderer)
    layer.brightnessFilter().setGamma(_REFLECTANCE_GAMMA if is_linear else 1)
    layer.triggerRepaint()


def _is_from(layer: core.QgsRasterLayer, recorded: str) -> bool:
    """Tell whether a layer shows this file, or this URL, which is recorded without its query."""
    return bool(Path(layer.source()) == Path(recorded) or f"/{recorded}" in layer.source())
