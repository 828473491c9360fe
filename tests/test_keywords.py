"""The core's messages name keywords, of which the command line makes flags."""

import ast
import inspect
import re

import pytest

import phenoscout
from phenoscout.interface import KEYWORD_MENTION, with_flags
from tools.environment import PROJECT

FUNCTIONS = [value for name in phenoscout.__all__ if inspect.isfunction(value := getattr(phenoscout, name))]
KEYWORDS = {keyword for function in FUNCTIONS for keyword in inspect.signature(function).parameters}


def texts_of_the_core():
    """Each piece of text outside the command line's own code, but no docstring."""
    for path in (PROJECT / "core/phenoscout").rglob("*.py"):
        if path.parent.name != "cli" and path.name != "interface.py":
            nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
            docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
            for node in nodes:
                if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in docstrings:
                    yield path.name, node.value


def test_no_message_names_a_flag_or_a_keyword_that_no_function_has():
    texts = list(texts_of_the_core())
    named = {(name, found["keyword"]) for name, text in texts for found in KEYWORD_MENTION.finditer(text)}
    assert len(named) > 200
    assert {(name, word) for name, word in named if word not in KEYWORDS} == set()
    assert [(name, text) for name, text in texts if re.search(r"`--|(?:ive|with|or|as) --[a-z]", text)] == []


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("Give `cell_m`, or `id_field`.", "Give --cell, or --id."),
        ("Give `overwrite=True` and `encoding='linear'`.", "Give --overwrite and --encoding linear."),
        ("Run `phenoscout leaves` first.", "Run `phenoscout leaves` first."),
    ],
)
def test_the_command_line_makes_flags_of_keywords(message, shown):
    assert with_flags(message) == shown
