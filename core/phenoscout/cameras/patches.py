"""Reads folders of patches that are sorted into flowers and the rest."""

from pathlib import Path

from phenoscout.cameras.pictures import files_under
from phenoscout.errors import LabelError

_FLOWER = ("flower", "flowers", "flowering", "positive", "after")
_OTHER = ("other", "nonflower", "background", "negative", "before")


def read_patch_folders(folder: Path) -> list[tuple[Path, bool]]:
    """Return each patch under the subfolders `flower` and `other`, and whether it shows a flower."""
    patches = []
    for path in files_under(folder)[0]:
        name = "".join(filter(str.isalpha, path.relative_to(folder).parts[0].casefold()))
        if name not in _FLOWER + _OTHER:
            raise LabelError(
                f"{path} is not under {folder / 'flower'} or {folder / 'other'}. Sort the patches into those "
                "two, or give a COCO file or a folder of Pascal VOC files."
            )
        patches.append((path, name in _FLOWER))
    if len({flower for _, flower in patches}) < 2:
        raise LabelError(f"{folder} needs pictures in both of its subfolders 'flower' and 'other'.")
    return patches
