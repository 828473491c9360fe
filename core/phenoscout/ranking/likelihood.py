"""statsmodels finds the variances at which a trial's error contrasts are most likely."""

import warnings
from collections.abc import Mapping

import numpy as np
from statsmodels.regression.mixed_linear_model import MixedLM, VCSpec

from phenoscout.errors import DesignError
from phenoscout.incidence.shares import Numbers

_LEAST_START = 0.05
"""The optimiser can't leave a variance of 0, so each starts at this share of the error's, or more."""
_SETTLED = 1e-4
"""The optimiser may stop for want of precision. It has settled all the same if its slopes are under this."""


class _ContrastModel(MixedLM):  # type: ignore[misc]
    """This is MixedLM, made safe at a variance of 0 and spared two steps that error contrasts don't need."""

    def get_fe_params(self, *_: object) -> tuple[Numbers, bool]:
        """Return the one fixed effect, which is known to be 0."""
        return np.zeros(1), False

    def score(self, params: Numbers, *options: object) -> Numbers:
        """Return the slopes along the standard deviations. MixedLM's have the wrong sign for one under 0."""
        return np.asarray(np.sign(params) * super().score(params, *options))

    def hessian(self, _: object) -> tuple[Numbers, bool]:
        """Return a stand-in, since no standard error is taken from this model."""
        return -np.eye(1 + self.k_vc), False


def maximise(shared: Numbers, designs: Mapping[str, Numbers], pure: Numbers) -> tuple[list[float], float]:
    """Return each term's variance as a share of the error's, and the error's.

    The `shared` contrasts depend on the terms by their `designs`, and the `pure` ones hold only error.
    """
    # MixedLM needs a fixed effect, so it gets one more value with an effect of its own, which REML drops.
    values = np.concatenate([shared, pure, [0]])
    fixed = np.eye(len(values), 1)[::-1]
    groups = np.arange(len(values)) >= len(shared)
    starts = _first_ratios(shared, list(designs.values()), pure)
    # In these units the likelihood curves alike along every variance, and few steps find its top.
    units = np.array([
        len(values) / (2 * design.shape[1]) * (start + design.shape[1] / np.square(design).sum())
        for design, start in zip(designs.values(), starts, strict=True)
    ])  # fmt: skip
    none = np.zeros((len(pure) + 1, 1))
    components = VCSpec(
        list(designs),
        [[list(range(design.shape[1])), [0]] for design in designs.values()],
        [[np.sqrt(unit) * design, none] for design, unit in zip(designs.values(), units, strict=True)],
    )
    # It warns of each variance near 0, which is an ordinary result.
    with warnings.catch_warnings(action="ignore"):
        model = _ContrastModel(values, fixed, groups, exog_vc=components)
        result = model.fit(np.sqrt(starts / units), reml=True, method="bfgs", full_output=True)
    if not np.abs(result.hist[-1]["gopt"]).max() < _SETTLED:
        raise DesignError(
            "The model can't be fitted: its variances don't settle. Check the design's columns."
        )
    return (units * result.vcomp / result.scale).tolist(), float(result.scale)


def _first_ratios(shared: Numbers, designs: list[Numbers], pure: Numbers) -> Numbers:
    """Return rough variances, as shares of the error's, from sums of squares and their expected values."""
    error = np.square(pure if len(pure) else shared).mean()
    expected = [[np.square(first.T @ second).sum() for second in designs] for first in designs]
    excess = [np.square(shared @ design).sum() / error - np.square(design).sum() for design in designs]
    return np.asarray(np.maximum(np.linalg.solve(expected, excess), _LEAST_START))
