"""Phenoscout measures every leaf in a drone orthomosaic. Importing it doesn't load torch."""

from importlib.metadata import version

from phenoscout.classes import PixelClass
from phenoscout.demo.job import DemoResult, run_demo
from phenoscout.errors import PhenoscoutError, PhenoscoutWarning
from phenoscout.heading.evaluation import FlowerEvaluation, evaluate_flowers
from phenoscout.heading.explanation import Explanation, explain_picture
from phenoscout.heading.job import HeadingSummary, estimate_heading
from phenoscout.labels.drafting import DraftSummary, draft_labels
from phenoscout.labels.evaluation import LeafEvaluation, PixelEvaluation, evaluate_leaves, evaluate_pixels
from phenoscout.labels.exporting import ExportSummary, export_labels
from phenoscout.leaves.inspection import RasterReport, inspect_raster
from phenoscout.leaves.job import measure_leaves
from phenoscout.leaves.summary import LeafSummary
from phenoscout.models.card import Card, read_card
from phenoscout.models.protocols import LeafDetector, PixelClassifier, Sighting
from phenoscout.plots.canopy import measure_canopy
from phenoscout.plots.grid import GridSummary, lay_out_grid
from phenoscout.plots.job import summarise_plots
from phenoscout.plots.plot_layer import PlotSummary
from phenoscout.progress import Progress
from phenoscout.raster.composite import Composite
from phenoscout.raster.grid import Box
from phenoscout.raster.mosaic import Patch
from phenoscout.season.job import SeasonSummary, follow_season
from phenoscout.simulation.job import SimulatedField, simulate_field
from phenoscout.spray.job import prescribe_spray
from phenoscout.spray.summary import SpraySummary
from phenoscout.training.flowers import TrainingSummary, train_flowers
from phenoscout.training.leaf_job import LeafTraining, train_leaves
from phenoscout.training.pixel_job import PixelTraining, train_pixels
from phenoscout.vector.geopackage import read_record

__version__ = version("phenoscout")
__all__ = [
    "Box",
    "Card",
    "Composite",
    "DemoResult",
    "DraftSummary",
    "Explanation",
    "ExportSummary",
    "FlowerEvaluation",
    "GridSummary",
    "HeadingSummary",
    "LeafDetector",
    "LeafEvaluation",
    "LeafSummary",
    "LeafTraining",
    "Patch",
    "PhenoscoutError",
    "PhenoscoutWarning",
    "PixelClass",
    "PixelClassifier",
    "PixelEvaluation",
    "PixelTraining",
    "PlotSummary",
    "Progress",
    "RasterReport",
    "SeasonSummary",
    "Sighting",
    "SimulatedField",
    "SpraySummary",
    "TrainingSummary",
    "draft_labels",
    "estimate_heading",
    "evaluate_flowers",
    "evaluate_leaves",
    "evaluate_pixels",
    "explain_picture",
    "export_labels",
    "follow_season",
    "inspect_raster",
    "lay_out_grid",
    "measure_canopy",
    "measure_leaves",
    "prescribe_spray",
    "read_card",
    "read_record",
    "run_demo",
    "simulate_field",
    "summarise_plots",
    "train_flowers",
    "train_leaves",
    "train_pixels",
]
