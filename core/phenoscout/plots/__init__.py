"""Plots and cells: laying them out, and summing up the leaves or pixels in each."""
