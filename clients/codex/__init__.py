"""Readers for what Codex writes: rollouts, and the stream of `codex exec --json`."""
