"""Weighs plugins one after another, each alone in a new home, against one shared baseline."""

import json
import re
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from ...clients.claude import hook_support, scripted_settings
from ...clients.claude.inventory import FoundPlugin
from ...clients.claude.scripted_session import Launch
from ...clients.claude.stream_output import quoting
from ...core.errors import UserError
from ...signals.plugin_measurement import PluginMeasurement
from . import throwaway
from .figures import measurement, unmeasured
from .sampling import Samples, sample

_SECONDS_IN_ALL, _TIMEOUTS_IN_ALL = 60, 6  # One plugin's time is the longer of the two.
_ELSEWHERE = "Measure on a machine that is not managed so."
_RECORDER = re.compile(r"ctx-stats/[\w/]*record\.sh")


def usable_client(*, isolated: bool, advice: str = _ELSEWHERE) -> str:
    """Return the user's `claude`, unless this machine's settings would make a run unsafe."""
    program = hook_support.required_program()
    for file, values in scripted_settings.machine_settings():
        if keys := scripted_settings.redirecting_keys(values, isolated=isolated):
            raise UserError(
                f"{file} sets {', '.join(keys)}, which we can't override, so a run could reach a "
                f"real model. {advice}"
            )
        if _RECORDER.search(json.dumps(values.get("hooks"))):
            raise UserError(f"{file} would have the runs recorded as your sessions. {advice}")
    return program


def weigh(
    plugins: Sequence[FoundPlugin],
    program: str,
    *,
    isolated: bool,
    timeout: float,
    on_progress: Callable[[str], None],
) -> list[PluginMeasurement]:
    """Return a measurement for each plugin. Raises UserError if the client fails by itself."""
    with throwaway.scratch_folder() as scratch:
        runner = _Runner(scratch, program, isolated, timeout, plugins)
        found = []
        for plugin in plugins:
            on_progress(plugin.extension.name)
            found.append(runner.weigh(plugin))
        return found


class _Runner:
    def __init__(
        self,
        scratch: Path,
        program: str,
        isolated: bool,
        timeout: float,
        plugins: Sequence[FoundPlugin],
    ) -> None:
        self._scratch, self._program = scratch, program
        self._isolated, self._timeout = isolated, timeout
        self._has_servers = any(each.extension.servers for each in plugins)
        self._baseline: Samples | None = None
        # Every home has the same path, since requests hold it.
        self._home = scratch / "home"

    def weigh(self, plugin: FoundPlugin) -> PluginMeasurement:
        own = plugin.extension
        if own.problem:
            return unmeasured(own, f"is broken: {own.problem.rstrip('.')}")
        baseline = self._baseline = self._baseline or self._sample_baseline()
        # Without a manifest, a plugin takes its folder's name.
        copy = self._home / "plugins" / re.sub(r"^\.|[^\w.-]", "-", own.name)[:60]
        launch = self._new_home()._replace(plugin=copy)
        try:
            throwaway.copy_plugin(plugin.folder, copy, self._scratch)
            if own.source:
                scripted_settings.add_marketplace_entry(own, copy)
        except (throwaway.CopyError, OSError) as error:
            return unmeasured(own, quoting("was not run", str(error)))
        deadline = time.monotonic() + max(_TIMEOUTS_IN_ALL * self._timeout, _SECONDS_IN_ALL)
        samples = sample(
            launch._replace(deadline=deadline), own.hooks, has_servers=bool(own.servers)
        )
        return measurement(own, samples, baseline, self._timeout)

    def _sample_baseline(self) -> Samples:
        launch = self._new_home()
        # A short limit is meant for plugins, and must not fail a slow machine's client.
        patient = launch._replace(timeout=max(launch.timeout, 30))
        samples = sample(patient, (), has_servers=self._has_servers)
        if samples.faults:
            raise UserError(
                f"Nothing can be measured: even with no plugin, a session {samples.faults[0]}.",
                f"Check that `{self._program}` is up to date, and starts with another HOME.",
            )
        return samples

    def _new_home(self) -> Launch:
        throwaway.remove(self._home)
        project = throwaway.make_home(self._home)
        env = throwaway.environment(self._home) | scripted_settings.client_variables(self._home)
        return Launch(self._program, project, env, None, self._isolated, self._timeout)
