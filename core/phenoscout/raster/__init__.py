"""This package does all reading and writing of rasters."""
