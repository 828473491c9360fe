"""Each kind of option says how it appears in a dialog, and what it becomes on the command line."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from qgis import core
from qgis.core import QgsProcessingException, QgsProcessingParameterDefinition

from . import remembered

REPLACE = "OVERWRITE"
"""This names the parameter that lets a command replace files in a folder."""


@dataclass
class Run:
    """A run holds the state of one execution of an algorithm.

    `names` maps each temporary copy to the name of its layer, and `outputs` each output to its path.
    `said` has the warnings and the lines of the summaries so far, with whether each is a warning.
    """

    algorithm: core.QgsProcessingAlgorithm
    parameters: dict[str, Any]
    context: core.QgsProcessingContext
    feedback: core.QgsProcessingFeedback
    names: dict[str, str] = field(default_factory=dict)
    outputs: dict[str, str] = field(default_factory=dict)
    said: dict[str, bool] = field(default_factory=dict)

    def get(self, kind: str, name: str) -> Any:
        """Return a parameter's value through QGIS's `parameterAs<kind>`."""
        return getattr(self.algorithm, f"parameterAs{kind}")(self.parameters, name, self.context)

    def warn(self, message: str) -> None:
        """Log a warning, unless an earlier command of this run has given it."""
        if message not in self.said:
            self.said[message] = True
            self.feedback.pushWarning(message)

    def report(self, text: str) -> None:
        """Log a command's summary, without the sentences that an earlier one has had."""
        earlier = "\n".join(self.said).splitlines()
        lines = [line for line in text.splitlines() if line.startswith(" ") or line not in earlier]
        self.said["\n".join(lines)] = False
        self.feedback.pushInfo("\n".join(lines))

    def reworded(self, message: str) -> str:
        """Return a message of the core's with labels for its flags, and layer names for temporary copies."""
        for path, layer in self.names.items():
            message = message.replace(path, layer)
        return str(self.algorithm.labelled(message))

    def is_given(self, name: str) -> bool:
        """Tell whether a parameter has a value other than an empty one."""
        value = self.parameters.get(name)
        empty = isinstance(value, (str, list)) and not value
        return not (value is None or empty or (hasattr(value, "isNull") and value.isNull()))


@dataclass
class Option:
    """An option stands for a flag of a command, or with no flag for its positional argument.

    This base class takes a line of text. One that `is_remembered` opens with its value from the last run. One
    that is `hidden` is only for scripts.
    """

    flag: str
    label: str
    default: Any = None
    required: bool = False
    advanced: bool = False
    name: str = ""
    help: str = ""
    hidden: bool = False
    is_remembered: bool = False

    def __post_init__(self) -> None:
        self.name = self.name or self.flag.lstrip("-").replace("-", "_").upper() or "INPUT"

    @property
    def flags(self) -> list[str]:
        """Return the flags that this option stands for."""
        return [self.flag]

    @property
    def is_folder_output(self) -> bool:
        """Tell whether the option names a folder to write into."""
        return False

    def definition(self) -> QgsProcessingParameterDefinition:
        """Return the Processing parameter, marked as optional or advanced if it is, ready to add."""
        definition = self.parameter()
        flags = definition.flags()
        flag = QgsProcessingParameterDefinition.Flag
        if not self.required and self.default is None:
            flags |= flag.FlagOptional
        last = remembered.recall(self.name) if self.is_remembered else None
        if last is not None:
            definition.setGuiDefaultValueOverride(last)
        # A value that the user didn't give this time must be in sight.
        if self.advanced and last is None:
            flags |= flag.FlagAdvanced
        if self.hidden:
            flags |= flag.FlagHidden
        definition.setFlags(flags)
        return definition

    def parameter(self) -> QgsProcessingParameterDefinition:
        """Create the bare Processing parameter, whose class decides the widget."""
        return core.QgsProcessingParameterString(self.name, self.label, self.default)

    def values(self, run: Run) -> list[str]:
        """Return what the user gave, as text."""
        return [run.get("String", self.name)]

    def arguments(self, run: Run) -> list[str]:
        """Return this option's command-line arguments, or none if it is empty.

        A flag is joined to its value by an equals sign, so that no value is taken for a flag.
        """
        values = self.values(run) if run.is_given(self.name) else []
        return [f"{self.flag}={value}" if self.flag else value for value in values]


@dataclass
class Number(Option):
    """This option takes a number. It sets no limits, since the core checks the range."""

    whole: bool = False

    def parameter(self) -> QgsProcessingParameterDefinition:
        kinds = core.QgsProcessingParameterNumber.Type
        parameter = core.QgsProcessingParameterNumber(
            self.name, self.label, kinds.Integer if self.whole else kinds.Double, self.default
        )
        parameter.setMetadata({"widget_wrapper": {"decimals": 0 if self.whole else 3}})
        return parameter

    def values(self, run: Run) -> list[str]:
        return [str(run.get("Int" if self.whole else "Double", self.name))]


class Lines(Option):
    """This option takes several texts, one on each line, for a flag that may be repeated."""

    def parameter(self) -> QgsProcessingParameterDefinition:
        return core.QgsProcessingParameterString(self.name, self.label, None, True)

    def values(self, run: Run) -> list[str]:
        return [line for line in run.get("String", self.name).splitlines() if line.strip()]


class Place(Option):
    """This option picks a point on the map, and gives its latitude and longitude in place of a layer."""

    @property
    def flags(self) -> list[str]:
        return [self.flag, f"{self.flag}-layer", f"{self.flag}-crs"]

    def parameter(self) -> QgsProcessingParameterDefinition:
        return core.QgsProcessingParameterPoint(self.name, self.label)

    def values(self, run: Run) -> list[str]:
        degrees = core.QgsCoordinateReferenceSystem("EPSG:4326")
        point = run.algorithm.parameterAsPoint(run.parameters, self.name, run.context, degrees)
        return [f"{point.y():.8f},{point.x():.8f}"]


class Switch(Option):
    """This option is a check box, for a flag with no value."""

    def parameter(self) -> QgsProcessingParameterDefinition:
        return core.QgsProcessingParameterBoolean(self.name, self.label, self.default)

    def arguments(self, run: Run) -> list[str]:
        return [self.flag] if run.get("Boolean", self.name) else []


class Negation(Switch):
    """This check box turns off a flag that is on by default."""

    def arguments(self, run: Run) -> list[str]:
        return [f"--no-{flag[2:]}" for flag in super().arguments(run)]


class Replace(Switch):
    """This check box lets a command replace files in a folder. The algorithm passes on its flag."""

    def arguments(self, run: Run) -> list[str]:
        return []


@dataclass
class Choice(Option):
    """This option picks one of a few words."""

    choices: tuple[str, ...] = ()

    def parameter(self) -> QgsProcessingParameterDefinition:
        default = None if self.default is None else self.choices.index(self.default)
        return core.QgsProcessingParameterEnum(self.name, self.label, list(self.choices), False, default)

    def values(self, run: Run) -> list[str]:
        return [self.choices[run.get("Enum", self.name)]]


class Day(Option):
    """This option picks a date from a calendar."""

    def parameter(self) -> QgsProcessingParameterDefinition:
        return core.QgsProcessingParameterDateTime(
            self.name, self.label, core.QgsProcessingParameterDateTime.Type.Date
        )

    def values(self, run: Run) -> list[str]:
        value = run.parameters[self.name]
        # Text goes to the core as it is: Qt would turn a mistyped day into none.
        if isinstance(value, str):
            return [value.partition("T")[0]]
        return [run.get("DateTime", self.name).date().toString("yyyy-MM-dd")]


class Crs(Option):
    """This option picks a coordinate reference system."""

    def parameter(self) -> QgsProcessingParameterDefinition:
        return core.QgsProcessingParameterCrs(self.name, self.label)

    def values(self, run: Run) -> list[str]:
        crs = run.get("Crs", self.name)
        return [crs_text(crs)] if crs.isValid() else []


@dataclass
class File(Option):
    """This option picks an existing file."""

    filter: str = "Tables (*.csv *.xlsx *.tsv *.txt);;All files (*)"

    def parameter(self) -> QgsProcessingParameterDefinition:
        return core.QgsProcessingParameterFile(self.name, self.label, fileFilter=self.filter)

    def values(self, run: Run) -> list[str]:
        return [run.get("File", self.name)]


class Folder(File):
    """This option picks an existing folder."""

    def parameter(self) -> QgsProcessingParameterDefinition:
        picker = core.QgsProcessingParameterFile
        return picker(self.name, self.label, picker.Behavior.Folder)


@dataclass
class Output(Option):
    """This option names a file to write, or with no `filter` a folder.

    Only a required output is made by default. With a `lasting_name`, the dialog offers a file of that name in
    place of a temporary one.
    """

    filter: str = ""
    lasting_name: str = ""

    @property
    def is_folder_output(self) -> bool:
        return type(self) is Output and not self.filter

    def definition(self) -> QgsProcessingParameterDefinition:
        definition = super().definition()
        if self.lasting_name:
            definition.setGuiDefaultValueOverride(remembered.lasting_path(self.lasting_name))
        return definition

    def parameter(self) -> QgsProcessingParameterDefinition:
        if not self.filter:
            return core.QgsProcessingParameterFolderDestination(
                self.name, self.label, None, not self.required, self.required
            )
        return core.QgsProcessingParameterFileDestination(
            self.name, self.label, self.filter, None, not self.required, self.required
        )

    def path(self, run: Run) -> str:
        """Return the path that the output is written to."""
        return str(run.get("FileOutput", self.name))

    def values(self, run: Run) -> list[str]:
        path = self.path(run)
        run.outputs[self.name] = path
        return [path]


class Drawings(Output):
    """This option names a picture's drawing. Those of a folder go into a folder of that name."""

    def path(self, run: Run) -> str:
        path = super().path(run)
        return str(Path(path).with_suffix("")) if run.is_given("FOLDER") else path


class RasterOutput(Output):
    """This option names a GeoTIFF to write, which opens in the project."""

    def parameter(self) -> QgsProcessingParameterDefinition:
        return core.QgsProcessingParameterRasterDestination(self.name, self.label, None, True, False)

    def path(self, run: Run) -> str:
        return str(run.get("OutputLayer", self.name))


@dataclass
class LayerOutput(Output):
    """This option names a whole GeoPackage to write, whose first layer opens in the project."""

    polygons: bool = True

    def parameter(self) -> QgsProcessingParameterDefinition:
        kinds = core.QgsProcessing.SourceType
        kind = kinds.TypeVectorPolygon if self.polygons else kinds.TypeVectorAnyGeometry
        return core.QgsProcessingParameterVectorDestination(self.name, self.label, kind)

    def path(self, run: Run) -> str:
        path = str(run.get("OutputLayer", self.name))
        if Path(path).suffix.lower() != ".gpkg":
            raise QgsProcessingException(
                f"{self.label} must be a GeoPackage file of its own. Use 'Save to File'."
            )
        return path


def crs_text(crs: core.QgsCoordinateReferenceSystem) -> str:
    """Return a CRS as the core's options take it: as its EPSG code, or else as WKT."""
    return str(crs.authid() if crs.authid().startswith("EPSG:") else crs.toWkt(crs.WktVariant.WKT_PREFERRED))
