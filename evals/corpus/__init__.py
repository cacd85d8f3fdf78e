"""Checking a deterministic analyzer against labelled cases."""
