"""An uncertain link turns a source's signal into the incidence that a scout would count."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from scipy.special import expit, logit

from phenoscout.incidence.pattern import Pattern
from phenoscout.incidence.posterior import Prior
from phenoscout.incidence.shares import Numbers

_MOST_FALSE_ALARMS = 0.4
_LEAST_SPAN = 1e-3
_NONE = -20.0
"""This is the logarithm of nothing worth counting."""
_FIXED = 1e-6
_NEVER_EVEN = Prior((np.log(0.2),), (0.2,))
"""Where counts look even, the ground between them still differs by about a fifth."""
_ANY_PROXY = Prior((-4.0, 0.0, 0.0, np.log(0.9)), (2.5, 0.6, 0.3, 0.12))
"""These are the level, slope and bend of a value's curve, and its scatter."""
_CAMERA_DRIFT = (1.0, 0.35, 0.3, 1.5, 0.1, 1.3, 0.4)
_PROXY_DRIFT = (1.0, 0.4, 0.1, 0.4)
"""From one flight to the next, each parameter may change by about this much."""


class Link(Protocol):
    """A link has a `prior` for its parameters. The last is the logarithm of its scatter.

    The scatter is how much the true incidence's logit differs between cells with the same signal.
    """

    @property
    def prior(self) -> Prior:
        """Return what is known of the parameters before any count."""

    def incidence(self, parameters: Numbers, signal: Numbers) -> Numbers:
        """Return the share of diseased leaves, with a row for each row of `parameters`.

        Noise in the signal can make it negative.
        """


@dataclass(frozen=True)
class Direct:
    """A scout's counts are of incidence itself."""

    prior: Prior = _NEVER_EVEN

    def incidence(self, parameters: Numbers, signal: Numbers) -> Numbers:
        return signal + np.zeros((len(parameters), 1))


@dataclass(frozen=True)
class Camera:
    """A camera flags some healthy leaves, misses some diseased ones, and can't see those that are covered.

    Its false alarms can't be more than the `background`, which it flags on the cleanest ground.
    """

    prior: Prior
    background: float = 1.0

    @staticmethod
    def expected(false_alarms: float = 0.005, seen: float = 0.65, *, in_view: bool = False) -> Prior:
        """Return the prior of a model that has these rates in other fields, on leaves in plain view.

        It never counts on more false alarms or fewer misses than is safe. With `in_view`, incidence is that
        of the leaves which the pictures show, and not a scout's.
        """
        prior = {
            "false alarms": (logit(np.clip(false_alarms, 0.002, 0.01) / _MOST_FALSE_ALARMS), 1.3),
            "diseased leaves that are flagged": (logit(np.clip(seen, 0.2, 0.7)), 0.6),
            "misses made good where all leaves are diseased": (0.25, 0.3),
            "flags above the false alarms that are true": (5.0, 1.5),
            "diseased leaves with a spot that faces the camera": (np.log(0.85), 0.15),
            "leaves with a disease that the camera is blind to": (np.log(1e-4), 1.3),
            "scatter": (np.log(0.12), 0.5),
        }
        rows = list(prior.values())
        if in_view:
            rows[4:] = [(0, _FIXED), (_NONE, _FIXED), (_NONE, _FIXED)]
        return Prior(*zip(*rows, strict=True))

    @classmethod
    def of(cls, pattern: Pattern, prior: Prior) -> "Camera":
        """Return the camera that saw this pattern. The cleanest quarter of the field is its background."""
        signal = pattern.chances @ pattern.scale.levels
        return cls(
            prior, float(np.quantile(signal, 0.25, weights=pattern.grid.weights, method="inverted_cdf"))
        )

    def in_view(self, parameters: Numbers, signal: Numbers) -> tuple[Numbers, Numbers]:
        """Return the share of leaves that have a spot in view, and the share that have one and are flagged.

        This is the correction of Rogan and Gladen (1978), with a sensitivity that may rise with incidence.
        """
        false = self._false_alarms(parameters)
        seen, made_good, true = parameters[:, 1:4].T[..., None]
        span = np.maximum((1 - false) * expit(seen), _LEAST_SPAN)
        rise = np.maximum((1 - false - span) * made_good.clip(-1, 1), -span / 2)
        excess = expit(true) * (signal - false)
        root = np.sqrt((span**2 + 4 * rise * excess.clip(0)).clip(0))
        diseased = np.minimum(2 * excess / (span + root), 1)
        return diseased, excess + false * diseased

    def incidence(self, parameters: Numbers, signal: Numbers) -> Numbers:
        facing = np.exp(parameters[:, 4:5].clip(-3, 0.5))
        blind = np.exp(parameters[:, 5:6].clip(max=0))
        return np.asarray(1 - (1 - self.in_view(parameters, signal)[0]) ** (1 / facing) * (1 - blind))

    def learned(self, parameters: Numbers) -> "Camera":
        """Return what these draws say of the next flight, which is less than they say of this one."""
        false = logit(self._false_alarms(parameters).clip(1e-5) / _MOST_FALSE_ALARMS)
        return Camera(_widened(np.hstack([false, parameters[:, 1:]]), _CAMERA_DRIFT, self.expected()))

    def _false_alarms(self, parameters: Numbers) -> Numbers:
        return np.asarray(np.minimum(_MOST_FALSE_ALARMS * expit(parameters[:, :1]), self.background))


@dataclass(frozen=True)
class Proxy:
    """Any other value, such as a vegetation index, may rise or fall with the disease, or say nothing.

    The logit of incidence is a curve in the value, less its `middle`, in units of its `spread`.
    """

    middle: float
    spread: float
    prior: Prior = _ANY_PROXY

    @classmethod
    def of(cls, pattern: Pattern) -> "Proxy":
        """Return the link of this pattern's values."""
        levels = pattern.scale.levels
        middle = pattern.shares @ levels
        return cls(float(middle), float(np.sqrt(pattern.shares @ np.square(levels - middle))))

    def incidence(self, parameters: Numbers, signal: Numbers) -> Numbers:
        level, slope, bend = parameters[:, :3].T[..., None]
        bend = bend.clip(-1, 1) + 1e-9
        curved = np.expm1((bend * (signal - self.middle) / self.spread).clip(-30, 30)) / bend
        return np.asarray(expit(level + slope * curved))

    def learned(self, parameters: Numbers) -> "Proxy":
        """Return what these draws say of the next flight, which is less than they say of this one."""
        return replace(self, prior=_widened(parameters, _PROXY_DRIFT, _ANY_PROXY))


def _widened(parameters: Numbers, drift: tuple[float, ...], first: Prior) -> Prior:
    """Return a prior around these draws, wider by the `drift`, but no wider than the `first` one was."""
    low, centre, high = np.quantile(parameters, [0.2, 0.5, 0.8], axis=0)
    spread = np.minimum(np.hypot((high - low) / 2, drift), first.spread)
    return Prior(tuple(centre.tolist()), tuple(spread.tolist()))
