"""This module builds the core's environment under the QGIS profile, and reports on it."""

from __future__ import annotations

import os
import platform
import re
import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from urllib.parse import quote

from qgis.core import Qgis, QgsNetworkAccessManager, QgsProcessingFeedback
from qgis.PyQt.QtCore import QT_VERSION_STR
from qgis.PyQt.QtNetwork import QNetworkProxy

from . import child, core_link

TORCH_INDEXES = {
    "CPU": "https://download.pytorch.org/whl/cpu",
    "NVIDIA GPU": "https://download.pytorch.org/whl/cu126",
}
ORDINARY_INDEX = "ordinary"
"""Given as the PyTorch index, this word takes PyTorch from where the other packages come."""
_INTERPRETER = ">=3.11,<3.14"
_NEEDED_GB = 3
_ABOUT = (
    "import sys, fiona, rasterio, torch, torchvision, phenoscout as p; "
    "print('Core', p.__version__, '- Python', sys.version.split()[0], '- GDAL', rasterio.__gdal_version__, "
    "'- PyTorch', torch.__version__, '- GPU', torch.cuda.is_available())"
)
"""This script loads the core's libraries, and prints their versions."""
_SELF_CHECK = (
    "import tempfile, phenoscout as p\n"
    "with tempfile.TemporaryDirectory() as folder:\n"
    "    field = p.simulate_field(folder, width_m=0.5, length_m=0.5)\n"
    "    found = p.measure_leaves(field.ortho, folder + '/leaves.gpkg', dsm=field.dsm).leaves\n"
    "print('Self-check:', found, 'leaves found of', field.leaves)\n"
    "raise SystemExit(found < field.leaves / 4)"
)
"""This script measures a small simulated field, and fails if it finds under a quarter of the leaves."""


def set_up(
    build: str, index: str, torch_index: str, interpreter: str, feedback: QgsProcessingFeedback
) -> None:
    """Install or update the core, and check it. An environment that the user named is only checked.

    Until the check passes, the plugin's own environment counts as absent.
    """
    home = core_link.home()
    environment = core_link.environment() | proxy_variables()
    home.mkdir(parents=True, exist_ok=True)
    with (home / "setup.log").open("w", encoding="utf-8") as log:

        def say(line: str) -> None:
            line = _without_passwords(line)
            print(line, file=log, flush=True)
            feedback.pushConsoleInfo(line)

        def step(
            text: str, percent: int, command: Sequence[object], variables: dict[str, str] = environment
        ) -> None:
            feedback.setProgressText(text)
            feedback.setProgress(percent)
            print(text, file=log)
            try:
                child.run(command, variables, say, feedback.isCanceled)
            except child.Failed as error:
                raise child.Failed(
                    f"{text} failed. Mend the cause below, such as the network or QGIS's proxy, and run the "
                    f"set-up again.\n{_without_passwords(str(error))}"
                ) from error

        python = core_link.python()
        if core_link.own_python():
            say(f"Only checking {python}, which was named as the environment to use.")
            core_link.check_version(feedback)
        else:
            if not python.exists() and shutil.disk_usage(home).free < _NEEDED_GB * 1e9:
                raise child.Failed(
                    f"The set-up needs {_NEEDED_GB} GB free in {home}. Make room, and run it again."
                )
            core_link.stamp().unlink(missing_ok=True)
            environment |= {
                "UV_CACHE_DIR": str(home / "downloads"),
                "UV_PYTHON_INSTALL_DIR": str(home / "python"),
                "UV_SYSTEM_CERTS": "1",
                "UV_HTTP_TIMEOUT": "300",
                "NO_COLOR": "1",
            }
            index_flags = ["--index-url", index] if index else []
            torch_index = torch_index or TORCH_INDEXES[build]
            torch_index_flags = index_flags if torch_index == ORDINARY_INDEX else ["--index-url", torch_index]
            uv = _find_or_fetch_uv(home, index_flags, step)
            folder = home / "environment"
            install = [uv, "pip", "install", "--python", python]
            step(
                "Making the environment",
                5,
                [uv, "venv", "--clear", "--no-project", "--python", interpreter or _INTERPRETER, folder],
            )
            step("Installing PyTorch", 10, [*install, *torch_index_flags, "torch", "torchvision"])
            step(
                "Installing Phenoscout",
                65,
                [*install, *index_flags, "--reinstall-package", "phenoscout", f"{core_link.PLUGIN}[sam]"],
            )
        step("Loading the libraries", 85, [python, "-c", _ABOUT])
        step("Measuring a small simulated field", 92, [python, "-c", _SELF_CHECK])
    if not core_link.own_python():
        core_link.stamp().write_text(core_link.core_id(), encoding="utf-8")
    feedback.setProgress(100)


def proxy_variables() -> dict[str, str]:
    """Return QGIS's proxy as the environment variables that pip and uv read."""
    manager = QgsNetworkAccessManager.instance()
    proxy = manager.fallbackProxy()
    if not proxy.hostName():
        return {}
    scheme = "socks5h" if proxy.type() == QNetworkProxy.ProxyType.Socks5Proxy else "http"
    login = f"{quote(proxy.user(), safe='')}:{quote(proxy.password(), safe='')}@" if proxy.user() else ""
    address = f"{scheme}://{login}{proxy.hostName()}:{proxy.port()}"
    variables = {"http_proxy": address, "https_proxy": address}
    if hosts := [re.sub(r"^\w+://|[:/].*", "", url) for url in manager.noProxyList() if url]:
        variables["no_proxy"] = ",".join(hosts)
    return variables | {name.upper(): value for name, value in variables.items()}


def diagnostics() -> str:
    """Return the versions, settings and set-up log for a bug report.

    It starts no program, and holds no password.
    """
    log = core_link.home() / "setup.log"
    lines = log.read_text(encoding="utf-8").splitlines() if log.exists() else ["None has run."]
    report = [
        f"Phenoscout plugin {core_link.version()}: {core_link.problem() or 'ready'}",
        f"QGIS {Qgis.version()}, Qt {QT_VERSION_STR}, Python {platform.python_version()}, "
        f"{platform.platform()}",
        f"The core's Python: {core_link.python()}",
        f"Proxy: {proxy_variables().get('https_proxy', 'none')}",
        *(f"{label}: {core_link.setting(name) or 'default'}" for name, label in core_link.SETTINGS.items()),
        "Last set-up:",
        *lines,
    ]
    return _without_passwords("\n".join(report))


def _find_or_fetch_uv(home: Path, index: list[str], step: Callable[..., None]) -> str:
    """Return the path of uv, after installing it with QGIS's pip if there is none.

    uv builds the environment, and downloads a Python if the machine has none that is new enough.
    """
    tools = home / "tools"
    search = os.pathsep.join([str(tools / "bin"), str(tools / "Scripts")])
    if found := shutil.which("uv", path=search) or shutil.which("uv"):
        return found
    # This one step is QGIS's own Python, so it keeps QGIS's variables.
    command = [
        _qgis_python(),
        "-m",
        "pip",
        "install",
        "--upgrade",
        "--only-binary",
        ":all:",
        "--target",
        tools,
    ]
    try:
        step("Fetching uv", 1, [*command, *index, "uv"], dict(os.environ) | proxy_variables())
    except child.Failed as error:
        if "No module named pip" in str(error):
            raise child.Failed(
                "QGIS's Python has no pip. Install python3-pip, or uv, and run the set-up again."
            ) from error
        raise
    return shutil.which("uv", path=search) or "uv"


def _qgis_python() -> Path:
    """Find the interpreter of QGIS's Python. On Windows and macOS, `sys.executable` is QGIS itself."""
    prefix = Path(sys.prefix)
    beside = Path(sys.executable).parent
    places = (prefix / "python.exe", prefix / "bin/python3", beside / "bin/python3", beside / "python")
    for place in places:
        if place.is_file():
            return place
    raise child.Failed("QGIS's own Python can't be found. Install uv, and run the set-up again.")


def _without_passwords(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s@]+@", "***@", text)
