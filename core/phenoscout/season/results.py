"""The tables of a season are built from its flights, its trial design and the experts' scores."""

from dataclasses import dataclass
from typing import Any

from phenoscout.plots.incidence import flag_list
from phenoscout.season.experts import AGREEMENT, Scores, agreement
from phenoscout.season.field_book import FACTOR_FIELDS, Design
from phenoscout.season.flights import Flights
from phenoscout.season.progress_curves import CURVE_FIELDS, describe_curve
from phenoscout.season.ranking import RANKING, rank
from phenoscout.vector.geopackage import Layer, free_name, kept_fields
from phenoscout.vector.spreadsheets import Sheet
from phenoscout.vector.styles import OUTLINE_STYLE, graduated_style

TABLE_NAMES = ("observations", "season", "ranking", "agreement")
_ID = "plot_id"


@dataclass(frozen=True)
class SeasonSettings:
    """These settings choose the trait to rank by, and the incidence at which a crossing is dated.

    With `until_peak`, each curve is held at its peak for the ranking.
    """

    trait: str = "ds_cover_pct"
    threshold_pct: float = 5.0
    until_peak: bool = False

    @property
    def is_disease(self) -> bool:
        """Return whether more of the trait means more disease."""
        return self.trait.startswith(("ds_", "di_", "diseased", "lesion"))


class Season:
    """A season holds the result tables.

    `observations` has a row for each plot and date, and `curves` one for each plot.
    """

    def __init__(self, flights: Flights, design: Design, scores: Scores, settings: SeasonSettings) -> None:
        self.flights = flights
        self.settings = settings
        self.days = flights.days
        self._labels = {_ID: flights.own[flights.id_field], **FACTOR_FIELDS}
        self._measures = {"date": "date", **flights.measures, **dict.fromkeys(scores, "float")}
        ours = [*self._labels, *self._measures, *CURVE_FIELDS]
        self._others = kept_fields(design.other_fields, ours, "the field book")
        # Scripts find the id under one name, and people under the name that they gave it.
        self._own_id = flights.id_field
        if free_name(self._own_id, [*ours, *(name for name, _ in self._others.values())]) != self._own_id:
            self._own_id = _ID
        self.observations: list[dict[str, Any]] = []
        self.curves: list[dict[str, Any]] = []
        for key, plot in flights.plots.items():
            labels = {_ID: plot.id, self._own_id: plot.id, **design.factors[key]}
            for day, row in sorted(plot.seen.items()):
                values = {name: row.get(name) for name in flights.measures}
                values |= {kind: given.get((key, day)) for kind, given in scores.items()}
                self.observations.append(labels | values | {"date": day})
            curve = describe_curve(plot, self.days, settings.trait, settings.threshold_pct)
            flags = (curve["flags"], flag_list(mixed_methods=flights.mixed))
            curve["flags"] = ",".join(filter(None, flags)) or None
            others = {new: design.others.get(key, {}).get(old) for old, (new, _) in self._others.items()}
            self.curves.append(labels | curve | others)
        self.ranking = rank(self.curves, "audpc_to_peak" if settings.until_peak else "audpc")
        self.agreement = list(agreement(self.observations))

    def sheets(self) -> list[Sheet]:
        """Return the layers of `TABLE_NAMES`, with their rows."""
        labels = {self._own_id: self._labels[_ID]} | self._labels
        trait = self.settings.trait
        style = graduated_style(trait, (1, 5, 15, 40)) if trait.endswith("_pct") else ""
        long = Layer(
            "observations", "MultiPolygon", labels | self._measures, style, " ".join(self.flights.limits)
        )
        wide = Layer(
            "season", "MultiPolygon", labels | CURVE_FIELDS | dict(self._others.values()), OUTLINE_STYLE
        )
        shapes = [plot.shape for plot in self.flights.plots.values()]
        repeated = [plot.shape for plot in self.flights.plots.values() for _ in plot.seen]
        return [
            (long, list(zip(repeated, self.observations, strict=True))),
            (wide, list(zip(shapes, self.curves, strict=True))),
            (RANKING, [(None, row) for row in self.ranking]),
            (AGREEMENT, [(None, row) for row in self.agreement]),
        ]
