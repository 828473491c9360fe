"""A spray map's settings come from the options, or else from an earlier map, or else are the defaults."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any

from phenoscout.errors import AmbiguousInputWarning, SettingError, listed, warn
from phenoscout.plots.counting import Counting, Rule
from phenoscout.spray.decisions import Policy, Unknown
from phenoscout.spray.thresholds import Side

_REQUIRED = ("cell_m", "rate_l_ha")
_ON_THE_THRESHOLDS_SCALE = ("threshold", "treatment", "spray_if", "rates")


@dataclass(frozen=True, kw_only=True)
class SpraySettings:
    """These are the options of `prescribe_spray` that a later map takes over, under the same names."""

    cell_m: float
    rate_l_ha: float
    direction_deg: float | None = None
    exclude_buffer_m: float = 0.0
    rates: str | None = None
    dose: float | None = None
    label_range: str | None = None
    threshold: float | str | None = None
    treatment: int = 1
    spray_if: Side | None = None
    upper_end: bool = Policy.upper_end
    buffer_m: float = Policy.buffer_m
    min_patch_m2: float = Policy.min_patch_m2
    unknown: Unknown = Policy.unknown
    rule: Rule = Counting.rule
    at_least: float = Counting.at_least
    min_leaf_cm2: float = Counting.min_leaf_cm2
    min_leaves: int = Counting.min_leaves
    min_surveyed_pct: float = Counting.min_surveyed_pct

    @classmethod
    def merged(
        cls, given: Mapping[str, Any], earlier: Mapping[str, Any], *, same_scale: bool
    ) -> "SpraySettings":
        """Return the settings that were `given`, with the `earlier` ones in place of None.

        Unless both maps decide on the `same_scale`, the threshold and the classes of rates are left behind.
        """
        chosen = {name: value for name, value in given.items() if value is not None}
        left_behind = set() if same_scale else set(_ON_THE_THRESHOLDS_SCALE)
        if chosen.keys() & {"threshold", "treatment"}:
            left_behind |= {"threshold", "treatment"}
        if "rule" in chosen and chosen["rule"] != earlier.get("rule"):
            left_behind.add("at_least")
        names = {field.name for field in fields(cls)} - left_behind
        merged = {name: earlier[name] for name in names & earlier.keys()} | chosen
        if missing := [f"`{name}`" for name in _REQUIRED if name not in merged]:
            raise SettingError(
                f"Give {listed(missing)}, or an earlier spray map to take them from with `like`."
            )
        if earlier.get("rates") and "rates" not in chosen:
            if not same_scale:
                warn(
                    "The earlier map's `rates` are in another unit, and are left out.", AmbiguousInputWarning
                )
            elif merged["rate_l_ha"] != earlier["rate_l_ha"]:
                warn(
                    f"`rate_l_ha` has changed, but the classes keep their `rates` of {earlier['rates']}. "
                    "So their doses have changed.",
                    AmbiguousInputWarning,
                )
        return cls(**merged)

    @property
    def policy(self) -> Policy:
        """Return the choices about which cells to spray."""
        return Policy(self.upper_end, self.buffer_m, self.min_patch_m2, self.unknown)

    @property
    def counting(self) -> Counting:
        """Return the rules for counting leaves."""
        return Counting(self.rule, self.at_least, self.min_leaf_cm2, self.min_leaves, self.min_surveyed_pct)

    def taken_over(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Return the settings that are neither `given` nor defaults, and so came from an earlier map."""
        defaults = {field.name: field.default for field in fields(self)}
        return {
            name: value
            for name, value in asdict(self).items()
            if given[name] is None and value != defaults[name]
        }
