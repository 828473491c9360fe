"""Runs pytest with the given arguments, after installing what it needs."""

import subprocess
import sys

from environment import PROJECT, ready_python

if __name__ == "__main__":
    sys.exit(subprocess.call([str(ready_python("dev")), "-m", "pytest", *sys.argv[1:]], cwd=PROJECT))
