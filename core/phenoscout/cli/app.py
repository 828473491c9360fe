"""The program. Each command passes its arguments to one function of the package."""

from typing import Annotated

import typer
from typer import Option

import phenoscout
from phenoscout.cli.label_commands import (
    draft,
    evaluate_leaves,
    evaluate_pixels,
    export,
    train_leaves,
    train_pixels,
)
from phenoscout.cli.leaf_commands import inspect, leaves
from phenoscout.cli.plot_commands import canopy, grid, plots, season
from phenoscout.cli.rice_commands import evaluate_flowers, explain, heading, train_flowers
from phenoscout.cli.simulation_commands import demo, simulate
from phenoscout.cli.spray_command import spray

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (
    demo,
    inspect,
    leaves,
    grid,
    plots,
    canopy,
    season,
    spray,
    heading,
    explain,
    draft,
    export,
    simulate,
):
    app.command()(command)
app.add_typer(train := typer.Typer(no_args_is_help=True, help="Train a model on your labels."), name="train")
train.command("leaves")(train_leaves)
train.command("pixels")(train_pixels)
train.command("flowers")(train_flowers)
evaluate = typer.Typer(no_args_is_help=True, help="Score a model, or its results, against your labels.")
app.add_typer(evaluate, name="evaluate")
evaluate.command("leaves")(evaluate_leaves)
evaluate.command("pixels")(evaluate_pixels)
evaluate.command("flowers")(evaluate_flowers)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"phenoscout {phenoscout.__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[bool, Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Measure every leaf in a drone orthomosaic, map disease for trials and spraying, and date rice."""
