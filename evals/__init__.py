"""Checks of a plugin's answers and analyzers, and the judged signals."""
