"""Trains leaf, pixel and flower models: the user's own, and the starters that ship."""
