"""Reads pictures, their times and their labels."""
