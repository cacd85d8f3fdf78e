"""Months of made-up Claude Code logs, in the shape of real ones. A seed gives the same logs."""

from .folder import generate, generated

__all__ = ["generate", "generated"]
