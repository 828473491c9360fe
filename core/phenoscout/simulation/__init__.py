"""A simulated sugar beet field, for the demo, tests, benchmarks and training."""
