"""Recurring waste, ranked, and a plugin of recipes against it."""

from ...signals.advice import Generated
from .plugin import generate_plugin

__all__ = ["Generated", "generate_plugin"]
