"""These functions format the counts, areas and tables of a summary."""

from collections.abc import Mapping, Sequence


def share(count: int, total: int) -> str:
    """Format a count out of a total, as in "1 of 4 (25.0 %)"."""
    percentage = f" ({100 * count / total:.1f} %)" if total else ""
    return f"{count:,} of {total:,}{percentage}"


def counted(count: int, noun: str, plural: str = "") -> str:
    """Format a count with its noun, as in "1 leaf" or "2 leaves". The plural adds an s by default."""
    plural = plural or f"{noun}s"
    return f"{count:,} {noun if count == 1 else plural}"


def area(square_metres: float) -> str:
    """Format an area in square metres, or in square centimetres if it is under a tenth of a square metre."""
    return f"{1e4 * square_metres:,.1f} cm²" if 0 < square_metres < 0.1 else f"{square_metres:,.2f} m²"


def table(rows: Mapping[str, object]) -> str:
    """Lay out names and values in two columns."""
    width = max(map(len, rows))
    return "\n".join(f"  {name:<{width}}  {value}" for name, value in rows.items())


def columns(rows: Sequence[Sequence[object]]) -> str:
    """Lay out rows in columns, with the names aligned to the left and the figures to the right."""
    name_width, *widths = (max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True))
    lines = []
    for name, *cells in rows:
        figures = "".join(f"  {cell:>{width}}" for cell, width in zip(cells, widths, strict=True))
        lines.append(f"  {name:<{name_width}}{figures}")
    return "\n".join(lines)
