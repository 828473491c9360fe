"""Turns photo points into what a drone flies."""
