"""Write the QGIS plugin, with the installable core inside it, to dist/."""

import argparse
import json
import sys
import zipfile
from importlib.util import find_spec
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from plugin.systems import LIGHT
from tools import environment

PROJECT = environment.PROJECT
TOP = "phenoscout_qgis"
"""This names the zip, and the one folder inside it."""
UPLOAD_KEYS = ("email", "repository", "tracker", "homepage")
"""These keys of metadata.txt are needed only for an upload to the QGIS plugin repository."""
_LARGEST_BYTES = 25_000_000


def build(folder: Path, upload_keys: dict[str, str]) -> Path:
    """Write the plugin's zip into `folder`, and return its path. `upload_keys` are added to its metadata."""
    from phenoscout.cli.description import describe_commands
    from tools.requirements import requirements

    metadata = (PROJECT / "metadata.txt").read_text(encoding="utf-8")
    metadata += "".join(f"{key}={value}\n" for key, value in upload_keys.items())
    files = {name: PROJECT / name for name in ("CHANGELOG.md", "LICENSE", "README.md", "pyproject.toml")}
    for source, base in (
        (PROJECT / "plugin", PROJECT / "plugin"),
        (PROJECT / "core", PROJECT),
        (PROJECT / "docs", PROJECT),
        (PROJECT / "locks", PROJECT),
    ):
        for path in sorted(source.rglob("*")):
            name = path.relative_to(base)
            if path.is_file() and not any(part.startswith((".", "__pycache__")) for part in name.parts):
                files[name.as_posix()] = path
    folder.mkdir(parents=True, exist_ok=True)
    target = folder / f"{TOP}.zip"
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        archive.writestr(f"{TOP}/metadata.txt", metadata)
        archive.writestr(f"{TOP}/commands.json", json.dumps(describe_commands()))
        archive.writestr(f"{TOP}/requirements.json", json.dumps(requirements()))
        for inner, path in files.items():
            archive.write(path, f"{TOP}/{inner}")
    if target.stat().st_size > _LARGEST_BYTES:
        target.unlink()
        sys.exit("The plugin is over the 25 MB that the QGIS plugin repository takes.")
    return target


def main() -> None:
    """Build the zip as the command line asks, and print its path."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=PROJECT / "dist", help="the folder to write to")
    for key in UPLOAD_KEYS:
        parser.add_argument(f"--{key}", help="needed only for an upload to the plugin repository")
    arguments = vars(parser.parse_args())
    upload_keys = {key: arguments[key] for key in UPLOAD_KEYS if arguments[key]}
    print(build(arguments["output"], upload_keys))


if __name__ == "__main__":
    # The dialogs are derived from the core's functions.
    if not find_spec("phenoscout"):
        environment.enter(__file__)
        environment.install(LIGHT)
    main()
