"""Counts and tables in a summary."""

from collections.abc import Mapping


def share(count: int, total: int) -> str:
    """A rate with its counts."""
    return f"{count:,} of {total:,}" + (f" ({100 * count / total:.1f} %)" if total else "")


def table(rows: Mapping[str, object]) -> str:
    """Names and values in two columns."""
    width = max(map(len, rows))
    return "\n".join(f"  {name:<{width}}  {value}" for name, value in rows.items())
