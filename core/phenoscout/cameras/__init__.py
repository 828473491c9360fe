"""Reading pictures, their times and their boxes."""
