"""Driving the real clients, each run in isolation and with a recorder of its own."""

from .job import Attempt, Job, Outside, Recording

__all__ = ["Attempt", "Job", "Outside", "Recording"]
