"""Runs the demo, and compares its results with the simulated field's truth."""
