"""All reading and writing of vector layers."""
