"""The index of a project's files and captures, and the search over it.

`refresh` brings it up to date, or as near as the caller can wait for. `Tree` then answers for
one work tree's files, and `captured` for output and pages. Files that the settings files
deny are left out. A session may have more rules: whoever shows a result must apply them.
"""
