"""Intermediate results that several signals share. `Analysis.get` computes each only once."""
