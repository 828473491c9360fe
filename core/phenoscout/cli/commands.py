"""A command is made from the signature and docstring of a public function."""

import inspect
from pkgutil import resolve_name
from typing import Annotated, Any

import typer

import phenoscout
from phenoscout.cli.help import Command
from phenoscout.cli.options import as_option, is_argument
from phenoscout.cli.reporting import run
from phenoscout.interface import COMMANDS, flag_of, parameter_help, renamed, summary_of

_SUMMARIES = {
    "demo": "simulation_summaries:describe_demo",
    "simulate": "simulation_summaries:describe_field",
    "inspect": "leaf_summaries:describe_raster",
    "leaves": "leaf_summaries:describe_leaves",
    "plan": "photo_summaries:describe_plan",
    "photos": "photo_summaries:describe_photos",
    "grid": "trial_summaries:describe_grid",
    "plots": "trial_summaries:describe_plots",
    "canopy": "trial_summaries:describe_plots",
    "season": "trial_summaries:describe_season",
    "rank": "trial_summaries:describe_ranking",
    "spray": "decision_summaries:describe_spray",
    "farm": "decision_summaries:describe_farm",
    "deliver": "decision_summaries:describe_delivery",
    "heading": "rice_summaries:describe_heading",
    "explain": "rice_summaries:describe_explanation",
    "sort": "rice_summaries:describe_sorting",
    "train flowers": "rice_summaries:describe_training",
    "evaluate flowers": "rice_summaries:describe_evaluation",
    "review": "label_summaries:describe_review",
    "train review": "label_summaries:describe_review_training",
    "draft": "label_summaries:describe_draft",
    "export": "label_summaries:describe_export",
    "train leaves": "label_summaries:describe_leaf_training",
    "train pixels": "label_summaries:describe_pixel_training",
    "evaluate leaves": "label_summaries:describe_leaf_evaluation",
    "evaluate pixels": "label_summaries:describe_pixel_evaluation",
}
"""This maps each command to the function in `phenoscout.cli` that puts its result in words."""
_JSON = inspect.Parameter(
    "as_json",
    inspect.Parameter.KEYWORD_ONLY,
    default=False,
    annotation=Annotated[bool, typer.Option("--json", help="Print progress and the result as JSON lines.")],
)


def build_command(name: str) -> Any:
    """Build the command of this name."""
    job = getattr(phenoscout, COMMANDS[name])
    parameters = dict(inspect.signature(job).parameters)
    takes_progress = parameters.pop("progress", None) is not None
    names = {
        keyword: keyword.upper() if is_argument(parameter) else flag_of(keyword)
        for keyword, parameter in parameters.items()
    }
    help_texts = {keyword: renamed(text, names) for keyword, text in parameter_help(job.__doc__).items()}

    def command(as_json: bool, **arguments: object) -> None:
        describe = resolve_name(f"phenoscout.cli.{_SUMMARIES[name]}")
        if takes_progress:
            run(
                lambda progress: job(**arguments, progress=progress),
                describe,
                as_json,
                names_stages=name == "demo",
            )
        else:
            run(lambda _: job(**arguments), describe, as_json)

    options = [
        as_option(name, parameter, help_texts.get(keyword, "")) for keyword, parameter in parameters.items()
    ]
    options.append(_JSON)
    command.__signature__ = inspect.Signature(options)  # type: ignore[attr-defined]
    command.__annotations__ = {option.name: option.annotation for option in options}
    program = typer.Typer(add_completion=False)
    program.command(name.split()[-1], cls=Command, help=summary_of(job.__doc__))(command)
    return typer.main.get_command(program)
