"""Driving the real clients, each run in isolation and with a recorder of its own."""

from .client import ArmError
from .job import Attempt, Job, Outside, Recording
from .recording import mark_pair, recorded
from .running import check_arm, client_version, run_agent

__all__ = [
    "ArmError",
    "Attempt",
    "Job",
    "Outside",
    "Recording",
    "check_arm",
    "client_version",
    "mark_pair",
    "recorded",
    "run_agent",
]
