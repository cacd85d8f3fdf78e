"""Driving the real clients, each run in isolation and with a recorder of its own."""

from ctxstats.bench.agents.client import ArmError
from ctxstats.bench.agents.job import Attempt, Job, Outside, Recording
from ctxstats.bench.agents.recording import mark_pair, recorded
from ctxstats.bench.agents.running import check_arm, client_version, run_agent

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
