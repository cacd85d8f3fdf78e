"""Making a change in Claude Code's settings, checking it on the user's client, and undoing it."""
