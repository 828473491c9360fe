"""Reads and amends a folder of ISO 11783-10 task data, which may hold many tasks from several programs."""

from collections.abc import Iterable
from importlib.metadata import version
from itertools import count
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, TreeBuilder, indent  # nosec B405

from defusedxml.ElementTree import DefusedXMLParser, ParseError, parse

from phenoscout.errors import LayerError

_LARGEST_BYTES = 50_000_000


def read_task_roots(path: Path, given: Path) -> list[Element]:
    """Return the root of the main file, and those of the further files that it names.

    `given` is the user's path, for messages.
    """
    root = _parse_xml(path, given)
    beside = {other.name.upper(): other for other in path.parent.iterdir()}
    names = [f"{link.get('A', '')}.XML".upper() for link in root.iter("XFR")]
    if lost := [name for name in names if name.startswith("PFD") and name not in beside]:
        raise LayerError(f"{given} keeps its fields in {lost[0]}. Copy the whole TASKDATA folder.")
    return [root, *(_parse_xml(beside[name], given) for name in names if name in beside)]


def _parse_xml(path: Path, given: Path) -> Element:
    if path.stat().st_size > _LARGEST_BYTES:
        raise LayerError(f"{given} is over the limit of 50 MB. Export only the field's boundary.")
    try:
        return parse(path, DefusedXMLParser(target=TreeBuilder(insert_comments=True))).getroot()  # type: ignore[no-any-return]
    except (ParseError, ValueError) as error:
        raise LayerError(f"{given} is damaged task data: {error}. Export it again.") from error


class TaskData:
    """This is the task data in `path`, or new data of version 3.3 if there is no such file.

    Only the main file, whose `root` this is, can be changed.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        new = Element("ISO11783_TaskData", VersionMajor="3", VersionMinor="3")
        self._roots = read_task_roots(path, path) if path.is_file() else [new]
        self.root = self._roots[0]
        if self.root.tag != new.tag:
            raise LayerError(f"{path} is not task data. Move it away, or choose another folder.")
        self.version = 4 if self.root.get("VersionMajor") == "4" else 3
        self.root.attrib |= {
            "ManagementSoftwareManufacturer": "Phenoscout",
            "ManagementSoftwareVersion": version("phenoscout"),
            "DataTransferOrigin": "1",
        }

    def all_of(self, tag: str) -> list[Element]:
        """Return the elements of a kind, from every file."""
        return [element for root in self._roots for element in root.iter(tag)]

    def find(self, tag: str, identifier: str | None) -> Element | None:
        """Return the element that has this identifier, if any does."""
        return next((element for element in self.all_of(tag) if element.get("A") == identifier), None)

    def add(self, tag: str, **attributes: str) -> Element:
        """Add an element, with an identifier of its own."""
        taken = {element.get("A") for element in self.all_of(tag)}
        identifier = next(f"{tag}{number}" for number in count(1) if f"{tag}{number}" not in taken)
        return SubElement(self.root, tag, {"A": identifier, **attributes})

    def shared(self, tag: str, **attributes: str) -> str:
        """Return the identifier of the element with just these attributes, which is added if need be."""
        for element in self.all_of(tag):
            if "A" in element.attrib and element.attrib == {"A": element.attrib["A"], **attributes}:
                return element.attrib["A"]
        return self.add(tag, **attributes).attrib["A"]

    def remove_task(self, task: Element) -> None:
        """Take a task out of the main file, and its field too unless something else names that."""
        self.root.remove(task)
        field = self.find("PFD", task.get("E"))
        users = (element for root in self._roots for element in root.iter() if element is not field)
        if field in list(self.root) and not any(task.get("E") in own.attrib.values() for own in users):
            self.root.remove(field)

    def free_grid_name(self, reserved: Iterable[str]) -> str:
        """Return a name for a grid that no task and no file has, and that isn't `reserved`."""
        files = self.path.parent.glob("*") if self.path.is_file() else []
        taken = {grid.get("G") for grid in self.all_of("GRD")} | {file.stem.upper() for file in files}
        taken.update(reserved)
        return next(f"GRD{number:05}" for number in count(1) if f"GRD{number:05}" not in taken)

    def write(self, path: Path) -> None:
        """Write the main file."""
        indent(self.root)
        ElementTree(self.root).write(path, "UTF-8", xml_declaration=True)
