"""The index of a project's files and captures, and the search over it."""
