"""The plot job turns measured leaves into the mean traits and the disease incidence of each plot."""

import datetime
from dataclasses import asdict
from pathlib import Path

import numpy as np
import shapely

from phenoscout.api.public import public
from phenoscout.api.types import LayerInput, ResultInput
from phenoscout.days import parse_day
from phenoscout.errors import DateWarning, LayerError, SettingError, warn
from phenoscout.incidence.error_rates import ErrorRates
from phenoscout.incidence.estimate import each_by_itself
from phenoscout.incidence.links import Camera
from phenoscout.incidence.shares import Numbers
from phenoscout.layout import square_cells
from phenoscout.leaves.layers import TRAITS
from phenoscout.outputs import StrPath, as_paths, staged
from phenoscout.plots import review_file
from phenoscout.plots.counting import INTERVAL_NOTE, VARIANTS, Counting, Rule
from phenoscout.plots.leaf_file import LeafFile
from phenoscout.plots.plot_layer import PlotLayer, PlotSummary, plot_outputs
from phenoscout.plots.review_file import Review
from phenoscout.plots.tally import surveyed_pct, tally
from phenoscout.progress import ProgressCallback, ignore_progress
from phenoscout.vector.layers import Features, Source, read_features
from phenoscout.vector.records import describe_file, with_relative_path
from phenoscout.vector.schema import Layer
from phenoscout.vector.styles import graduated_style

INCIDENCE_FIELDS = {
    "surveyed_pct": "float",
    "unreadable_pct": "float",
    "n_leaves": "int",
    "n_diseased": "int",
    "di_pct": "float",
    "di_low_pct": "float",
    "di_high_pct": "float",
}
QUADRAT_FIELDS = {"n_quadrats": "int", "represented_pct": "float"}
"""A result has these fields too if its leaves were scouted."""
_CELL_ID = "cell_id"


@public
def summarise_plots(
    leaves: ResultInput,
    output: StrPath,
    *,
    plots: LayerInput | None = None,
    id_field: str | None = None,
    cell_m: float | None = None,
    date: datetime.date | str | None = None,
    table: StrPath | None = None,
    review: StrPath | None = None,
    rule: Rule = Counting.rule,
    at_least: float = Counting.at_least,
    variants: bool = False,
    min_leaf_cm2: float = Counting.min_leaf_cm2,
    sample: int | None = Counting.sample,
    seed: int = Counting.seed,
    min_leaves: int = Counting.min_leaves,
    min_surveyed_pct: float = Counting.min_surveyed_pct,
    plots_layer: str | None = None,
    plots_crs: str | None = None,
    overwrite: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> PlotSummary:
    """Give each plot, or each square cell, its leaves' mean traits and its disease incidence.

    It writes the layer `plots`, from the output of `measure_leaves`.

    Args:
        leaves: The leaves that were measured on the flight.
        output: The GeoPackage to write.
        plots: The polygons of the plots.
        id_field: The field that names each plot.
        cell_m: Or square cells of this side, which cover all the surveyed ground.
        date: The day of the flight, if the leaves have none.
        table: Also write the result to this CSV, xlsx or GeoParquet file.
        review: A review of these leaves, by which incidence is corrected for the model's errors.
        rule: A leaf is diseased by its number of lesions, or by its severity.
        at_least: The least number of lesions, or percent severity, for `rule`.
        variants: Also give the incidence at 1, 5, 10 and 25, by both rules.
        min_leaf_cm2: Smaller leaves are not counted.
        sample: Count only this many random leaves of each plot.
        seed: Another seed draws another sample.
        min_leaves: A count of fewer leaves is flagged.
        min_surveyed_pct: Ground of which less than this was seen is flagged.
        plots_layer: Which layer of `plots` to read, if the file has several.
        plots_crs: The true CRS of `plots`.
        overwrite: Replace existing outputs, once the new ones are whole.
        progress: A function that is called with each `Progress`. Raise from it to cancel.

    Raises:
        PhenoscoutError: An input or option doesn't suit. Earlier outputs are left as they were.

    Examples:
        >>> plots = phenoscout.read_layer("truth.gpkg", "plots")
        >>> summary = phenoscout.summarise_plots("leaves.gpkg", "mine.gpkg", plots=plots, id_field="plot_id")
        >>> summary.plots == len(plots), 0 < summary.means["di_pct"] < 100
        (True, True)
    """
    if not (bool(plots) == bool(id_field) == (cell_m is None)):
        raise SettingError("Give either `plots` and `id_field`, or `cell_m`.")
    counting = Counting(
        rule=rule,
        at_least=at_least,
        min_leaf_cm2=min_leaf_cm2,
        min_leaves=min_leaves,
        min_surveyed_pct=min_surveyed_pct,
        sample=sample,
        seed=seed,
    )
    with staged(
        plot_outputs(output, table),
        inputs=[Path(leaves), *as_paths(plots), *as_paths(review)],
        overwrite=overwrite,
    ) as drafts:
        file = LeafFile(Path(leaves))
        day = parse_day(date) or file.day
        if file.day not in (None, day):
            warn(f"{leaves} is dated {file.day}, but the plots get the `date` {day}.", DateWarning)
        if plots and id_field:
            source = Source(Path(plots), "plots", plots_layer, plots_crs)
            layer = PlotLayer(read_features(source).to_crs(file.crs, str(leaves)), id_field)
            if not surveyed_pct(file, layer.shapes).any():
                raise source.misplaced(f"the ground surveyed in {leaves}")
        else:
            layer = PlotLayer(_cells_over(file, cell_m or 0), _CELL_ID, are_cells=True)
        judged = Review(Path(review)) if review else None
        rates = judged.rates_for(file, counting) if judged else None
        columns = tally(file, layer.shapes, counting, progress)
        if rates:
            columns |= _corrected(columns, rates, file)
        values = [
            {name: column[index] for name, column in columns.items()}
            | {"date": day, "flags": counting.flags(columns, index)}
            for index in range(len(layer.shapes))
        ]
        means = dict.fromkeys([*TRAITS, *(VARIANTS if variants else ())], "float")
        meaning = f"{judged.note} {review_file.INTERVAL_NOTE}" if judged else INTERVAL_NOTE
        notes = [f"A diseased leaf has {counting.definition}. {meaning}", *file.limits]
        fields = {
            "date": "date",
            **INCIDENCE_FIELDS,
            **(QUADRAT_FIELDS if file.is_sample else {}),
            **(review_file.CORRECTED_FIELDS if judged else {}),
            **means,
            "flags": "str",
        }
        result = Layer(
            "plots",
            "MultiPolygon",
            fields,
            graduated_style("di_pct", (5, 15, 45), heeds_flags=True),
            " ".join(notes),
        )
        method = file.method | {"diseased leaf": counting.definition, "min_leaf_cm2": min_leaf_cm2}
        if judged:
            method["incidence"] = "corrected by a review"
        return layer.write(drafts, result, values, {
            "date": day,
            "inputs": {
                "leaves": with_relative_path(describe_file(file.path), Path(output)),
                "review": judged and describe_file(judged.path),
            },
            "settings": asdict(counting) | {"cell_m": cell_m},
            "models": file.models,
            "method": method,
            "limits": notes,
        })  # fmt: skip


def _cells_over(file: LeafFile, cell_m: float) -> Features:
    """Cut the surveyed ground into square cells, along its long side."""
    if file.is_sample:
        raise SettingError(
            f"{file.path} is a sample, which stands only for whole plots. Give those as `plots`, or map it "
            "with `phenoscout spray`."
        )
    # Each piece's hull stands for it, or the cells would follow the mosaic's edge pixel by pixel.
    pieces = [shapely.union_all(shapely.convex_hull(shapes)) for shapes, _, _ in file.ground_chunks()]
    if not pieces:
        raise LayerError(f"{file.path} has no surveyed ground. Make it again.")
    layout = square_cells(shapely.union_all(pieces), file.crs, cell_m, None)
    cells = layout.frame.to_map(layout.shapes)
    cells = cells[surveyed_pct(file, cells) > 0]
    numbers = list(range(1, len(cells) + 1))
    rows = [{_CELL_ID: number} for number in numbers]
    return Features(Source(file.path, "leaves"), file.crs, cells, {_CELL_ID: "int64"}, rows, numbers)


def _corrected(columns: dict[str, Numbers], rates: ErrorRates, file: LeafFile) -> dict[str, Numbers]:
    """Return each plot's incidence and its interval, corrected for the errors that a review found."""
    camera = Camera(Camera.expected(*file.error_rates, in_view=True))
    leaves = np.nan_to_num(columns["effective_leaves"])
    diseased = leaves * np.nan_to_num(columns["di_pct"]) / 100
    found = each_by_itself(diseased, leaves, camera, rates.evidence(camera)).only(leaves > 0)
    return {
        "di_pct": found.median,
        "di_low_pct": found.low,
        "di_high_pct": found.high,
        "uncorrected_di_pct": columns["di_pct"],
    }
