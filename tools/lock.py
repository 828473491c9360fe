"""Write the locks: `python -m tools.lock [--upgrade]`, in the tests' environment.

A lock holds one version of each package, which has a wheel for every Python of its systems.
The Macs' locks keep the versions of the main one wherever those have a wheel.
"""

import argparse
import os
import re
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from uv import find_uv_bin

from plugin.systems import SYSTEMS, System
from tools.requirements import PROJECT, requirements

Pins = dict[str, str]

_CUDA = re.compile(r"nvidia-|cuda-|triton$")
"""Each build of PyTorch names its own CUDA libraries, so they are not locked."""
_HEADER = "# These are constraints for pip and uv. `python -m tools.lock` writes them.\n"


def read_pins(path: Path) -> Pins:
    """Return the version of each package in a lock, by name."""
    return dict(re.findall(r"^([\w.-]+)==(\S+)", path.read_text(encoding="utf-8"), re.MULTILINE))


def resolve(system: System, python: int, wanted: list[str], fixed: Pins, preferred: Pins) -> Pins:
    """Return the versions that a system would install with Python 3.`python`, from wheels alone."""
    with TemporaryDirectory() as folder:
        constraints = Path(folder, "constraints.txt")
        output = Path(folder, "output.txt")
        constraints.write_text(_as_text(fixed), encoding="utf-8")
        output.write_text(_as_text(preferred), encoding="utf-8")
        command = [find_uv_bin(), "pip", "compile", "-", "--quiet", "--system-certs", "--only-binary=:all:"]
        command += [f"--python-platform={system.platform}", f"--python-version=3.{python}"]
        command += [f"--constraints={constraints}", f"--output-file={output}"]
        variables = os.environ | {"MACOSX_DEPLOYMENT_TARGET": system.macos}
        subprocess.run(command, input="\n".join(wanted), text=True, env=variables, check=True)
        return {name: version for name, version in read_pins(output).items() if not _CUDA.match(name)}


def _as_text(pins: Pins) -> str:
    return "".join(f"{name}=={version}\n" for name, version in sorted(pins.items()))


def main() -> None:
    """Resolve every system with each of its Pythons, and write the locks."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--upgrade", action="store_true", help="take the newest versions")
    main_lock = SYSTEMS["Linux"].lock
    preferred = {} if parser.parse_args().upgrade else read_pins(PROJECT / main_lock)
    locks: dict[str, Pins] = {}
    for system in SYSTEMS.values():
        pins = locks.setdefault(system.lock, {})
        for python in system.pythons:
            pins |= resolve(system, python, requirements()["dev"], pins, preferred | locks[main_lock])
    for name, pins in locks.items():
        (PROJECT / name).write_text(_HEADER + _as_text(pins), encoding="utf-8")


if __name__ == "__main__":
    main()
