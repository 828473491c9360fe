"""Counts and tables in a summary."""

from collections.abc import Mapping, Sequence


def share(count: int, total: int) -> str:
    """A rate with its counts."""
    return f"{count:,} of {total:,}" + (f" ({100 * count / total:.1f} %)" if total else "")


def counted(count: int, noun: str, plural: str = "") -> str:
    """A count with its noun, such as 1 leaf or 2 leaves."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def area(square_metres: float) -> str:
    """An area in the unit that shows it: square centimetres up to a tenth of a square metre."""
    return f"{1e4 * square_metres:,.1f} cm²" if 0 < square_metres < 0.1 else f"{square_metres:,.2f} m²"


def table(rows: Mapping[str, object]) -> str:
    """Names and values in two columns."""
    width = max(map(len, rows))
    return "\n".join(f"  {name:<{width}}  {value}" for name, value in rows.items())


def columns(rows: Sequence[Sequence[object]]) -> str:
    """Names on the left, and figures aligned to the right."""
    first, *widths = (max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True))
    return "\n".join(
        f"  {name:<{first}}"
        + "".join(f"  {cell:>{width}}" for cell, width in zip(cells, widths, strict=True))
        for name, *cells in rows
    )
