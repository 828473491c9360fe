"""This is the `phenoscout` program. Each command passes its arguments to one function of the package."""

from typing import Annotated, Any

import typer
from typer.core import TyperGroup

import phenoscout
from phenoscout.cli.help import without_types
from phenoscout.interface import COMMANDS

_GROUPS = {
    "train": "Train a model on your labels.",
    "evaluate": "Score a model, or its results, against labels.",
}


class _LazyGroup(TyperGroup):
    """This group builds a command only on demand, since loading every job's libraries takes seconds."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self._prefix = f"{self.name} " if self.name in _GROUPS else ""
        names = [name.removeprefix(self._prefix) for name in COMMANDS if name.startswith(self._prefix)]
        unbuilt: dict[str, Any] = dict.fromkeys(name for name in names if " " not in name)
        self.commands = unbuilt | dict(self.commands)

    def get_params(self, ctx: Any) -> list[Any]:
        return without_types(super().get_params(ctx))

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name in self.commands and self.commands[cmd_name] is None:
            from phenoscout.cli.commands import build_command

            self.commands[cmd_name] = build_command(self._prefix + cmd_name)
        return self.commands.get(cmd_name)


app = typer.Typer(cls=_LazyGroup, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for group, purpose in _GROUPS.items():
    app.add_typer(typer.Typer(cls=_LazyGroup, no_args_is_help=True, help=purpose), name=group)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"phenoscout {phenoscout.__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Measure every leaf in a drone orthomosaic, map disease for trials and spraying, and date rice."""
