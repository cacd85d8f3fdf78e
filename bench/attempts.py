"""One run: a task tried by one arm until its gate passes or its attempts are used up."""

import time
from contextlib import closing
from string import Template

from msgspec.structs import replace

from ..core.formatting import iso_timestamp
from ..events.excerpt import clip, excerpt
from ..queries.sessions import count_sessions
from ..sharing.summary import shared_entry
from ..signals.gaps import Gap, reasons_of
from ..stats.amounts import with_amounts
from ..stats.results import Run
from ..store.database import open_for_reading
from ..store.filters import Filters
from ..store.sessions import load_report
from ..views.json_output import report_entry
from . import agents
from .agents import Attempt, Job, Recording
from .results_folder import Charge, RunRecord, Slot, Step
from .suite import TEMPLATES, Task
from .worktree import CommandResult, Worktree

_MAX_KEPT_ANSWER = 2_000


def run_attempts(
    job: Job, slot: Slot, task: Task, worktree: Worktree, charge: Charge
) -> RunRecord | None:
    """Make attempts at the task, keeping `charge` up to date, and return the run's record.

    Returns None if the cost cap cut the run short, since it then says nothing about its arm.
    """
    job = replace(job, env=worktree.env)
    started_at, steps, attempt_job = iso_timestamp(time.time()) or "", list[Step](), job
    while True:
        steps.append(step := Step(client=agents.run_agent(attempt_job)))
        recording = agents.recorded(job, [each.client for each in steps])
        fill_charge(charge, recording)
        if step.client.answer and not any(each.requests for each in recording.analyses):
            mark_log_missing(charge)
        if step.client.out_of_budget:
            return None
        step.gate = None if step.client.outside_failure else worktree.gate()
        if not step.gate or step.gate.passed or len(steps) == task.attempts:
            break
        left = job.max_cost and job.max_cost - (charge.usd or 0)
        if left is not None and left <= 0:
            return None
        attempt_job = replace(_retry_job(job, task, step.client, step.gate), max_cost=left)
    for each in steps:
        each.client.answer = clip(each.client.answer, _MAX_KEPT_ANSWER)
    run = with_amounts(_summarise_run(slot, steps, recording), recording.analyses)
    run.lower_bound, run.lower_bound_reasons = charge.lower_bound, charge.lower_bound_reasons
    reports = [shared_entry(report, job.run_id) for report in recording.reports]
    return RunRecord(job.run_id, started_at, run, steps, reports)


def full_report(job: Job, session: str) -> dict[str, object] | None:
    """Return the session as `show --json` gives it, from the run's temporary store."""
    with closing(open_for_reading(job.paths.database)) as db:
        is_stored = count_sessions(db, Filters(sessions=(session,)))
        return report_entry(load_report(db, session)) if is_stored else None


def fill_charge(charge: Charge, recording: Recording) -> None:
    """Set the charge to the run's cost at API prices, with what its plugin spent on a model."""
    own = [report.session for report in recording.reports if not report.session.helper_of]
    run = with_amounts(Run(task="", arm="", repeat=0), recording.analyses)
    charge.usd = round(sum(each.cost_usd or 0 for each in own) + (run.plugin_usd or 0), 9)
    charge.unpriced = run.plugin_usd is None or any(each.unpriced_models for each in own)
    charge.lower_bound_reasons = run.lower_bound_reasons
    charge.lower_bound = bool(run.lower_bound_reasons) or charge.unpriced


def mark_log_missing(charge: Charge) -> None:
    """Mark the cost as unknown: a reply was paid for, so a log without requests is not $0."""
    charge.unpriced = charge.lower_bound = True
    charge.lower_bound_reasons = charge.lower_bound_reasons or reasons_of([Gap.NO_LOG])


def _retry_job(job: Job, task: Task, last: Attempt, gate: CommandResult) -> Job:
    """Return the job for another attempt, whose prompt shows the gate's output."""
    template = (TEMPLATES / "retry.txt").read_text("utf-8")
    output = excerpt(gate.output, failed=True).strip() or f"(none: it {gate.ending})"
    prompt = Template(template).substitute(gate=task.gate, output=output)
    session = last.session_id
    return replace(job, resume=session, prompt=prompt if session else f"{task.prompt}\n\n{prompt}")


def _summarise_run(slot: Slot, steps: list[Step], recording: Recording) -> Run:
    client, gate = steps[-1].client, steps[-1].gate
    return Run(
        task=slot.task,
        arm=slot.arm,
        repeat=slot.repeat,
        outside_failure=client.outside_failure and client.outside_failure.value,
        timed_out=any(step.client.timed_out for step in steps),
        attempts=len(steps),
        # The request that a time-out cuts off is never billed in the log, so it would look cheap.
        passed=bool(gate and gate.passed and not client.timed_out),
        tests_passed=gate.tests_passed if gate else None,
        tests_total=gate.tests_total if gate else None,
        seconds=round(sum(step.client.seconds for step in steps), 3),
        plugin_ran=recording.plugin_ran,
    )
