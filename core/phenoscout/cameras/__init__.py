"""Reads pictures, with their times and their tags."""
