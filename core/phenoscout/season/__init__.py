"""The season job follows plots through time, for curves, rankings, agreement with experts and a report."""
