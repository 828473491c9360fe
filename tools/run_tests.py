"""Run pytest on every core, with the given arguments, after installing what it needs."""

import os
import subprocess
import sys

from environment import PROJECT, ready_python

if __name__ == "__main__":
    pytest = [str(ready_python("dev")), "-m", "pytest", "--numprocesses=auto", "--dist=worksteal"]
    # Each core has a process of its own, so the libraries' threads would only be in each other's way.
    environment = {"OMP_NUM_THREADS": "1", **os.environ}
    sys.exit(subprocess.call([*pytest, *sys.argv[1:]], cwd=PROJECT, env=environment))
