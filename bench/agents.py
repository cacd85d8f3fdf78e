"""Running a client on one prompt, in isolation and with a recorder of its own.

This is the same for every client. What differs is in a driver: see `clients.driver_interface`.
A run has no daemon, so its spool and logs are read once it is over.
"""

import os
import re
import shutil
import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from secrets import token_hex

from msgspec import Struct, field
from msgspec.structs import replace

from ..clients import registry
from ..clients.claude.config_files import read_servers
from ..clients.driver_interface import (
    Additions,
    ClientJob,
    ExternalFailure,
    OutputReader,
    RunProgress,
    fill_in,
)
from ..clients.registry import load_driver
from ..core.errors import UserError
from ..core.paths import Paths, make_private_folder
from ..core.processes import ProcessResult, run_in_group
from ..core.protocol import CatchUp, Import, Operation
from ..daemon.client import perform_alone
from ..events.profile import EXPERIMENT
from ..events.redaction import redact
from ..events.reports import Lines, TaskReport
from ..hooks.send_reports import send_reports
from ..queries.sessions import list_sessions
from ..runtime.parts import SERVER
from ..settings.loading import Settings
from ..signals.declare import Analysis
from ..signals.report import Report
from ..store.database import open_for_reading
from ..store.filters import Filters
from ..store.replay import load_session
from ..store.sessions import load_report
from . import arm_plugin, own_hooks
from .repository import environment_without_git
from .suite import Arm

_SENDER = "bench"
_CATCH_UP_SECONDS = 600
_MAX_MESSAGE_LENGTH = 400


class Job(Struct, kw_only=True):
    agent: str
    model: str
    prompt: str = ""
    allowed_tools: list[str] = []
    arm: Arm
    folder: Path
    """Where the client works."""
    scratch: Path
    """A folder for this run alone, outside `folder` and the results. Its attempts share it."""
    run_id: str = field(default_factory=lambda: token_hex(6))
    timeout: float
    max_cost: float | None = None
    """The budget of this attempt. Not every client can stop at it."""
    resume: str | None = None
    """The session of an earlier attempt."""
    env: dict[str, str] = {}
    """The task's variables, which every arm gets."""
    tags: dict[str, str] = {}
    system_prompt: str | None = None
    """If set, Claude Code only answers: it has no tool, hook, server or skill, and no log."""
    task: str = ""
    relevant_files: tuple[str, ...] = ()
    relevant_lines: tuple[Lines, ...] = ()

    @property
    def paths(self) -> Paths:
        """The files of the run's own recorder."""
        return Paths(self.scratch / "state", self.scratch / "state")

    @property
    def plugin_data(self) -> Path:
        """An empty folder for the arm's own state."""
        return self.scratch / "data"

    @property
    def plugin_copy(self) -> Path:
        """Where the run's own copy of the arm's `plugin` lies."""
        return self.scratch / "plugin"

    @property
    def temporary(self) -> Path:
        return self.scratch / "tmp"


class Attempt(Struct, kw_only=True):
    """How one start of the client ended."""

    session_id: str | None = None
    """None if the client never began one."""
    exit_status: int | None = None
    """None if we ended it."""
    timed_out: bool = False
    out_of_budget: bool = False
    """Whether it was stopped at `max_cost`, and so says nothing about its arm."""
    outside_failure: ExternalFailure | None = None
    message: str = ""
    """What the client said was wrong, redacted."""
    answer: str = ""
    seconds: float = 0


class Recording(Struct, kw_only=True):
    """What the run's own recorder made of all its attempts."""

    analyses: list[Analysis]
    """One for each session: the attempts' first, then any that the arm's plugin started."""
    reports: list[Report]
    plugin_ran: bool | None
    """None where the arm has nothing that could be seen to run."""


def client_version(agent: str) -> str:
    return load_driver(agent).version()


def arm_mistake(agent: str, arm: Arm) -> tuple[str, str] | None:
    """Return the key that this client can't honour or would silently ignore, and the problem."""
    driver, key = load_driver(agent), "plugin_dir"
    try:
        if arm.plugin_dir:
            driver.check_plugin(Path(arm.plugin_dir))
        if arm.runtime and not registry.agents()[agent].runs_our_hooks:
            return "runtime", "The runtime works only in Claude Code."
        key = "mcp_config"
        if SERVER in read_servers(arm.mcp_config) and arm.runtime:
            return key, f'The runtime\'s own server is called "{SERVER}". Rename this one.'
        key = "settings"
        if arm.settings:
            driver.check_settings(Path(arm.settings))
    except UserError as error:
        return key, str(error)
    return None


def run_agent(job: Job) -> Attempt:
    """Run the client once, until it ends, runs out of time or can't reach its model."""
    for folder in (job.scratch, job.plugin_data, job.temporary):
        make_private_folder(folder)
    job.paths.create()
    driver = load_driver(job.agent)
    with own_hooks.serve_runtime(job.paths, job.arm, job.folder):
        additions = Additions()
        if registry.agents()[job.agent].runs_our_hooks:
            additions = own_hooks.install(job.paths, job.arm, job.allowed_tools, driver.version())
        if job.arm.plugin and job.arm.plugin_dir:
            arm_plugin.copy_for_run(job.arm.plugin, Path(job.arm.plugin_dir), job.plugin_copy)
            additions.settings |= arm_plugin.option_settings(job.arm.plugin, job.plugin_copy)
        launch = driver.prepare(_client_job(job), additions)
        stdout = job.scratch / f"attempt-{len(outputs(job)) + 1:02}.jsonl"
        stderr = stdout.with_suffix(".stderr")
        output = OutputReader(stdout, driver.read_output)
        result = run_in_group(
            launch.command,
            job.folder,
            launch.env,
            job.timeout,
            stdin=job.prompt,
            stdout=stdout,
            stderr=stderr,
            should_stop=lambda: output.read().is_hopeless,
        )
        return _attempt(result, output.read(), stderr)


def _client_job(job: Job) -> ClientJob:
    arm = job.arm
    placeholders = {"CTX_STATS_RUN_ID": job.run_id, "CTX_STATS_RUN_DIR": str(job.plugin_data)}
    # With CTX_STATS_HOME, a plugin's reports reach this run alone.
    folders = {"CTX_STATS_HOME": job.paths.state, "TMPDIR": job.temporary, "PWD": job.folder}
    return ClientJob(
        model=job.model,
        allowed_tools=job.allowed_tools,
        folder=job.folder,
        scratch=job.scratch,
        plugin_data=job.plugin_data,
        user_env=_user_environment() | job.env,
        run_env=placeholders | {name: str(folder) for name, folder in folders.items()},
        arm_env=fill_in(arm.env, placeholders),
        placeholders=placeholders,
        guidance=arm.guidance,
        plugin_dir=str(job.plugin_copy) if arm.plugin else arm.plugin_dir,
        settings_file=arm.settings,
        servers=fill_in(read_servers(arm.mcp_config), placeholders),
        max_cost=job.max_cost,
        resume=job.resume,
        system_prompt=job.system_prompt,
    )


def _user_environment() -> dict[str, str]:
    """Return our environment without the variables of any session or git hook that started us."""
    dropped = "|".join(load_driver(agent).SESSION_VARIABLES for agent in registry.agents())
    return {k: v for k, v in environment_without_git().items() if not re.fullmatch(dropped, k)}


def outputs(job: Job) -> list[Path]:
    """Return the files with what the client printed, one for each attempt so far."""
    return sorted(job.scratch.glob("attempt-*.jsonl"))


def progress_of_attempts(job: Job) -> list[RunProgress]:
    return [OutputReader(file, load_driver(job.agent).read_output).read() for file in outputs(job)]


def _attempt(result: ProcessResult, progress: RunProgress, stderr: Path) -> Attempt:
    failure, message = progress.failure, progress.message
    crashed = not (result.timed_out or progress.finished)
    if crashed and not failure:
        printed = stderr.read_text(encoding="utf-8", errors="replace").strip()
        message = printed or f"The client ended early, with status {result.exit_status}."
        failure = ExternalFailure.CLIENT
    elif message and not (failure or progress.replied or progress.out_of_budget):
        # Once the model has replied, an error such as "prompt is too long" is the arm's own.
        failure = ExternalFailure.CLIENT
    return Attempt(
        session_id=progress.session_id,
        exit_status=result.exit_status,
        timed_out=result.timed_out,
        out_of_budget=progress.out_of_budget,
        outside_failure=failure,
        # No file could hold a lone surrogate.
        message=redact(message)[-_MAX_MESSAGE_LENGTH:].encode(errors="replace").decode(),
        answer=progress.answer.encode(errors="replace").decode(),
        seconds=result.seconds,
    )


def recorded(job: Job, attempts: Sequence[Attempt] = ()) -> Recording:
    """Import and analyse every attempt so far, even one whose runner was killed. Repeatable."""
    driver, printed = load_driver(job.agent), progress_of_attempts(job)
    named = [*(each.session_id for each in attempts), *(each.session_id for each in printed)]
    sessions = list(dict.fromkeys(filter(None, named)))
    if not sessions:
        return Recording(analyses=[], reports=[], plugin_ran=None)
    _copy_user_config(job.paths)
    task = TaskReport(
        session_id="",
        plugin=_SENDER,
        id="truth",
        name=job.task or None,
        relevant_files=job.relevant_files or None,
        relevant_lines=job.relevant_lines or None,
        tags=job.tags or None,
    )
    _record_reports(job, [replace(task, session_id=session) for session in sessions])
    client_job = _client_job(job)
    logs = driver.logs(client_job, sessions)
    _perform(job, Import([os.fsencode(log) for log in logs], follow=False))
    signal_config = Settings.load(job.paths).signal_config
    with closing(open_for_reading(job.paths.database)) as db:
        stored = [each.id for each in reversed(list_sessions(db, Filters()))]
        ids = [s for s in sessions if s in stored] + [s for s in stored if s not in sessions]
        analyses = [Analysis(load_session(db, each, signal_config), time.time()) for each in ids]
        reports = [load_report(db, each) for each in ids]
    ran = driver.plugin_ran(client_job, printed, own_hooks.runtime_events(job.paths, job.arm))
    return Recording(analyses=analyses, reports=reports, plugin_ran=ran)


def mark_pair(job: Job, session_id: str, pair: Mapping[str, float | str | None]) -> None:
    """Tell the run's recorder how its pair came out."""
    known = {signal: value for signal, value in pair.items() if value is not None}
    _record_reports(job, [TaskReport(session_id=session_id, plugin=_SENDER, pair=known)])


def _record_reports(job: Job, reports: list[TaskReport]) -> None:
    send_reports(job.paths, reports)
    _perform(job, CatchUp(timeout=_CATCH_UP_SECONDS))


def _copy_user_config(paths: Paths) -> None:
    """Copy the user's prices and plugin profiles, which hold for an experiment too."""
    if paths.profiles.exists():
        return
    theirs = Paths.from_environment()
    paths.profiles.mkdir()
    for profile in theirs.profiles.glob("[!.]*.toml"):
        shutil.copyfile(profile, paths.profiles / profile.name)
    if theirs.config.is_file():
        shutil.copyfile(theirs.config, paths.config)
    # Other stores set an experiment's sessions aside. In this one they are the subject.
    (paths.profiles / f"{EXPERIMENT}.toml").write_text(f'name = "{EXPERIMENT}"\n')


def _perform(job: Job, operation: Operation) -> None:
    if perform_alone(job.paths, operation, listeners=(), on_progress=None) is None:
        raise UserError(f"Another ctx-stats is writing to {job.paths.state}. Stop it, and resume.")
