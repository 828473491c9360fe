"""The command line passes arguments to a job, and prints its progress and a summary of its result."""
