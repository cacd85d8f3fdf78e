"""Recurring waste, ranked, and a plugin of recipes against it."""
