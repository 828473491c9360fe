"""Estimates disease incidence with its whole uncertainty, and decides on it. It works on arrays alone."""
