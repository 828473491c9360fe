"""These Processing algorithms run the core's commands, and its set-up."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from qgis import core
from qgis.core import QgsProcessingContext, QgsProcessingException, QgsProcessingFeedback

from . import child, core_link, dialogs, installation, installer, loading, remembered
from .commands import Command
from .options import REPLACE, Choice, LayerOutput, Option, Run
from .reloading import reloading

Parameters = dict[str, Any]

_MENTION = re.compile(r"`[^`]*`|(?<![\w/\\-])--[a-z]+(?:-[a-z]+)*")
"""This matches a command in backticks, which stays as it is, or a flag."""

listeners: list[Callable[[dict[str, bool]], None]] = []
"""These functions are called with what each run has `said`, once it has succeeded."""


class CommandAlgorithm(core.QgsProcessingAlgorithm):
    """This algorithm shows one command of the core as a dialog, and runs it."""

    def __init__(self, command: Command) -> None:
        super().__init__()
        self.command = command

    def createInstance(self) -> CommandAlgorithm:
        return type(self)(self.command)

    def name(self) -> str:
        return self.command.name.replace(" ", "_")

    def displayName(self) -> str:
        return self.command.title

    def group(self) -> str:
        return self.command.group

    def groupId(self) -> str:
        return self.command.group.lower().replace(" ", "")

    def shortHelpString(self) -> str:
        return self.command.help

    def icon(self) -> Any:
        return self.provider().icon() if self.provider() else super().icon()

    def initAlgorithm(self, config: Parameters | None = None) -> None:
        for option in self.command.options:
            definition = option.definition()
            definition.setHelp(self.labelled(option.help))
            self.addParameter(definition)
        for name, label in self.command.numbers.items():
            self.addOutput(core.QgsProcessingOutputNumber(name.upper(), label))
        self.addOutput(core.QgsProcessingOutputString("SUMMARY", "Summary"))

    def processAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        run = Run(self, parameters, context, feedback)
        with self._as_qgis_errors():
            result = self.work(run)
        if self.command is dialogs.DRAFT:
            loading.open_draft(run.outputs["OUTPUT"], context)
        if self.command.name == "sort" and context.project():
            loading.open_windows(run.outputs["OUTPUT"], context)
        for option in self.command.options:
            if isinstance(option, LayerOutput):
                loading.open_result(run.outputs[option.name], context)
            if option.is_remembered and option.name in parameters:
                remembered.remember(
                    option.name, parameters[option.name] if run.is_given(option.name) else None
                )
        if self.command.name == "incidence_map":
            loading.show_only_close_up(run.outputs["LEAVES"], context)
        if self.command.trains:
            remembered.remember(self.command.trains, run.outputs["OUTPUT"])
        if self.command in (dialogs.DEMO, dialogs.SIMULATE) and context.project():
            loading.open_simulated(run.outputs["OUTPUT"], context, measured=self.command is dialogs.DEMO)
        numbers = {name.upper(): result[name] for name in self.command.numbers}
        for listener in listeners:
            listener(run.said)
        # QGIS logs the outputs, and the limits have been said.
        summary = [line for line in result["text"].splitlines() if line not in result.get("limits", ())]
        return {**run.outputs, **numbers, "SUMMARY": "\n".join(summary)}

    def work(self, run: Run) -> Parameters:
        """Run the command, and return the core's result."""
        return call(self.command.runs or self.command.name, arguments_of(self.command.options, run), run)

    def labelled(self, message: str) -> str:
        """Replace each flag in a text of the core's with the label of its field in this dialog."""
        labels = {option.flag: f"'{option.label}'" for option in self.command.options}
        for option in self.command.options:
            # A layer's picker also stands for the flags of its layer name and its CRS.
            labels |= dict.fromkeys(option.flags[1:2], f"'{option.label}'")
            labels |= dict.fromkeys(option.flags[2:], f"the CRS in the properties of '{option.label}'")
        return _MENTION.sub(lambda mention: labels.get(mention[0], mention[0]), message)

    @contextmanager
    def _as_qgis_errors(self) -> Iterator[None]:
        """Raise the core's errors as QGIS's own, in the words of this dialog."""
        try:
            yield
        except child.Cancelled as error:
            raise QgsProcessingException("Cancelled. Earlier outputs are as they were.") from error
        except child.Failed as error:
            raise QgsProcessingException(self.labelled(str(error))) from error


def arguments_of(options: Sequence[Option], run: Run) -> list[str]:
    """Return the command-line arguments for these options."""
    return [argument for option in options for argument in option.arguments(run)]


def call(name: str, arguments: list[str], run: Run) -> Parameters:
    """Run one command of the core, reload the layers whose files it replaced, and return its result.

    An extra that the command needs is installed on the way, unless the environment is the user's own.
    """
    # QGIS has asked before it names an existing file, as for any algorithm. It doesn't ask for a folder.
    # Charts are replaced along with the result that they show.
    options = run.algorithm.command.options
    has_folder = any(own.is_folder_output for own in options if own.name in run.outputs.keys() - {"CHARTS"})
    if run.outputs and (not has_folder or run.get("Boolean", REPLACE)):
        arguments = ["--overwrite", *arguments]
    # A stick's folder may hold the map itself, which stays as it is.
    replaced = [path for key, path in run.outputs.items() if key not in ("TO", "ROUND")]
    is_check = "--dry-run" in arguments
    with reloading([] if is_check else replaced, run.context):
        try:
            result = core_link.run_command(name, arguments, run.feedback, run.reworded, run.warn)
        except core_link.MissingExtra as missing:
            if core_link.own_python():
                raise
            installer.add_extra(missing.extra, run.feedback)
            result = core_link.run_command(name, arguments, run.feedback, run.reworded, run.warn)
    if not is_check:
        run.report(run.reworded(result["text"]))
    return result


class SetUp(CommandAlgorithm):
    """This algorithm installs the core, and checks it."""

    COMMAND = Command(
        "setup",
        "Set up Phenoscout",
        "Set-up",
        "Installs the core in an environment of its own under the QGIS profile, and checks it. PyTorch is "
        "installed at once for a GPU, and otherwise when a command first needs it. "
        "It can be run again at any time. Empty fields take the values saved in the set-up dialog.",
        [
            Choice("--build", "PyTorch build", "CPU", choices=tuple(installation.TORCH_INDEXES)),
            *(
                Option(f"--{name}", label, advanced=True)
                for name, label in core_link.SETTINGS.items()
                if name != "python"
            ),
        ],
    )

    def work(self, run: Run) -> Parameters:
        index = run.get("String", "INDEX") or core_link.setting("index")
        torch_index = run.get("String", "TORCH_INDEX") or core_link.setting("torch_index")
        interpreter = run.get("String", "INTERPRETER") or core_link.setting("interpreter")
        build = list(installation.TORCH_INDEXES)[run.get("Enum", "BUILD")]
        installer.set_up(installation.Choices(build, index, torch_index, interpreter), run.feedback)
        return {"text": "Phenoscout is ready."}
