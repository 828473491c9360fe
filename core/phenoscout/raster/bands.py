"""Decides which band of a mosaic is which.

The user's list wins, then the bands' descriptions, then their colour tags. Three bands with none of these
are red, green and blue; the order of more is never guessed.
"""

import re
from collections.abc import Sequence

from phenoscout.errors import AmbiguousInputWarning, BandError, warn
from phenoscout.raster.file import RasterFile

VISIBLE = ("red", "green", "blue")
LIGHT = (*VISIBLE, "rededge", "nir")
"""These are the roles of the bands that hold reflected light."""
ROLES = (*LIGHT, "thermal", "alpha", "skip")
PRESETS = {
    "metashape": ("blue", "green", "red", "rededge", "nir"),
    "micasense": ("blue", "green", "red", "nir", "rededge"),
    "odm": ("red", "green", "blue", "nir", "rededge"),
    "sequoia": ("green", "red", "rededge", "nir"),
    "rgb": VISIBLE,
}
"""Each preset stands for the band order of one program or camera."""
_MAX_BANDS = {"metashape": 6, "micasense": 6, "odm": 1000, "sequoia": 4, "rgb": 3}
"""Each preset fits files of up to this many bands.

An Altum adds a thermal band, and OpenDroneMap puts all further ones last.
"""
_WORDS = {"rededge": "rededge", "nir": "nir", "lwir": "thermal", "thermal": "thermal", "alpha": "alpha"}
_WORDS |= {role: role for role in VISIBLE}
_LETTERS = {"r": "red", "g": "green", "b": "blue", "re": "rededge"}


def composite_bands(text: str) -> tuple[str, ...]:
    """Parse `composite` into the three bands that a model is to see as red, green and blue."""
    bands = tuple(name.strip().lower() for name in text.split(","))
    if len(bands) != 3 or len(set(bands) & set(LIGHT)) != 3:
        raise BandError(f"`composite` takes three of {', '.join(LIGHT)}, with commas between.")
    return bands


def band_roles(files: Sequence[RasterFile], given: str | Sequence[str] | None) -> list[list[str]]:
    """Return the role of each band of each file.

    If there are several files, each must hold one band, and may have an alpha.
    """
    stated = _parse(given)
    preset = given if isinstance(given, str) and given in PRESETS else None
    if len(files) == 1:
        roles = [_roles_in_file(files[0], stated, preset=bool(preset))]
    else:
        if stated and len(stated) != len(files):
            raise BandError(f"`bands` names {len(stated)} bands, but there are {len(files)} files.")
        roles = [_role_of_file(file, stated[i] if stated else None) for i, file in enumerate(files)]
    if stated:
        _check_against_files(files, roles, preset)
    named = [role for file in roles for role in file if role not in ("alpha", "skip")]
    for role in named:
        if named.count(role) > 1:
            raise BandError(
                f"Two bands are called {role}. Name each once with `bands`, and the others 'skip'."
            )
    return roles


def _check_against_files(
    files: Sequence[RasterFile], roles: Sequence[Sequence[str]], preset: str | None
) -> None:
    """Compare the stated roles with the files' own band names.

    A list that contradicts the names wins, with a warning. A preset that doesn't fit is refused.
    """
    if len(files) == 1:
        names = [_role_named(text) for text in files[0].dataset.descriptions]
        stated = list(roles[0])
    else:
        names = [_role_named(file.dataset.descriptions[0]) or _role_named(file.path.stem) for file in files]
        stated = [own[0] for own in roles]
    pairs = [(name, role) for name, role in zip(names, stated, strict=True) if role not in ("skip", "alpha")]
    if any(name not in (None, role) for name, role in pairs):
        option = f"`bands='{preset}'`" if preset else "`bands`"
        conflict = (
            f"The bands of {files[0].path} are named {', '.join(name or 'nothing' for name in names)}, but "
            f"{option} says {', '.join(stated)}."
        )
        if preset:
            raise BandError(f"{conflict} Leave out `bands`, or list the bands if the names are wrong.")
        warn(f"{conflict} Your list is used.", AmbiguousInputWarning)
    count = sum(role != "alpha" for role in stated)
    if preset and count > _MAX_BANDS[preset] and not all(name for name, _ in pairs):
        raise BandError(
            f"{files[0].path} has {count} bands, and `bands='{preset}'` is for {len(PRESETS[preset])}. "
            "List them in order, using 'skip' for those you don't need."
        )


def _parse(given: str | Sequence[str] | None) -> list[str]:
    """Turn `bands`, a preset or a list of names, into roles."""
    if given is None:
        return []
    if isinstance(given, str):
        given = PRESETS.get(given) or given.split(",")
    roles = ["skip" if name.strip().lower() == "skip" else _role_named(name) for name in given]
    for name, role in zip(given, roles, strict=True):
        if role is None:
            raise BandError(
                f"`bands` has the unknown name '{name}'. Use {', '.join(ROLES)}; "
                f"or one preset: {', '.join(PRESETS)}."
            )
    return [role for role in roles if role]


def _role_named(text: str | None) -> str | None:
    """Return the role in a description such as 'Red edge' or 'NIR-842', or a file name such as 'x_green'."""
    plain = (text or "").lower()
    plain = re.sub(r"red[\W_]*edge", "rededge", plain)
    plain = re.sub(r"near[\W_]*infra[\W_]*red", "nir", plain)
    found = [_WORDS[word] for word in re.findall("[a-z]+", plain) if word in _WORDS]
    return found[-1] if found else _LETTERS.get(plain.strip())


def _roles_in_file(file: RasterFile, stated: list[str], preset: bool) -> list[str]:
    """Return the role of each band of a mosaic that is one file."""
    count = file.dataset.count
    described = [_role_named(text) for text in file.dataset.descriptions]
    ends_in_alpha = count > 3 and (
        described[-1] == "alpha" or (not described[-1] and file.looks_like_alpha(count))
    )
    alpha = ["alpha"] if ends_in_alpha else []
    and_alpha = " and an alpha" if ends_in_alpha else ""
    spectral = count - len(alpha)
    if len(stated) == count and not (preset and ends_in_alpha):
        if ends_in_alpha and stated[-1] == "skip":
            return stated[:-1] + alpha
        return stated
    if len(stated) == spectral or (preset and len(stated) < spectral):
        return stated + ["skip"] * (spectral - len(stated)) + alpha
    if stated:
        raise BandError(
            f"`bands` names {len(stated)} bands, but {file.path} has {spectral}"
            f"{and_alpha}. Name each one, using 'skip' for those you don't need."
        )
    if sum(role not in (None, "alpha") for role in described) >= 3:
        return [role or "skip" for role in described[:spectral]] + alpha
    if spectral < 3:
        noun = "bands" if spectral > 1 else "band"
        raise BandError(
            f"{file.path} has {spectral} {noun}, so it is no colour mosaic. "
            "If each band is a file of its own, give all the files."
        )
    if spectral == 3:
        tags = [tag.name for tag in file.dataset.colorinterp[:3]]
        roles = tags if sorted(tags) == sorted(VISIBLE) else list(VISIBLE)
        if all(name in (None, role) for name, role in zip(described, roles, strict=False)):
            return roles + alpha
    presets = "; ".join(
        f"{name} ({','.join(order)})" for name, order in PRESETS.items() if 3 < len(order) <= spectral
    )
    or_preset = f", or give it a preset: {presets}" if presets else ""
    raise BandError(
        f"{file.path} has {spectral} bands{and_alpha}, and doesn't name them. Their "
        "order depends on the software. "
        f"List them in order with `bands`{or_preset}."
    )


def _role_of_file(file: RasterFile, stated: str | None) -> list[str]:
    """Return the role of a file's one band, followed by "alpha" if it has a second."""
    count = file.dataset.count
    if count > 2:
        raise BandError(
            f"{file.path} has {count} bands. Give one mosaic, or one file for each band. "
            "To join mosaics of neighbouring ground, build a VRT."
        )
    role = stated or _role_named(file.dataset.descriptions[0]) or _role_named(file.path.stem)
    if role is None:
        raise BandError(
            f"The name of {file.path} doesn't say which band it is. List the files' bands with `bands`."
        )
    return [role, "alpha"][:count]
