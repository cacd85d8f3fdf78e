"""Make a benchmark's tasks from a repository's own commits."""
