"""This package fits the jobs for scripts: it checks argument types, and accepts data that is in memory."""
