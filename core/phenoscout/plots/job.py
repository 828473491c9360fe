"""From measured leaves to the mean traits and the disease incidence of each plot."""

import datetime
from dataclasses import asdict
from pathlib import Path

from phenoscout.days import parse_day
from phenoscout.errors import DateWarning, warn
from phenoscout.leaves.layers import TRAITS
from phenoscout.outputs import StrPath, staged
from phenoscout.plots.incidence import INTERVAL_NOTE, VARIANTS, Counting, Rule
from phenoscout.plots.leaf_file import LeafFile
from phenoscout.plots.plot_layer import PlotLayer, PlotSummary, plot_outputs
from phenoscout.plots.tally import surveyed_pct, tally
from phenoscout.progress import ProgressCallback, ignore_progress
from phenoscout.vector.geopackage import Layer, describe_file
from phenoscout.vector.layers import Source
from phenoscout.vector.styles import banded_style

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
"""For scouted leaves."""


def summarise_plots(
    leaves: StrPath,
    output: StrPath,
    *,
    plots: StrPath,
    id_field: str,
    date: datetime.date | str | None = None,
    table: StrPath | None = None,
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
    """Write the layer `plots`, from the output of `measure_leaves` and a layer of plots.

    The options are those of `phenoscout plots`, described in docs/trials.md.

    Raises:
        PhenoscoutError: An input or option doesn't suit. Earlier outputs are left as they were.
    """
    counting = Counting(rule, at_least, min_leaf_cm2, min_leaves, min_surveyed_pct, sample, seed)
    with staged(
        plot_outputs(output, table), inputs=[Path(leaves), Path(plots)], overwrite=overwrite
    ) as drafts:
        file = LeafFile(Path(leaves))
        day = parse_day(date) or file.day
        if file.day not in (None, day):
            warn(f"{leaves} is dated {file.day}, but the plots get the --date {day}.", DateWarning)
        source = Source(Path(plots), "--plots", plots_layer, plots_crs)
        layer = PlotLayer(source, id_field, file.crs, str(leaves))
        if not surveyed_pct(file, layer.shapes).any():
            raise source.misplaced(f"the ground surveyed in {leaves}")
        columns = tally(file, layer.shapes, counting, progress)
        values = [
            {name: column[index] for name, column in columns.items()}
            | {"date": day, "flags": counting.flags(columns, index)}
            for index in range(len(layer.shapes))
        ]
        means = dict.fromkeys([*TRAITS, *(VARIANTS if variants else ())], "float")
        notes = [f"A diseased leaf has {counting.definition}. {INTERVAL_NOTE}", *file.limits]
        fields = {
            "date": "date",
            **INCIDENCE_FIELDS,
            **(QUADRAT_FIELDS if file.scouted else {}),
            **means,
            "flags": "str",
        }
        result = Layer("plots", "MultiPolygon", fields, banded_style("di_pct", (5, 15, 45)), " ".join(notes))
        return layer.write(drafts, result, values, {
            "date": day,
            "inputs": {"leaves": describe_file(file.path)},
            "settings": asdict(counting),
            "models": file.models,
            "method": file.method | {"diseased leaf": counting.definition, "min_leaf_cm2": min_leaf_cm2},
            "limits": notes,
        })  # fmt: skip
