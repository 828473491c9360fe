"""Rates of tank mix may step up with the disease, and must keep the product's dose within its label."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from phenoscout.errors import AmbiguousInputWarning, SettingError, require_range, warn
from phenoscout.incidence.shares import Numbers
from phenoscout.spray.thresholds import Threshold

MIN_RATE_L_HA = 1
MAX_RATE_L_HA = 5000
MIN_TANK_MIX_L_HA = 10
"""A rate under this is more likely a product's dose."""
MAX_CLASSES = 10
_RANGE = re.compile(r"(\d*\.?\d+)(?:\s*(?:[-:\N{EN DASH}]|to)\s*(\d*\.?\d+))?")
_TOLERANCE = 1e-6


@dataclass(frozen=True)
class Label:
    """A label allows doses from `least` to `most`. `dose` is what a hectare gets in `rate_l_ha` of tank mix.

    Without a `dose`, the limits are of the tank mix itself, of which the sprayer puts out `water` times the
    map's rates.
    """

    least: float
    most: float
    rate_l_ha: float
    dose: float | None
    water: float = 1.0

    @classmethod
    def parse(cls, text: str | None, rate_l_ha: float, dose: float | None) -> "Label | None":
        """Parse a range such as 0.8-1.2, or the one dose that a label allows. Return None without text."""
        if text is None:
            return None
        found = _RANGE.fullmatch(text.strip().replace(",", "."))
        if not found or not 0 < float(found[1]) <= float(found[2] or found[1]):
            raise SettingError(f"`label_range` must be the least and the most, as in 0.8-1.2, not '{text}'.")
        return cls(float(found[1]), float(found[2] or found[1]), rate_l_ha, dose)

    def breach(self, rate_l_ha: float) -> str | None:
        """Say how a rate breaks the label, or return None if it doesn't."""
        amount = rate_l_ha * self.dose / self.rate_l_ha if self.dose else rate_l_ha * self.water
        if self.least - _TOLERANCE <= amount <= self.most + _TOLERANCE:
            return None
        given = f"{rate_l_ha:g} l/ha gives a dose of {amount:.3g}, which" if self.dose else f"{amount:g} l/ha"
        if amount < self.least:
            return f"{given} is under the label's {self.least:g}, and low doses breed resistance"
        return f"{given} is over the label's {self.most:g}"

    def check(self, rates_l_ha: Iterable[float]) -> None:
        """Refuse the first of these rates that breaks the label."""
        for breach in filter(None, map(self.breach, rates_l_ha)):
            unit = "" if self.dose else " If `label_range` is of the product, give its `dose` too."
            raise SettingError(f"The rate of {breach}.{unit}")


@dataclass(frozen=True)
class Rates:
    """A sprayed cell gets `base_l_ha`, unless it falls in one of the `classes`.

    A class is the incidence or value at which it starts, and its rate.
    """

    base_l_ha: float
    classes: tuple[tuple[float, float], ...] = ()

    @classmethod
    def parse(
        cls, base_l_ha: float, classes: str | None, dose: float | None, label_range: str | None
    ) -> "Rates":
        """Parse classes such as 15:250,45:300, and check every rate against the label."""
        check_dose(dose, base_l_ha)
        rates = cls(base_l_ha, _parse_classes(classes) if classes else ())
        for option, rate in [
            ("`rate_l_ha`", base_l_ha),
            *(("Each of `rates`", rate) for _, rate in rates.classes),
        ]:
            require_range(option, rate, MIN_RATE_L_HA, MAX_RATE_L_HA)
        if (least := min(rates.all_l_ha)) < MIN_TANK_MIX_L_HA:
            warn(
                f"{least:g} l/ha looks like a product's dose. `rate_l_ha` is the tank mix, water included.",
                AmbiguousInputWarning,
            )
        if label := Label.parse(label_range, base_l_ha, dose):
            label.check(rates.all_l_ha)
        elif rates.classes:
            raise SettingError(
                "Several `rates` from one tank give several doses, and low doses breed resistance. "
                "Give the product's `dose` and `label_range`, to have them checked."
            )
        return rates

    @property
    def all_l_ha(self) -> list[float]:
        """Return the base rate, and that of each class."""
        return [self.base_l_ha, *(rate for _, rate in self.classes)]

    def of_cells(self, readings: Numbers, threshold: Threshold) -> Numbers:
        """Return the rate that each cell gets if it is sprayed, from its incidence or value, or NaN."""
        rates = np.full(len(readings), float(self.base_l_ha))
        for start, rate in sorted(self.classes, key=lambda pair: threshold.sign * pair[0]):
            if not threshold.value:
                require_range("The incidence at which each of `rates` starts", start, 0, 100)
            if threshold.sign * start < threshold.sign * threshold.level:
                warn(
                    f"A class of `rates` starts at {start:g}, but cells are sprayed only from the threshold "
                    f"of {threshold.words}.",
                    AmbiguousInputWarning,
                )
            rates[threshold.sign * (readings - start) >= -_TOLERANCE] = rate
        return rates


def check_dose(dose: float | None, rate_l_ha: float) -> None:
    """Refuse a dose that is impossible, or doesn't fit in the tank mix that is to hold it."""
    if dose is not None:
        require_range("`dose`", dose, 0.001, 1000)
        if dose > rate_l_ha > 0:
            raise SettingError(f"A dose of {dose:g} is more product than the {rate_l_ha:g} l/ha of tank mix.")


def _parse_classes(text: str) -> tuple[tuple[float, float], ...]:
    try:
        pairs = [part.split(":") for part in text.split(",")]
        classes = tuple((float(start.strip().removesuffix("%")), float(rate)) for start, rate in pairs)
    except ValueError as error:
        raise SettingError(
            f"`rates` must pair the start of each class with its rate, as in 15:250,45:300, not '{text}'."
        ) from error
    starts = {start for start, _ in classes}
    if len(starts) < len(classes) or len(classes) > MAX_CLASSES or not np.isfinite(list(starts)).all():
        raise SettingError(f"`rates` takes up to {MAX_CLASSES} classes, each with a start of its own.")
    return classes
