"""Model files, the networks, and the starter weights."""
