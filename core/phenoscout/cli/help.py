"""This module keeps Python's types out of `--help`."""

from typing import Any

from typer.core import TyperArgument, TyperCommand


def without_types(parameters: list[Any]) -> list[Any]:
    """Hide the type of each argument and switch in `--help`, and return the same parameters.

    Typer would show <bool> beside a switch and <list[Path]> beside an argument, and has no setting for that.
    """
    for parameter in parameters:
        if isinstance(parameter, TyperArgument) or parameter.is_flag:
            parameter.display_type_rich = lambda ctx: None
    return parameters


class Command(TyperCommand):
    """This command names no Python types in its help."""

    def get_params(self, ctx: Any) -> list[Any]:
        return without_types(super().get_params(ctx))
