"""A crop is data: its diseases, its thresholds, its leaves and the way to count them."""
