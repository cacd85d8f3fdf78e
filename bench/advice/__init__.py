"""Recurring waste, ranked, and a plugin of recipes against it."""

from ctxstats.bench.advice.plugin import generate_plugin
from ctxstats.signals.advice import Generated

__all__ = ["Generated", "generate_plugin"]
