"""A sheet is made up in English, and each sentence is then looked up in the language's phrases.

That also serves for the sentences that a map has stored. One that has no phrase stays in English.
"""

import re
import tomllib
from pathlib import Path

from phenoscout.errors import require_choice

_GAP = re.compile(r"(?<=\.) (?=[A-Z\d])")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)+")
_SLOTS = {r"\{\}": "(.+?)", r"\{\#\}": r"([\d.,]+)"}
"""A phrase has {} for any words, and {#} for a number. Its translation has {0}, {1} and so on."""


class Language:
    """A language is called with English text, and returns its own. Users' names must not be passed to it."""

    def __init__(self, code: str) -> None:
        require_choice("`language`", code, ("en", "de"))
        self._phrases = []
        if code != "en":
            phrases = tomllib.loads(Path(__file__).with_name(f"{code}.toml").read_text(encoding="utf-8"))
            for english, own in phrases.items():
                pattern = re.escape(english)
                for slot, group in _SLOTS.items():
                    pattern = pattern.replace(slot, group)
                self._phrases.append((re.compile(pattern), own))

    def __call__(self, text: str) -> str:
        return " ".join(map(self._translated, _GAP.split(text))) if self._phrases else text

    def _translated(self, text: str) -> str:
        for pattern, own in self._phrases:
            if found := pattern.fullmatch(text):
                return str(own.format(*map(self._translated, found.groups())))
        return _NUMBER.sub(lambda number: number[0].translate(str.maketrans(".,", ",.")), text)
