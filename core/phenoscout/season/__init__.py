"""Plots through the season: curves, rankings, agreement with experts, and the report."""
