"""Reads labels in every format, drafts new ones, and scores models against them."""
