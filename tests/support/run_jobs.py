"""Runs benchmark jobs side by side, and prints what came of each. Its argument is their file."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec
from ctxstats.bench.agents import Job, recorded, run_agent
from msgspec.structs import replace


def attempts_at(job):
    """A job tagged `then` is resumed with that prompt."""
    first = run_agent(job)
    if "then" not in job.tags:
        return [first]
    return [first, run_agent(replace(job, prompt=job.tags["then"], resume=first.session_id))]


def outcome(job, attempts):
    recording = recorded(job, attempts)
    return {"attempts": attempts, "reports": recording.reports, "plugin_ran": recording.plugin_ran}


if __name__ == "__main__":
    text = Path(sys.argv[1]).read_bytes()
    jobs = msgspec.json.decode(text, type=list[Job], dec_hook=lambda _, path: Path(path))
    done = zip(jobs, list(ThreadPoolExecutor(len(jobs)).map(attempts_at, jobs)), strict=True)
    sys.stdout.buffer.write(msgspec.json.encode({j.run_id: outcome(j, a) for j, a in done}))
