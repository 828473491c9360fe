"""The leaf job outlines, classifies and measures every leaf of a mosaic."""
