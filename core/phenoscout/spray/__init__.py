"""The spray job turns leaves into a prescription, and into the files that a sprayer takes."""
