"""Runs the command line as `python -m phenoscout`."""

from phenoscout.cli.app import app

app(prog_name="phenoscout")
