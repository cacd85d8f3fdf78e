"""Verdicts and confidence intervals, for a benchmark's paired runs and for cohorts of sessions."""
