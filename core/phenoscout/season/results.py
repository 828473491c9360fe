"""The tables of a season are built from its flights, its trial design and the experts' scores."""

from typing import Any

import numpy as np

from phenoscout.crops.canopy_loss import LOST, UNRANKABLE
from phenoscout.errors import DesignError
from phenoscout.plots.canopy import without_disease
from phenoscout.plots.counting import flag_list
from phenoscout.ranking.analysis import PLOT_FIELDS, Analysis, analyse_site, ranking_rows
from phenoscout.ranking.field_book import PLACES, Book, Design
from phenoscout.ranking.layers import RANKING_FIELDS
from phenoscout.ranking.pooling import describe_repeat, repeats_in_blocks, telling_columns
from phenoscout.ranking.trial import Trial
from phenoscout.season.experts import AGREEMENT, Scores, agreement
from phenoscout.season.flights import Flights
from phenoscout.season.progress_curves import CURVE_FIELDS, describe_curve
from phenoscout.season.settings import SeasonSettings
from phenoscout.vector.schema import Layer, free_name, kept_fields
from phenoscout.vector.spreadsheets import Sheet
from phenoscout.vector.styles import GREENS, OUTLINE_STYLE, graduated_style, with_ids

TABLE_NAMES = ("observations", "season", "ranking", "agreement")
_AREAS = ("audpc", "leaf_area_cm2_days")
RANKING = Layer("ranking", "None", RANKING_FIELDS | dict.fromkeys(_AREAS, "float"))
_DOUBTS = ("falls", "flagged_dates", "mixed_methods")
_ID = "plot_id"
_FACTORS = ("variety", "treatment", "block")


class Season:
    """A season holds the result tables.

    `observations` has a row for each plot and date, and `curves` one for each plot. If the design can't be
    fitted, there is no `analysis`, and `obstacle` says why.
    """

    def __init__(
        self, flights: Flights, book: Book, design: Design, scores: Scores, settings: SeasonSettings
    ) -> None:
        self.flights = flights
        self.settings = settings
        self.days = flights.days
        self.checks = design.checks
        self.limits = flights.limits if settings.is_disease else without_disease(flights.limits)
        # In a trial with one kind of block, the field `block` holds it, whatever its heading.
        sources = {factor: factor for factor in _FACTORS} | {
            "block": "block" if "block" in design.levels else "rep"
        }
        self.columns = {name: design.columns[factor] for name, factor in sources.items()}
        self.columns |= {f: c for f, c in design.columns.items() if c and c not in self.columns.values()}
        none = [None] * len(flights.plots)
        levels = {name: design.levels.get(factor, none) for name, factor in sources.items()}
        # `observations` also gets what else a ranking of one date needs.
        carried = ("rep", *PLACES) if "block" in design.levels else PLACES
        places = {name: design.levels[name] for name in carried if name in design.levels}
        self._labels = {_ID: flights.own[flights.id_field], **dict.fromkeys(_FACTORS, "str")}
        self._places = {
            name: "int64" if all(level.isdecimal() for level in own if level) else "str"
            for name, own in places.items()
        }
        self._measures = {"date": "date", **flights.measures, **dict.fromkeys(scores, "float")}
        self._keep_others(book, design)
        self.observations: list[dict[str, Any]] = []
        self.curves: list[dict[str, Any]] = []
        for number, (key, plot) in enumerate(flights.plots.items()):
            labels = {_ID: plot.id, self._own_id: plot.id}
            labels |= {name: own[number] for name, own in (levels | places).items()}
            for day, row in sorted(plot.seen.items()):
                values = {name: row.get(name) for name in flights.measures}
                values |= {kind: given.get((key, day)) for kind, given in scores.items()}
                self.observations.append(labels | values | {"date": day})
            curve = describe_curve(plot, self.days, settings)
            flags = (curve["flags"], flag_list(mixed_methods=flights.mixed))
            curve["flags"] = ",".join(filter(None, flags)) or None
            others = {new: book.table.columns[old][number] or None for old, (new, _) in self._others.items()}
            self.curves.append(labels | curve | dict.fromkeys(PLOT_FIELDS) | others)
        self._rank(book, design)
        self.agreement = list(agreement(self.observations))

    @property
    def number_fields(self) -> list[str]:
        """Return the fields whose text came from the field book, and may be numbers."""
        return ["block", *(name for name, _ in self._others.values())]

    def sheets(self) -> list[Sheet]:
        """Return the layers of `TABLE_NAMES`, with their rows."""
        labels = {self._own_id: self._labels[_ID]} | self._labels
        trait = self.settings.trait
        style = OUTLINE_STYLE
        if trait == "cover_pct":
            style = graduated_style(trait, (20, 40, 60, 80), GREENS)
        elif trait.endswith("_pct"):
            style = graduated_style(trait, (1, 5, 15, 40))
        long_fields = labels | self._measures | self._places
        long = Layer(
            "observations", "MultiPolygon", long_fields, with_ids(style, _ID), " ".join(self.flights.limits)
        )
        wide_fields = labels | CURVE_FIELDS | dict(self._others.values()) | self._own_places | PLOT_FIELDS
        wide = Layer("season", "MultiPolygon", wide_fields, with_ids(OUTLINE_STYLE, _ID))
        shapes = [plot.shape for plot in self.flights.plots.values()]
        repeated = [plot.shape for plot in self.flights.plots.values() for _ in plot.seen]
        return [
            (long, list(zip(repeated, self.observations, strict=True))),
            (wide, list(zip(shapes, self.curves, strict=True))),
            (RANKING, [(None, row) for row in self.ranking]),
            (AGREEMENT, [(None, row) for row in self.agreement]),
        ]

    def _keep_others(self, book: Book, design: Design) -> None:
        """Choose the names under which the field book's other columns, and the plots' own id, are kept."""
        used = [book.ids, *(self.columns[name] for name in _FACTORS)]
        # A row or column under another heading keeps that, since "row" may be another book's column.
        self._own_places = {
            name: kind
            for name, kind in self._places.items()
            if name in PLACES and design.columns[name] == name
        }
        others = [column for column in book.table.columns if column not in (*used, *self._own_places)]
        ours = [*self._labels, *self._measures, *CURVE_FIELDS, *PLOT_FIELDS, *self._own_places]
        self._others = kept_fields(dict.fromkeys(others, "str"), ours, "the field book")
        # Scripts find the id under one name, and people under the name that they gave it.
        self._own_id = self.flights.id_field
        taken = [*ours, *self._places, *(name for name, _ in self._others.values())]
        if free_name(self._own_id, taken) != self._own_id:
            self._own_id = _ID

    def _rank(self, book: Book, design: Design) -> None:
        """Rank the varieties as `rank_varieties` does, or only list them if the design can't be fitted."""
        score = self.settings.score
        self.ranking: list[dict[str, Any]] = []
        self.analysis: Analysis | None = None
        self.obstacle: str | None = None
        self.trial = Trial(
            trait=score,
            ids=[str(curve[_ID]) for curve in self.curves],
            values=np.array([curve[score] for curve in self.curves], float),
            levels=design.ranked_levels,
            barred=[LOST if UNRANKABLE in (curve["flags"] or "") else None for curve in self.curves],
            headings=design.ranked_headings,
            checks=design.checks,
            named=design.named,
            ranks_treatments=design.ranks_treatments,
        )
        if "variety" not in self.trial.levels or len(self.days) < 2:
            return
        try:
            _require_no_missed_factor(book, design)
            self.analysis = analyse_site(self.trial, self.settings.best)
        except DesignError as error:
            self.obstacle = str(error)
        else:
            for curve, fit in zip(self.curves, self.analysis.plots, strict=True):
                curve |= fit
        entries = self.trial.entries()
        for row in self.analysis.ranking if self.analysis else ranking_rows(self.trial, entries, {}):
            curves = [self.curves[plot] for plot in entries[row["variety"], row["treatment"]]]
            self.ranking.append(_with_curves(row, curves))


def _require_no_missed_factor(book: Book, design: Design) -> None:
    """Refuse to pool a variety's plots within a replicate, if a column of the field book tells them apart."""
    repeats, is_systematic = repeats_in_blocks(range(len(book.table.lines)), design, {})
    if is_systematic and (columns := telling_columns([book.table], repeats, design, [book.ids or ""])):
        raise DesignError(
            f"{describe_repeat(repeats[0], design)}, which differ in {columns[0]}. "
            f"If that is a treatment, give `treatment_column='{columns[0]}'`. "
            "If it is anything else, give this result to `phenoscout rank`."
        )


def _with_curves(row: dict[str, Any], curves: list[dict[str, Any]]) -> dict[str, Any]:
    """Add to an entry's row the means of its plots' areas, and the doubts about their curves."""
    means = {}
    for name in _AREAS:
        known = [curve[name] for curve in curves if np.isfinite(curve[name])]
        means[name] = float(np.mean(known)) if known else None
    raised = {flag for curve in curves for flag in (curve["flags"] or "").split(",")}
    flags = [row["flags"], *(flag for flag in _DOUBTS if flag in raised)]
    return row | means | {"flags": ",".join(filter(None, flags)) or None}
