"""The full-text index of a project's files and captures, and the search over it.

It is built once a search or a pack needs it. `refresh` brings it up to date, as far as the caller
can wait. `FileIndex` then answers for one work tree's files, and `capture_index` for saved output
and pages. Files that the settings files deny are never indexed. A session may have more rules, so
whoever shows a result must apply those.
"""
