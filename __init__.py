"""ctx-stats: a flight recorder and honest scoreboard for Claude Code and its context plugins."""

__version__ = "0.2.0"
