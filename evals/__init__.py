"""Evaluations: of a plugin's answers, of an analyzer, and of sessions by a model as judge."""
