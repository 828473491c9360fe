import re
import shlex
import shutil

from tests.test_cli import run
from tools.environment import PROJECT


def without_figures(text):
    """Figures differ a little between processors."""
    return [" ".join(re.sub(r"-?\d[\d.,]*", "0", line).split()) for line in text.splitlines()]


def test_the_worked_examples_run_and_print_the_lines_that_they_show(demo, tmp_path, monkeypatch):
    monkeypatch.chdir(folder := shutil.copytree(demo[0], tmp_path / "demo"))
    page = (PROJECT / "docs/examples.md").read_text(encoding="utf-8")
    (folder / "book.csv").write_text(re.search(r"```csv\n(.*?)```", page, re.DOTALL)[1])
    steps = re.findall(r"```sh\nphenoscout (.*?)\n```\n\n```text\n(.*?)```", page, re.DOTALL)
    assert len(steps) == page.count("```sh") > 0
    for command, shown in steps:
        result = run(*shlex.split(command))
        assert (result.exit_code, result.stderr) == (0, "")
        assert set(without_figures(shown)) <= set(without_figures(result.stdout))
