"""Scoring two sets of answers to labelled prompts by a rubric."""
