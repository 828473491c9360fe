"""This package holds the model file format, the networks, their engines and the starter weights."""
