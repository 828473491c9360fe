"""Numbers such as -9999 stand for no value, unless the trait's other values come near them."""

import re
from collections.abc import Sequence
from contextlib import suppress

from phenoscout.errors import listed

_CODE = re.compile(r"-9+(\.9+)?|9{3,}(\.9+)?|-3276[78]")


def codes_among(texts: Sequence[str]) -> set[str]:
    """Return those of a trait's cells that are codes."""
    numbers = {}
    for text in set(texts):
        with suppress(ValueError):
            numbers[text] = float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    suspects = {text: number for text, number in numbers.items() if _CODE.fullmatch(f"{number:.15g}")}
    others = [number for text, number in numbers.items() if text not in suspects and number == number]
    if not others:
        return set(suspects)
    reach = max(others) - min(others)
    least = min(others) - reach if min(others) < 0 else 0
    return {text for text, number in suspects.items() if not least <= number <= max(others) + reach}


def note_on(trait: str, codes: set[str], texts: Sequence[str], lines: Sequence[int]) -> str:
    """Say which codes a trait has, and on which lines."""
    coded = [line for text, line in zip(texts, lines, strict=True) if text in codes]
    named = listed(sorted(codes))
    return f"In {trait}, {named} is taken as a code for no value, on these lines: {listed(coded, 10)}."
