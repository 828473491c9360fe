"""A survey records how it was made, in its GeoPackage and in the journal of an unfinished run."""

import datetime
import hashlib
from collections.abc import Iterable
from dataclasses import asdict
from importlib.metadata import version

import shapely

from phenoscout.leaves.coverage import Coverage, Ground
from phenoscout.leaves.layers import leaf_layers
from phenoscout.leaves.opening import Method
from phenoscout.leaves.survey import Survey
from phenoscout.raster.flight import Flight
from phenoscout.vector.layers import Source
from phenoscout.vector.records import describe_file


def survey_record(
    survey: Survey, method: Method, coverage: Coverage, ground: Ground, day: datetime.date | None
) -> dict[str, object]:
    """Return the record of a survey's inputs, settings and models, which `read_record` gives back."""
    dsm = survey.rasters.dsm
    layout = {"cell_m": coverage.cell_m, "direction_deg": coverage.direction_deg, "cells": len(ground.cells)}
    models = {m.card.task: asdict(m.card) | {"fingerprint": m.fingerprint} for m in survey.models}
    if ground.outlines:
        del models["leaves"]
    return {
        "date": day,
        "inputs": {
            "ortho": [describe_file(file.path) for file in survey.rasters.mosaic.files],
            "dsm": dsm and describe_file(dsm.file.path) | {"unit_m": dsm.unit_m},
            "area": _described(coverage.area),
            "plots": _described(coverage.plots),
            "outlines": _described(coverage.outlines),
        },
        "settings": _settings(survey, method),
        "scouting": ground.sampling and asdict(ground.sampling) | layout,
        "models": models,
    }


def worker_identity(survey: Survey) -> dict[str, object]:
    """Return what must be the same on every worker, keyed by the name that a message gives it."""
    return {
        "version of Phenoscout": version("phenoscout"),
        "models": [(model.fingerprint, asdict(model.card)) for model in survey.models],
        "engine": survey.models.engines,
        "file sizes": [file.path.stat().st_size for file in survey.rasters.files],
    }


def run_identity(survey: Survey, method: Method, flight: Flight, ground: Ground) -> dict[str, object]:
    """Return what must be the same for a run to resume an interrupted one."""
    reading = [flight.crs, flight.pixel_size_mm, flight.dsm_unit]
    outlines = ground.outlines and [list(ground.outlines.kept), _digest(ground.outlines.shapes)]
    return worker_identity(survey) | {
        "layers": [layer.name for layer in leaf_layers(scouted=False)],
        "rasters": [file.stamps() for file in survey.rasters.files],
        "settings": [_settings(survey, method), *reading, survey.class_map, ground.sampling],
        "area or cells": _digest([ground.area, *ground.cells]),
        "outlines": outlines,
    }


def _digest(shapes: Iterable[shapely.Geometry | None]) -> str:
    return hashlib.sha256(shapely.GeometryCollection(list(shapes)).wkb).hexdigest()


def _settings(survey: Survey, method: Method) -> dict[str, object]:
    return asdict(survey.settings) | {
        "lesion_resolution_mm": survey.rasters.pixel_mm,
        "scales_chosen": method.chooses_scales,
        "bands": survey.rasters.mosaic.roles,
        "encoding": survey.rasters.mosaic.encoding,
        "white": survey.view.white,
        "engines": survey.models.engines,
    }


def _described(source: Source | None) -> dict[str, object] | None:
    return describe_file(source.path) | {"layer": source.layer, "crs": source.crs} if source else None
