"""Trains a user's own leaf, pixel and flower models."""
