"""The arithmetic of two cohorts: paired runs of a benchmark, or everyday sessions."""
