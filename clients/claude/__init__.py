"""Readers for Claude Code's hook payloads and transcripts."""
