"""Reads folders of patches that are sorted into flowers and the rest."""

from collections.abc import Iterable
from pathlib import Path

from phenoscout.cameras.pictures import files_under
from phenoscout.errors import LabelError

_FLOWER = ("flower", "flowers", "flowering", "positive", "after")
_OTHER = ("other", "nonflower", "background", "negative", "before")


def patches_under(folder: Path) -> list[tuple[Path, bool]]:
    """Return each patch under the subfolders `flower` and `other`, and whether it shows a flower."""
    patches = []
    for path in files_under(folder)[0]:
        name = "".join(filter(str.isalpha, path.relative_to(folder).parts[0].casefold()))
        if name not in _FLOWER + _OTHER:
            raise LabelError(
                f"{path} is not under {folder / 'flower'} or {folder / 'other'}. Sort the patches into those "
                "two, or give a COCO file or a folder of Pascal VOC or YOLO files."
            )
        patches.append((path, name in _FLOWER))
    return patches


def require_both_kinds(folder: Path, flowers: Iterable[bool]) -> None:
    """Refuse patches that are all of one kind."""
    if len(set(flowers)) < 2:
        raise LabelError(f"{folder} needs pictures in both of its subfolders 'flower' and 'other'.")
