"""Alerts: what calls for one, telling each only once, and delivering it."""
