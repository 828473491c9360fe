"""This package does all reading and writing of vector layers and tables."""
