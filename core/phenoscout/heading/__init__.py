"""Estimates the heading dates of rice, after Desai et al. (2019)."""
