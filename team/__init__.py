"""Sending shareable summaries to a team's servers, and asking those."""
