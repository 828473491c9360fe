"""This package simulates a sugar beet field and rice, for the demo, tests, benchmarks and training."""
