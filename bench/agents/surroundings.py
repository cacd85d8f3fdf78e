"""The environment of a run: the user's, less any session that we are inside, plus the run's own."""

import os
import re
from typing import Any

from ctxstats.bench.agents.job import Job

_OF_AN_ENCLOSING_SESSION = re.compile(
    r"CLAUDECODE|AI_AGENT|CLAUDE_(PID|PROJECT_DIR|ENV_FILE|EFFORT|SESSION_ID|PLUGIN_\w+)"
    r"|CLAUDE_CODE_(ENTRYPOINT|EXECPATH|SSE_PORT|TASK_LIST_ID|SIMPLE|SAFE_MODE|TMPDIR"
    r"|SESSION_(ID|ATTENDED)|(CHILD|MESSAGING|STARTER|PERSONS|PLUGIN)_\w+)"
    r"|CODEX_(THREAD_ID|SESSION_ID|TOOL_CALL_ID|SQLITE_HOME|CI|SANDBOX\w*)"
    # Set while a git hook runs, and they would point the agent's git at the user's checkout.
    r"|GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|PREFIX)"
)
_PLACEHOLDER = re.compile(r"\$\{(CTX_STATS_RUN_ID|CTX_STATS_RUN_DIR)\}")


def users_environment() -> dict[str, str]:
    return {k: v for k, v in os.environ.items() if not _OF_AN_ENCLOSING_SESSION.fullmatch(k)}


def own_variables(job: Job) -> dict[str, str]:
    """The run's, then the arm's. With CTX_STATS_HOME, a plugin's reports reach this run alone."""
    return _of_the_run(job) | filled_in(job.arm.env, job)


def filled_in(table: dict[str, Any], job: Job) -> dict[str, Any]:
    """Decoded JSON or TOML, with the run's id and folder in place of their names."""
    return {key: _filled_in(value, job) for key, value in table.items()}


def _filled_in(value: object, job: Job) -> object:
    if isinstance(value, dict):
        return filled_in(value, job)
    if isinstance(value, list):
        return [_filled_in(each, job) for each in value]
    if isinstance(value, str):
        return _PLACEHOLDER.sub(lambda found: _of_the_run(job)[found[1]], value)
    return value


def _of_the_run(job: Job) -> dict[str, str]:
    return {
        "CTX_STATS_RUN_ID": job.run_id,
        "CTX_STATS_RUN_DIR": str(job.plugin_data),
        "CTX_STATS_HOME": str(job.paths.state),
        "TMPDIR": str(job.temporary),
        "PWD": str(job.folder),
    }
