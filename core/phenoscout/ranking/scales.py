"""A trait whose errors grow with its values is analysed on another scale, and its means are taken back."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import expit, logit

from phenoscout.errors import SettingError
from phenoscout.incidence.shares import Numbers

Transform = Literal["none", "arcsine", "logit", "sqrt", "log"]
_OF_SHARES = ("arcsine", "logit")


@dataclass(frozen=True)
class Scale:
    """A scale turns values into those that the model is fitted to.

    `whole` is the value of 100 %. `margin` keeps a value of 0, or of the whole, from becoming infinite.
    """

    name: Transform = "none"
    whole: float = 1
    margin: float = 0

    @classmethod
    def of(cls, name: Transform, trait: str, values: Numbers, *, says_percent: bool) -> "Scale":
        """Fit a scale to a trait's values, or refuse values that it doesn't suit."""
        known = values[np.isfinite(values)]
        if name == "none" or not known.size:
            return cls()
        whole = 100 if says_percent or known.max() > 1 else 1
        if known.min() < 0 or (name in _OF_SHARES and known.max() > whole):
            suits = "percentages from 0 to 100" if name in _OF_SHARES else "values of 0 or more"
            raise SettingError(
                f"`transform='{name}'` suits {suits}, but {trait} runs "
                f"from {known.min():g} to {known.max():g}."
            )
        gaps = np.concatenate([known, whole - known]) if name == "logit" else known
        needs_margin = name in ("logit", "log") and gaps.min() == 0 < gaps.max()
        return cls(name, whole, float(gaps[gaps > 0].min() / 2) if needs_margin else 0)

    def formula(self, trait: str) -> str:
        """Return the transformed trait as R writes it."""
        shifted = f"{trait} + {self.margin:g}" if self.margin else trait
        return {
            "none": trait,
            "arcsine": f"asin(sqrt({trait} / {self.whole:g}))",
            "logit": f"qlogis({f'({shifted})' if self.margin else trait} / {self._span:g})",
            "sqrt": f"sqrt({trait})",
            "log": f"log({shifted})",
        }[self.name]

    def forward(self, values: Numbers) -> Numbers:
        """Return values on this scale."""
        match self.name:
            case "arcsine":
                return np.arcsin(np.sqrt(values / self.whole))
            case "logit":
                return np.asarray(logit((values + self.margin) / self._span))
            case "sqrt":
                return np.sqrt(values)
            case "log":
                return np.log(values + self.margin)
        return values

    def back(self, values: Numbers) -> Numbers:
        """Return values of this scale in the trait's own unit, within the trait's limits."""
        match self.name:
            case "arcsine":
                return np.asarray(self.whole * np.sin(np.clip(values, 0, np.pi / 2)) ** 2)
            case "logit":
                return np.asarray(np.clip(expit(values) * self._span - self.margin, 0, self.whole))
            case "sqrt":
                return np.maximum(values, 0) ** 2
            case "log":
                return np.maximum(np.exp(values) - self.margin, 0)
        return values

    def slopes(self, values: Numbers, errors: Numbers) -> Numbers:
        """Return the trait's units in one of this scale, over a standard error to each side of the values."""
        return (self.back(values + errors) - self.back(values - errors)) / (2 * errors)

    @property
    def _span(self) -> float:
        return self.whole + 2 * self.margin
