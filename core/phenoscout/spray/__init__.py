"""From leaves to a prescription, and to the files that a sprayer takes."""
