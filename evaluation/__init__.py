"""The tests and the benchmarks share these data sets, made-up cases, scores and QGIS installations."""
