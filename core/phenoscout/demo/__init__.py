"""The demo, and the comparison with a simulated field's truth."""
