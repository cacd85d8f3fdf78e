"""Setting up our recorder's hooks and our runtime for one run, with all state in its own folder."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..clients.driver_interface import Additions
from ..core import server_names
from ..core.config import load_config
from ..core.errors import UserError
from ..core.paths import Paths
from ..daemon.runtime_supervisor import supervise_hook_server
from ..hooks.install import hook_entries, mcp_entry, runtime_hooks, script_files
from ..runtime import installation, switches
from ..runtime.index import refresh
from ..runtime.parts import SERVER, Part
from ..runtime.server_control import wait_until_listening
from ..runtime.workspace import Workspace
from .suite import Arm

# Each of our tools is allowed only with the client's tool that does the same, so that the runtime
# can do nothing that the suite denies to the baseline.
_EQUIVALENT_TOOLS = {
    "ctx_execute": "Bash",
    "ctx_read": "Read",
    "ctx_search": "Read",
    "ctx_fetch": "WebFetch",
}


def install(paths: Paths, arm: Arm, allowed_tools: list[str], client_version: str) -> Additions:
    """Write the recorder's script, and return what the client's configuration needs for us."""
    version = tuple(map(int, client_version.split(".")))
    # No daemon starts: the spool is read once the run is over.
    script_files.install_recorder(paths, launch=["true"])
    additions = Additions(hook_entries.handlers(script_files.hook_command(paths), version))
    if arm.runtime:
        hooks = installation.hooks_for(arm.parts, load_config(paths))
        handlers = runtime_hooks.handlers(paths, hooks, version)
        additions.settings = {
            "hooks": {event: [hook_entries.group_of(each)] for event, each in handlers.items()},
            "env": {switches.OFF_VARIABLE: ""},
        }
    if Part.TOOLS in arm.parts:
        own_state = {"env": {"CTX_STATS_HOME": str(paths.state)}}
        additions.servers = {SERVER: mcp_entry.entry(server_names.RUNTIME) | own_state}
        tools = (ours for ours, theirs in _EQUIVALENT_TOOLS.items() if theirs in allowed_tools)
        additions.allowed_tools = [f"mcp__{SERVER}__{tool}" for tool in tools]
    return additions


def runtime_events(paths: Paths, arm: Arm) -> list[str]:
    """Return the hook events that the arm's parts of the runtime answer."""
    return [hook.event for hook in installation.hooks_for(arm.parts, load_config(paths))]


@contextmanager
def serve_runtime(paths: Paths, arm: Arm, folder: Path) -> Iterator[None]:
    """Keep the runtime's hook server running, if the arm uses it. A run has no daemon to do so."""
    if not arm.runtime:
        yield
        return
    parts = arm.parts
    if (theirs := Paths.from_environment().config).is_file() and theirs != paths.config:
        shutil.copyfile(theirs, paths.config)
    switches.save(paths, switches.Switches(parts))
    config = load_config(paths)
    installation.install_script(parts, paths, config)
    if Part.PACKS in parts and config.store.text:
        # A prompt never waits for the index, so a run that began without one would get no pack.
        with refresh.open_complete_index(Workspace.at(folder, paths, config), lambda _: None):
            pass
    try:
        with supervise_hook_server(paths):
            if not wait_until_listening(paths):
                raise UserError("The runtime did not start. `ctx-stats doctor` may tell why.")
            yield
    finally:
        if paths.runtime_socket.parent != paths.state:
            shutil.rmtree(paths.runtime_socket.parent, ignore_errors=True)
