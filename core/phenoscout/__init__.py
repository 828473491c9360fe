"""Phenoscout measures every leaf in a drone orthomosaic. Importing it doesn't load torch."""

from importlib.metadata import version

from phenoscout.classes import PixelClass
from phenoscout.demo.job import DemoResult, run_demo
from phenoscout.errors import PhenoscoutError, PhenoscoutWarning
from phenoscout.leaves.inspection import RasterReport, inspect_raster
from phenoscout.leaves.job import measure_leaves
from phenoscout.leaves.summary import LeafSummary
from phenoscout.models.card import Card, read_card
from phenoscout.progress import Progress
from phenoscout.simulation.job import SimulatedField, simulate_field
from phenoscout.vector.geopackage import read_record

__version__ = version("phenoscout")
__all__ = [
    "Card",
    "DemoResult",
    "LeafSummary",
    "PhenoscoutError",
    "PhenoscoutWarning",
    "PixelClass",
    "Progress",
    "RasterReport",
    "SimulatedField",
    "inspect_raster",
    "measure_leaves",
    "read_card",
    "read_record",
    "run_demo",
    "simulate_field",
]
