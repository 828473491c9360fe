"""All reading and writing of rasters."""
