"""The leaf job: outline, classify and measure every leaf of a mosaic."""
