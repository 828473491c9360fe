"""These jobs lay out plots and cells, and sum up the leaves or pixels in each."""
