"""The real QGIS installations that the plugin is tested in, each with an empty profile."""

import json
import os
import subprocess
import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path

SCRIPTS = Path(__file__).parent / "in_qgis"
PREFIXES = {
    "debian": Path("/usr"),
    "conda": Path(os.environ.get("PHENOSCOUT_QGIS_CONDA", Path(__file__).parents[1] / ".qgis")),
}


def program(prefix):
    """Debian's `qgis_process` is a broken wrapper around this."""
    return next(
        (path for name in ("qgis_process.bin", "qgis_process") if (path := prefix / "bin" / name).exists()),
        None,
    )


@dataclass
class Qgis:
    prefix: Path
    home: Path

    @property
    def profile(self):
        return self.home / "profiles/default"

    def install(self, archive):
        with zipfile.ZipFile(archive) as files:
            files.extractall(self.profile / "python/plugins")
        for folder, name in (("QGIS", "QGIS3.ini"), ("QGIS", "QGIS4.ini")):
            (self.profile / folder).mkdir(exist_ok=True)
            (self.profile / folder / name).write_text(
                "[PythonPlugins]\nphenoscout_qgis=true\nprocessing=true\n[qgis]\ncheckVersion=false\n"
                "[core]\nNewsFeed\\httpsfeedqgisorg\\disabled=true\n"
                "[app]\nnews-feed\\items\\httpsfeedqgisorg\\enabled=false\n"
            )
        return self

    def environment(self, **extra):
        """What activating the installation sets, which is just what must not reach the core."""
        variables = {
            name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "VIRTUAL"))
        }
        variables |= {
            "PATH": f"{self.prefix / 'bin'}:/usr/bin:/bin",
            "QGIS_PREFIX_PATH": str(self.prefix),
            "QGIS_CUSTOM_CONFIG_PATH": str(self.home),
            "PYTHONPATH": f"{self.prefix / 'share/qgis/python'}:{self.prefix / 'share/qgis/python/plugins'}",
            "PROJ_DATA": str(self.prefix / "share/proj"),
            "GDAL_DATA": str(self.prefix / "share/gdal"),
            "QT_QPA_PLATFORM": "offscreen",
            "XDG_RUNTIME_DIR": str(self.home),
            "LC_ALL": "C.UTF-8",
            "PHENOSCOUT_PYTHON": sys.executable,
        }
        return variables | {name: str(value) for name, value in extra.items()}

    def process(self, algorithm, environment=None, **parameters):
        """Run through qgis_process."""
        pairs = [
            f"{name}={one}"
            for name, value in parameters.items()
            for one in (value if isinstance(value, list) else [value])
        ]
        command = [program(self.prefix), "run", algorithm, "--", *pairs]
        return self._run(command, self.environment(**environment or {}))

    def script(self, name, *arguments, **environment):
        """Run a function of in_qgis/headless.py in QGIS's Python, and return what it returns."""
        command = [self.prefix / "bin/python3", SCRIPTS / "headless.py", name, *arguments]
        result = self._run(command, self.environment(**environment))
        answers = [line for line in result.stdout.splitlines() if line.startswith("ANSWER ")]
        assert answers, result.stdout + result.stderr
        return json.loads(answers[0].removeprefix("ANSWER "))

    def desktop(self, folder, **environment):
        """Have in_qgis/desktop.py drive the real program on a virtual screen, and return its notes."""
        qgis = next(path for name in ("qgis.bin", "qgis") if (path := self.prefix / "bin" / name).exists())
        command = [
            "xvfb-run",
            "-a",
            "-s",
            "-screen 0 1400x900x24 -dpi 96",
            qgis,
            "--nologo",
            "--noversioncheck",
        ]
        command += ["--profiles-path", self.home, "--code", SCRIPTS / "desktop.py"]
        result = self._run(
            command,
            self.environment(QT_QPA_PLATFORM="xcb", PHENOSCOUT_TEST_FOLDER=folder, **environment),
            1500,
        )
        assert (folder / "notes.json").exists(), result.stdout + result.stderr
        return json.loads((folder / "notes.json").read_text())

    def _run(self, command, environment, timeout=1800):
        return subprocess.run(
            list(map(str, command)),
            env=environment,
            cwd=self.home,
            capture_output=True,
            encoding="utf-8",
            timeout=timeout,
        )
