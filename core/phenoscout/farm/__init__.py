"""Keeps many fields through a season, on top of the jobs for photos and for spraying."""
