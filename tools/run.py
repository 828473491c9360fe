"""Run `phenoscout` with the given arguments, after installing what it needs."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from plugin.systems import LIGHT
from tools import environment

if __name__ == "__main__":
    environment.enter(__file__)
    environment.install(LIGHT)

    from phenoscout import extras
    from phenoscout.cli.app import app

    extras.installer = environment.install
    app(prog_name="phenoscout")
