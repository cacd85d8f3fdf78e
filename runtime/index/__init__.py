"""The full-text index of a project's files and captures, built once a search or a pack needs it.

Files that the settings files deny are never indexed. A session may have more rules, so whoever
shows a result must apply those.
"""
