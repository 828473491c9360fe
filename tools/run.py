"""Run `phenoscout` with the given arguments, after installing it if need be."""

import os
import subprocess
import sys

from environment import ready_python

if __name__ == "__main__":
    command = [str(ready_python()), "-m", "phenoscout", *sys.argv[1:]]
    if os.name == "nt":
        sys.exit(subprocess.call(command))
    # The job replaces this process, so that Ctrl-C and a kill reach it and it can clean up.
    os.execv(command[0], command)
