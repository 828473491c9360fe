"""Opening a survey checks that the rasters suit the models, and chooses the two pixel sizes."""

from contextlib import ExitStack
from dataclasses import dataclass, replace

import shapely

from phenoscout.errors import HeightWarning, warn
from phenoscout.leaves.cautions import warn_if_coarse
from phenoscout.leaves.scales import lesion_pixel_mm, outline_pixel_mm
from phenoscout.leaves.settings import LeafSettings, check_pixel_model, check_pixel_size
from phenoscout.leaves.survey import Survey
from phenoscout.models.loading import ModelChoice
from phenoscout.raster.flight import Flight, Rasters

_COARSEST_DSM_MM = 20


@dataclass(frozen=True)
class Method:
    """A method holds the models and settings of a survey.

    With `chooses_scales`, pixel sizes that suit the flight replace the settings' resolution.
    """

    models: ModelChoice
    settings: LeafSettings
    chooses_scales: bool

    @classmethod
    def of(cls, models: ModelChoice, resolution_mm: float | None, **settings: float) -> "Method":
        """Return the method for these models and settings.

        It chooses the scales unless the user gives a resolution, the models have fixed ones, or the detector
        can't be told to look at other pixels than it is given.
        """
        leaf_card, pixel_card = models.cards
        chooses_scales = bool(
            resolution_mm is None and leaf_card.rescales and (leaf_card.leaf_px or pixel_card.finest_mm)
        )
        if resolution_mm is None:
            resolution_mm = leaf_card.resolution_mm
        return cls(models, LeafSettings(resolution_mm, **settings), chooses_scales)  # type: ignore[arg-type]

    def open_rasters(self, flight: Flight, stack: ExitStack) -> Rasters:
        """Open a flight on the grid in which lesions are judged, and refuse it if it doesn't suit."""
        leaf_card, pixel_card = self.models.cards
        if self.chooses_scales:
            rasters = flight.open(stack, lambda mosaic: lesion_pixel_mm(pixel_card, mosaic))
        else:
            rasters = flight.open(stack, self.settings.resolution_mm)
        rasters.mosaic.require(leaf_card.bands + pixel_card.bands)
        check_pixel_size(rasters.mosaic.files, rasters.pixel_mm)
        check_pixel_model(pixel_card, rasters.pixel_mm, has_dsm=bool(rasters.dsm))
        if rasters.dsm:
            dsm_mm = 1000 * max(rasters.dsm.file.grid.pixel_sides_m())
            if dsm_mm > _COARSEST_DSM_MM:
                warn(
                    f"The DSM has pixels of {dsm_mm:.0f} mm, "
                    "so its slopes are the canopy's more than the leaves'.",
                    HeightWarning,
                )
        return rasters

    def open_survey(
        self, rasters: Rasters, area: shapely.Geometry | None, *, class_map: bool, outlines_leaves: bool
    ) -> Survey:
        """Load the models, and find the pixel size in which this crop's leaves are best outlined."""
        models = self.models.load()
        survey = Survey(rasters, models, self.settings, area=area, class_map=class_map)
        warn_if_coarse(survey.judge)
        if not (self.chooses_scales and outlines_leaves):
            return survey
        outline_mm = outline_pixel_mm(models.detector, survey.view, rasters.pixel_mm)
        settings = replace(self.settings, resolution_mm=outline_mm)
        return Survey(rasters, models, settings, area=area, class_map=class_map, whites=survey.whites)
