"""Rows are averaged only if they are known to be of one plot, and pooled only if nothing tells them apart."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence

from phenoscout.errors import AmbiguousInputWarning, listed, warn
from phenoscout.ranking.book_formats import HEADINGS, SITE_HEADINGS, UNUSED, level_of
from phenoscout.ranking.field_book import PLACES, Design
from phenoscout.ranking.trial import Levels
from phenoscout.vector.tables import Table, heading_key, id_key

Groups = list[list[int]]

_SYSTEMATIC = 0.25
"""If this share of the varieties repeat within their blocks, a factor has probably been missed."""
_NEARLY_ALL = 0.8
_FEWEST_IN_A_CELL = 3


def site_levels(
    tables: Sequence[Table], design: Design, named: Sequence[str], sample_column: str | None
) -> dict[str, list[str | None]]:
    """Return each row's level of the `named` columns of sites and years, and of those with known headings."""
    if UNUSED in named and not any(table.find(UNUSED) for table in tables):
        return {}
    sites = dict(column_in(tables, heading) for heading in named)
    varieties = design.ranked_levels["variety"]
    for heading in SITE_HEADINGS:
        if heading_key(heading) == heading_key(sample_column or "") or not any(
            table.find(heading) for table in tables
        ):
            continue
        column, levels = column_in(tables, heading)
        count = len(set(levels) - {None})
        is_of_variety = count > 1 and len(set(zip(varieties, levels, strict=True))) == len(set(varieties))
        if column in design.columns.values():
            if count > 1 and column == design.columns["treatment"]:
                warn(
                    f"The treatments in {column} share one error and one set of replicates. If they are "
                    f"sites or years, give `site_column='{column}'` instead.",
                    AmbiguousInputWarning,
                )
        elif 0 < count <= len(levels) / 2 and not (named and is_of_variety):
            # A column that names only one site may do so in its first row alone.
            sites.setdefault(column, levels if count > 1 else [next(filter(None, levels))] * len(levels))
    return sites


def column_in(tables: Sequence[Table], heading: str) -> tuple[str, list[str | None]]:
    """Return the name and the levels of a column, from the first table that has it."""
    table = next((table for table in tables if table.find(heading)), tables[0])
    column = table.require(heading)
    return column, [id_key(level_of(text)) or None for text in table.columns[column]]


def plots_of_rows(ids: Sequence[str], levels: Levels, samples: Sequence[str | None] | None) -> Groups:
    """Group the rows that are of one plot, as their id, their place or a column of `samples` shows."""
    placed = [levels.get(factor, [None] * len(ids)) for factor in PLACES]
    is_known = [bool(samples or own or all(place)) for own, *place in zip(ids, *placed, strict=True)]
    unknown = [None if known else row for row, known in enumerate(is_known)]
    plots = grouped(range(len(ids)), ids, unknown, *levels.values())
    if samples and len(plots) == len(ids):
        # Each row has an id or a place of its own, so those are the samples'.
        return grouped(range(len(ids)), *(own for factor, own in levels.items() if factor not in PLACES))
    return plots


def grouped(rows: Iterable[int], *factors: Sequence[Hashable]) -> Groups:
    """Group the rows that agree in all these factors."""
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(levels[row] for levels in factors)].append(row)
    return list(groups.values())


def repeats_in_blocks(rows: Iterable[int], design: Design, sites: Levels) -> tuple[Groups, bool]:
    """Return the groups of rows in which a variety, unless it is a check, repeats within a replicate.

    Also return whether so many do that it must be by design.
    """
    levels = design.ranked_levels
    factors = [
        levels[f] for f in ("variety", "treatment", "rep" if "rep" in levels else "block") if f in levels
    ]
    factors += map(list, sites.values())
    tested = [r for r in rows if all(own[r] for own in factors) and levels["variety"][r] not in design.checks]
    cells = grouped(tested, *factors)
    repeats = [cell for cell in cells if len(cell) > 1]
    return repeats, len(repeats) > _SYSTEMATIC * len(cells)


def telling_columns(
    tables: Iterable[Table], repeats: Groups, design: Design, used: Collection[str]
) -> list[str]:
    """Return the columns that split nearly all these groups evenly, but not the design's or those `used`."""
    left_out = [factor for factor in design.named if not design.columns[factor]]
    dropped = [heading for factor in left_out for group in HEADINGS[factor] for heading in group]
    found: list[str] = []
    for table in tables:
        known = {*design.columns.values(), *used, *map(table.find, dropped), *found}
        for column, texts in table.columns.items():
            # Numbers that take many values are another trait.
            most = max(map(len, repeats)) if table.holds_numbers(column) else len(texts) / 4
            if column in known or len(set(texts)) > max(most, *map(len, repeats)):
                continue
            counts = (Counter(texts[row] for row in rows) for rows in repeats)
            even = sum(len(own) > 1 and len(set(own.values())) == 1 for own in counts)
            if even >= _NEARLY_ALL * len(repeats):
                found.append(column)
    return found


def shared_places(rows: Sequence[int], design: Design, sites: Levels) -> Groups:
    """Return the groups of plots that have the same row and column, if most plots are in one."""
    if not all(all(design.levels.get(factor, [None])) for factor in PLACES):
        return []
    outer = [design.levels[factor] for factor in ("treatment", "rep", "block") if factor in design.levels]
    places = grouped(rows, *(design.levels[factor] for factor in PLACES), *outer, *sites.values())
    shared = [place for place in places if len(place) > 1]
    return shared if len(shared) > _SYSTEMATIC * len(places) else []


def warn_of_unused_factors(tables: Iterable[Table], design: Design, sites: Levels) -> None:
    """Warn of a column that sorts whole replicates or main plots into groups that the design lacks."""
    levels = design.ranked_levels
    if not (outer := [factor for factor in ("rep", "block") if factor in levels][:1]):
        return
    rows = [row for row, variety in enumerate(levels["variety"]) if variety]
    known = [levels[factor] for factor in (*outer, "treatment") if factor in levels]
    cells = grouped(rows, *known, *sites.values())
    if min(map(len, cells), default=0) < _FEWEST_IN_A_CELL:
        return
    treatments = levels.get("treatment", [None] * len(levels["variety"]))
    headings = ["flags", *(heading for groups in HEADINGS.values() for group in groups for heading in group)]
    for table in tables:
        understood = {*design.columns.values(), *map(table.find, headings)}
        for column, texts in table.columns.items():
            if column in understood or any(len({texts[row] for row in cell}) > 1 for cell in cells):
                continue
            count = len(grouped(rows, texts))
            # One that names the replicates again, or describes the sites or the treatments, adds nothing.
            is_new = all(
                len(grouped(rows, texts, *own)) > len(grouped(rows, *own))
                for own in ([treatments], [*sites.values()])
            )
            is_replicate = count == len(grouped(rows, known[0])) == len(grouped(rows, known[0], texts))
            if is_new and not is_replicate and 2 * count <= len(cells) and not table.holds_dates(column):
                warn(
                    f"{column} sorts whole replicates or main plots into {count} groups, and is not used. "
                    f"If it is a site or a year, give `site_column='{column}'`. If it is the treatment, "
                    f"give `treatment_column='{column}'`.",
                    AmbiguousInputWarning,
                )
                return


def describe_repeat(rows: Sequence[int], design: Design) -> str:
    """Say which variety has these rows, and in which replicate."""
    levels = design.ranked_levels
    outer = [factor for factor in ("rep", "block") if factor in levels][:1]
    where = "".join(f" in {design.columns[factor]} {levels[factor][rows[0]]}" for factor in outer)
    return f"{levels['variety'][rows[0]]} has {len(rows)} rows{where}"


def cures_for(column: str, design: Design, sites: Collection[str]) -> str:
    """Say which option fits each thing that a column may be."""
    also = " as well" if sites else ""
    treatment = design.columns["treatment"]
    as_treatment = f"If it is a treatment, give `treatment_column='{column}'`"
    if design.ranks_treatments:
        as_treatment += f" and `variety_column='{treatment}'`"
    elif treatment:
        as_treatment = f"If it is a second treatment, join it with {treatment} in one column"
    cures = [
        f"If {column} is a site or a year, give `site_column='{column}'`{also}.",
        f"{as_treatment}.",
        f"If it tells the samples of one plot apart, give `sample_column='{column}'`.",
    ]
    if not {"rep", "block"} & design.levels.keys():
        cures.append(f"If it is a replicate, give `rep_column='{column}'`.")
    return " ".join(cures)


def warn_of_shared_ids(origin: object, ids: Sequence[str], levels: Mapping[str, Sequence[Hashable]]) -> None:
    """Warn of plots that share an id. An id may start again in each replicate, treatment and site."""
    outer = [own for factor, own in levels.items() if factor not in ("variety", *PLACES)]
    if shared := [
        ids[rows[0]] for rows in grouped(range(len(ids)), ids, *outer) if ids[rows[0]] and rows[1:]
    ]:
        warn(
            f"These ids of {origin} stand for several varieties or places, and count as several "
            f"plots: {listed(shared, 10)}. Check for a typing mistake.",
            AmbiguousInputWarning,
        )
