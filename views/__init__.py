"""Turn answers into text: screens, JSON, Markdown, HTML and tables. Nothing here reads the store.

A `*_screen` module prints on a `terminal.Screen`, and so loads rich. A `*_text` module returns
plain strings, and is light enough for the daemon.
"""
