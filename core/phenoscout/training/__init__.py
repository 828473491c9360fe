"""Trains the starter models."""
