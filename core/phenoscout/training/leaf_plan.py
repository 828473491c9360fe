"""Defines the settings of a leaf training, with their defaults, presets and limits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np

from phenoscout.errors import require_choice, require_range
from phenoscout.labels.areas import Area
from phenoscout.leaves.settings import COARSEST_MM, FINEST_MM

Strategy = Literal["I", "II", "III", "IV", "V"]
Backbone = Literal["compact", "resnet50", "resnet101"]
Preset = Literal["compact", "paper"]

MIXTURES: dict[Strategy, tuple[int, int, int]] = {
    "I": (0, 10_000, 1),
    "II": (100, 4900, 2),
    "III": (100, 1900, 5),
    "IV": (100, 100, 50),
    "V": (100, 0, 100),
}
"""Each strategy mixes so many labelled pictures, pasted pictures, and rounds of augmentation of both.

The numbers are those of Barreto et al. (2023).
"""
DEFAULT_MINUTES = 15.0
DEFAULT_VALIDATION_PCT = 20.0
_TYPICAL_LEAF_PX = 30
_LONGEST_LEAF_PX = 200


@dataclass(frozen=True)
class Plan:
    """A plan says how to train a leaf model.

    `rois` and `anchors` are how many of each are sampled from a picture; None leaves the network's own.
    """

    strategy: Strategy = "V"
    size: int = 10_000
    seed: int = 0
    minutes: float | None = None
    steps: int | None = None
    patience: int = 4
    learning_rate: float = 4e-4
    batch: int = 2
    side_px: int = 256
    rois: int | None = None
    anchors: int | None = None
    paper: bool = False

    def __post_init__(self) -> None:
        require_choice("`strategy`", self.strategy, get_args(Strategy))
        require_range("`size`", self.size, 1, 10**7)
        require_range("`seed`", self.seed, 0, 2**31)
        require_range("`minutes`", 1 if self.minutes is None else self.minutes, 0.01, 100_000)
        require_range("`steps`", 1 if self.steps is None else self.steps, 1, 10**7)
        require_range("`patience`", self.patience, 0, 10)
        require_range("`learning_rate`", self.learning_rate, 1e-7, 1)
        require_range("`batch`", self.batch, 1, 64)


PAPER = Plan(patience=0, learning_rate=1e-3, batch=8, side_px=512, rois=256, anchors=512, paper=True)
PAPER_STEPS = 50 * 500
PAPER_MM = 2.5


def make_plan(preset: Preset, **given: object) -> Plan:
    """Return the preset's plan, changed by each given option that isn't None."""
    require_choice("`preset`", preset, get_args(Preset))
    stated = {name: value for name, value in given.items() if value is not None}
    plan = replace(PAPER if preset == "paper" else Plan(), **stated)  # type: ignore[arg-type]
    if plan.minutes or plan.steps:
        return plan
    return replace(plan, steps=PAPER_STEPS) if plan.paper else replace(plan, minutes=DEFAULT_MINUTES)


def fitting_resolution(areas: Sequence[Area], coarsest_mm: float) -> float:
    """Return the pixel size that suits the labelled leaves.

    It is finer than `coarsest_mm` for small leaves, as far as the pictures allow and the longest leaves still
    fit.
    """
    sides_mm = np.sqrt([area.size_mm2(label.shape) for area in areas for label in area.labels])
    boxes_mm = np.sqrt([area.size_mm2(label.shape.envelope) for area in areas for label in area.labels])
    wanted_mm = max(np.median(sides_mm) / _TYPICAL_LEAF_PX, np.percentile(boxes_mm, 95) / _LONGEST_LEAF_PX)
    own_mm = np.median([area.pixel_mm for area in areas])
    chosen_mm = min(max(wanted_mm, own_mm), coarsest_mm)
    return round(float(np.clip(chosen_mm, FINEST_MM, COARSEST_MM)), 1)
