"""An arm with `runtime`: our own runtime, with all its state in the run's own folder."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ctxstats.bench.agents.job import Job
from ctxstats.clients.claude import hook_support
from ctxstats.core import server_names
from ctxstats.core.config import load_config
from ctxstats.core.errors import UserError
from ctxstats.core.paths import Paths
from ctxstats.daemon.runtime_supervisor import supervise_hook_server
from ctxstats.hooks.install import answering, hook_entries, mcp_entry
from ctxstats.runtime import installation, switches
from ctxstats.runtime.index import refresh
from ctxstats.runtime.parts import SERVER, Part
from ctxstats.runtime.server_control import wait_until_listening
from ctxstats.runtime.workspace import Workspace

# No tool of ours may do what the suite denies to the baseline.
_STANDS_IN_FOR = {
    "ctx_execute": "Bash",
    "ctx_read": "Read",
    "ctx_search": "Read",
    "ctx_fetch": "WebFetch",
}


@contextmanager
def answered(job: Job) -> Iterator[None]:
    """A run has no daemon, so the runner keeps the answering process itself."""
    if not job.arm.runtime:
        yield
        return
    paths, parts = job.paths, job.arm.parts
    if (theirs := Paths.from_environment().config).is_file() and theirs != paths.config:
        shutil.copyfile(theirs, paths.config)
    switches.save(paths, switches.Switches(parts))
    config = load_config(paths)
    installation.install_script(parts, paths, config)
    if Part.PACKS in parts and config.store.text:
        # A prompt never waits for the index, so a run that began without one would get no pack.
        with refresh.open_complete_index(Workspace.at(job.folder, paths, config), lambda _: None):
            pass
    try:
        with supervise_hook_server(paths):
            if not wait_until_listening(paths):
                raise UserError("The runtime did not start. `ctx-stats doctor` may tell why.")
            yield
    finally:
        if paths.runtime_socket.parent != paths.state:
            shutil.rmtree(paths.runtime_socket.parent, ignore_errors=True)


def settings(job: Job, version: hook_support.Version) -> dict[str, Any]:
    if not job.arm.runtime:
        return {}
    hooks = installation.hooks_for(job.arm.parts, load_config(job.paths))
    handlers = answering.handlers(job.paths, hooks, version)
    return {
        "hooks": {event: [hook_entries.group_of(handler)] for event, handler in handlers.items()},
        "env": {switches.OFF_VARIABLE: ""},
    }


def hook_events(job: Job) -> list[str]:
    return [hook.event for hook in installation.hooks_for(job.arm.parts, load_config(job.paths))]


def servers(job: Job) -> dict[str, Any]:
    if Part.TOOLS not in job.arm.parts:
        return {}
    own_state = {"env": {"CTX_STATS_HOME": str(job.paths.state)}}
    return {SERVER: mcp_entry.entry(server_names.RUNTIME) | own_state}


def allowed_tools(job: Job) -> list[str]:
    allowed = job.allowed_tools if Part.TOOLS in job.arm.parts else ()
    return [
        f"mcp__{SERVER}__{ours}" for ours, theirs in _STANDS_IN_FOR.items() if theirs in allowed
    ]
