"""A memory stick holds one current map of each field, and a new map never costs it another field's."""

import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from xml.etree.ElementTree import Element  # nosec B405

import shapely

from phenoscout.errors import OutputError, SprayMapWarning, warn
from phenoscout.vector.isoxml import Task, add_task, is_ours, short_name, task_files
from phenoscout.vector.partfields import field_shape
from phenoscout.vector.task_data import TaskData

_PLANNED = "1"
_STARTED = ("2", "3")
"""A task that is running or paused holds a log of what was sprayed, so it is never replaced."""


@dataclass(frozen=True)
class Delivered:
    """This is a map on a stick, or one that is to go there. `field` is in WGS 84, or None if unknown.

    `names` are those that its field goes by, with the one that a terminal shows first.
    """

    names: Sequence[str]
    field: shapely.Geometry | None
    day: str
    is_calibrated: bool

    @property
    def version(self) -> tuple[str, bool]:
        """Return what orders a field's maps: the day, and then whether there are counts."""
        return self.day, self.is_calibrated

    def shares_ground(self, other: "Delivered") -> bool:
        """Return whether half of the smaller field lies in the other, as far as is known."""
        if self.field is None or other.field is None:
            return True
        ours, theirs = shapely.make_valid([self.field, other.field])
        return bool((ours & theirs).area > min(ours.area, theirs.area) / 2)

    def replaces(self, other: "Delivered", place: Path, *, overwrite: bool) -> bool:
        """Return whether this map takes the place of another, and refuse what would lose or confuse one."""
        ours, theirs = ([name.casefold() for name in own.names] for own in (self, other))
        if not self.shares_ground(other):
            if ours[0] == theirs[0]:
                raise OutputError(
                    f"{place} has a map of another field that is called {other.names[0]} too. "
                    "Give this one a name of its own with `field_name`."
                )
            return False
        if ours[0] not in theirs and theirs[0] not in ours:
            if other.field is not None and other.version < self.version:
                warn(
                    f"{place} has an older map of the same ground, as {other.names[0]}. "
                    "To replace it, deliver under that name.",
                    SprayMapWarning,
                )
            return False
        if not overwrite and self.version <= other.version:
            raise OutputError(
                f"A map of {other.names[0]} exists in {place}, and this one is no newer. "
                "Replace it with `overwrite=True`."
            )
        return True


class TaskFolder:
    """This is a stick's task data, whose main file is `path`, and which is to get more tasks."""

    def __init__(self, folder: Path) -> None:
        self._data = TaskData(task_files(folder)[0])
        self.path = self._data.path
        self._reserved: list[str] = []
        self._stale: list[Path] = []

    def reserve_grid(self) -> Path:
        """Return a free path for one more task's grid."""
        self._reserved.append(self._data.free_grid_name(self._reserved))
        return self.path.with_name(f"{self._reserved[-1]}.bin")

    def write(
        self,
        drafts: dict[Path, Path],
        grid: Path,
        task: Task,
        new: Delivered,
        grid_type: int,
        *,
        overwrite: bool,
    ) -> list[str]:
        """Write the drafts, with `task` in place of that field's planned ones, and return their names.

        The `grid` takes the name of one that it replaces, and `drafts` is changed to match.
        """
        shown = replace(new, names=[short_name(name) for name in new.names])
        replaced = self._make_room(shown, overwrite=overwrite)
        if self._stale:
            drafts[self._stale[-1]] = drafts.pop(grid)
            grid = self._stale.pop()
        drafts[grid].write_bytes(add_task(self._data, task, grid.stem.upper(), grid_type))
        self._data.write(drafts[self.path])
        return replaced

    def _make_room(self, new: Delivered, *, overwrite: bool) -> list[str]:
        replaced = []
        path = self._data.path
        for task, old in list(self._our_tasks()):
            is_planned = task.get("G") == _PLANNED and task in list(self._data.root)
            if not new.replaces(old, path, overwrite=overwrite or not is_planned):
                continue
            if not is_planned:
                warn(
                    f"{path} keeps the task '{task.get('B')}', which a terminal has in hand.", SprayMapWarning
                )
                continue
            self._data.remove_task(task)
            replaced.append(task.get("B", ""))
            grids = {grid.get("G", "").upper() for grid in task.iter("GRD")}
            self._stale += [file for file in path.parent.iterdir() if file.stem.upper() in grids]
        return replaced

    def _our_tasks(self) -> Iterator[tuple[Element, Delivered]]:
        for task in self._data.all_of("TSK"):
            field = self._data.find("PFD", task.get("E"))
            if field is not None and is_ours(task) and task.get("G") in (_PLANNED, *_STARTED):
                name = task.get("B", "")
                day = re.search(r"\d{4}-\d\d-\d\d", name)
                with warnings.catch_warnings(action="ignore"):
                    shape = shapely.union_all(shapely.get_parts(field_shape(field, self._data.path)))
                is_calibrated = not name.startswith("UNCALIBRATED")
                yield task, Delivered([field.get("C", "")], shape, day[0] if day else "", is_calibrated)

    def tidy(self) -> None:
        """Delete the further grids of the tasks that were replaced."""
        for path in self._stale:
            path.unlink(missing_ok=True)
