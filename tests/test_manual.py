"""The worked examples of the manual, with their figures."""

import re
import shlex
import shutil

import pytest

from tests.test_cli import run
from tools.environment import PROJECT

FIGURE = re.compile(r"(?<![\w.-])\d[\d,]*(?:\.\d+)?(?![\w-])")
"""A day, such as 2026-08-20, counts as words, and so must be the same."""
INTERVAL = re.compile(r"\((\d+\.\d) to (\d+\.\d)\)")


def is_like(shown, printed):
    """Processors round differently, so a figure may be off by a twentieth, or by one in its last digit.

    The ends of an interval of incidence rest on fewer leaves, and may be off by a point.
    """
    if FIGURE.sub("#", shown).split() != FIGURE.sub("#", printed).split():
        return False
    ends = [[float(end) for pair in INTERVAL.findall(line) for end in pair] for line in (shown, printed)]
    if ends[1] != pytest.approx(ends[0], abs=1):
        return False
    shown, printed = INTERVAL.sub("", shown), INTERVAL.sub("", printed)
    for ours, theirs in zip(FIGURE.findall(shown), FIGURE.findall(printed), strict=True):
        last_digit = 10 ** -len(ours.partition(".")[2])
        wanted = pytest.approx(float(ours.replace(",", "")), rel=0.05, abs=1.01 * last_digit)
        if float(theirs.replace(",", "")) != wanted:
            return False
    return True


@pytest.mark.parametrize(
    ("printed", "is_same"),
    [
        ("2026-08-20   123 of 578 (21.3 %)", True),
        ("2026-08-20 121 of 580 (23.0 %)", False),
        ("2026-08-21 121 of 580 (20.9 %)", False),
        ("2026-08-20 121 of 580", False),
    ],
)
def test_a_wrong_figure_would_be_noticed(printed, is_same):
    assert is_like("2026-08-20 121 of 580 (20.9 %)", printed) == is_same


def test_a_wrong_interval_would_be_noticed():
    printed = ["9.6 % (0.3 to 32.9)", "9.4 % (1.1 to 33.3)", "9.4 % (0.0 to 32.2)", "8.8 % (0.0 to 33.3)"]
    assert [is_like("9.4 % (0.0 to 33.3)", line) for line in printed] == [True, False, False, False]


def test_the_worked_examples_run_and_print_the_lines_that_they_show(demo, tmp_path, monkeypatch):
    monkeypatch.chdir(folder := shutil.copytree(demo[0], tmp_path / "demo"))
    page = (PROJECT / "docs/examples.md").read_text(encoding="utf-8")
    (folder / "book.csv").write_text(re.search(r"```csv\n(.*?)```", page, re.DOTALL)[1])
    steps = re.findall(r"```sh\nphenoscout (.*?)\n```\n\n```text\n(.*?)```", page, re.DOTALL)
    assert len(steps) == page.count("```sh") > 0
    wrong = {}
    for command, shown in steps:
        result = run(*shlex.split(command))
        assert (result.exit_code, result.stderr) == (0, "")
        for line in shown.splitlines():
            if not any(is_like(line, printed) for printed in result.stdout.splitlines()):
                wrong[line] = result.stdout
    assert not wrong, "\n".join(f"{line}\nis not in\n{printed}" for line, printed in wrong.items())
