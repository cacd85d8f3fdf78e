"""One attempt of a client at a prompt."""

from pathlib import Path

from ctxstats.bench.agents import claude, codex, runtime_arm
from ctxstats.bench.agents.client import Client
from ctxstats.bench.agents.job import Attempt, Job, Outside
from ctxstats.bench.agents.progress import Follower, Progress
from ctxstats.bench.suite import Arm
from ctxstats.core.paths import make_private_folder
from ctxstats.core.processes import ProcessResult, run_in_group
from ctxstats.events.redaction import redact

CLIENTS: dict[str, Client] = {"claude": claude, "codex": codex}

_LONGEST_MESSAGE = 400


def client_version(agent: str) -> str:
    return CLIENTS[agent].version()


def check_arm(agent: str, arm: Arm) -> None:
    """Refuse what this client can't honour, or would silently ignore."""
    CLIENTS[agent].check(arm)


def run_agent(job: Job) -> Attempt:
    for folder in (job.scratch, job.plugin_data, job.temporary):
        make_private_folder(folder)
    job.paths.create()
    with runtime_arm.answered(job):
        return _run(job)


def _run(job: Job) -> Attempt:
    client = CLIENTS[job.agent]
    launch = client.prepare(job)
    stdout = job.scratch / f"attempt-{len(outputs(job)) + 1:02}.jsonl"
    stderr = stdout.with_suffix(".stderr")
    follower = Follower(stdout, client.see)
    finished = run_in_group(
        launch.command,
        job.folder,
        launch.env,
        job.timeout,
        stdin=job.prompt,
        stdout=stdout,
        stderr=stderr,
        should_stop=lambda: follower.read().is_hopeless,
    )
    return _attempt(finished, follower.read(), stderr)


def outputs(job: Job) -> list[Path]:
    """What the client printed, a file for each attempt so far."""
    return sorted(job.scratch.glob("attempt-*.jsonl"))


def _attempt(finished: ProcessResult, progress: Progress, stderr: Path) -> Attempt:
    failure, message = progress.failure, progress.message
    broke = not (finished.timed_out or progress.finished)
    if broke and not failure:
        said = stderr.read_text(encoding="utf-8", errors="replace").strip()
        message = said or f"The client ended early, with status {finished.exit_status}."
        failure = Outside.CLIENT
    elif message and not (failure or progress.replied or progress.out_of_budget):
        # Once the model has replied, an error such as "prompt is too long" is the arm's own.
        failure = Outside.CLIENT
    return Attempt(
        session_id=progress.session_id,
        exit_status=finished.exit_status,
        timed_out=finished.timed_out,
        out_of_budget=progress.out_of_budget,
        outside_failure=failure,
        message=_as_text(redact(message)[-_LONGEST_MESSAGE:]),
        answer=_as_text(progress.answer),
        seconds=finished.seconds,
    )


def _as_text(text: str) -> str:
    """Without lone surrogates, which no file could hold."""
    return text.encode(errors="replace").decode()
