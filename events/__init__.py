"""Typed events, and the pure readers that make them from hook payloads and logs."""
