"""Says whose each hook run, injection and server is: by the inventory, or else by a profile.

A log names a hook only by its command, which two plugins may spell alike. So an answer is a tuple
of every owner that it could be.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import groupby, zip_longest
from typing import NamedTuple

from ...events.inventory import PLUGIN_ROOT, Extension, Hook
from ...events.types import HookRun, Injection, InventoryTaken, ToolsOffered
from ..bill import BillKind
from ..declare import Analysis
from ..display_names import GUARD, RECORDER, bill_label, hook_name
from ..records import UNKNOWN_PLUGIN, Call, Request, by_time
from .presence import plugins
from .timeline import Thread, copies, steps_of, threads

SLACK_SECONDS = 0.25
"""Our hook runs beside the others, so a quick one can end before ours has noted the time."""

_PLUGIN_SERVER = "plugin_"


class Owner(NamedTuple):
    kind: BillKind
    name: str

    @property
    def label(self) -> str:
        return bill_label(self.kind, self.name)


class InForce(NamedTuple):
    """The hooks in force from some time on."""

    at: float
    by_event: dict[str, list[tuple[Owner, Hook]]]
    respelled: list[tuple[Owner, Hook]]
    """Hooks of `by_event` whose command has been rewritten since. Either spelling may run."""
    is_headless: bool

    def hooks_of(self, event: str, tool: str) -> list[tuple[Owner, Hook]]:
        """Return the hooks that a log could name for this event and, if it is known, tool."""
        hooks = (*self.by_event.get(event, ()), *self.respelled)
        return [(o, h) for o, h in hooks if h.event == event and (not tool or h.matches(tool))]


def inventories(analysis: Analysis) -> list[InventoryTaken]:
    """Return the inventories in order, less the additions that can't be joined to their start's."""
    found, start = [], None
    for taken in sorted(analysis.session.all(InventoryTaken), key=by_time):
        start = start if taken.is_addition else taken
        if start and taken.has_flags == start.has_flags:
            found.append(taken)
    return found


class Owners:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._profiled = set(analysis.get(plugins))
        self.extensions: dict[Owner, list[Extension]] = defaultdict(list)
        """What the inventories list of each owner, the latest last. Ours is left out."""
        self._periods: list[InForce] = []
        self._of_server: dict[str, str] = {}
        for taken in analysis.get(inventories):
            self._add_inventory(taken)
        self._own_names: dict[str, str] = {}
        self._find_own_names()

    def in_force(self, at: float) -> InForce | None:
        index = bisect_right(self._periods, at + SLACK_SECONDS, key=lambda period: period.at)
        session = self._analysis.session
        # What a fork copied is from before its own start, when most likely the same was in force.
        is_copied = session.forked and at < (session.info.started_at or 0)
        return self._periods[max(index - 1, 0)] if index or (is_copied and self._periods) else None

    def profiled(self, profile: str) -> Owner:
        """Return the plugin that a profile or a report names, under its own name."""
        return Owner("plugin", self._own_names.get(profile, profile))

    def of_server(self, server: str) -> Owner:
        if plugin := self._of_server.get(server):
            return Owner("plugin", plugin)
        plugin, _, own_name = server.removeprefix(_PLUGIN_SERVER).partition("_")
        is_a_plugins = server.startswith(_PLUGIN_SERVER) and plugin and own_name
        return Owner("plugin", plugin) if is_a_plugins else Owner("mcp_server", server)

    def of_run(self, run: HookRun) -> tuple[Owner, ...]:
        listed = self._listed_for(run)
        if run.plugin and (run.mark or (not listed and run.plugin in self._profiled)):
            return (self.profiled(run.plugin),)
        return listed or (Owner("hook", run.command),)

    def of_injection(self, injection: Injection) -> tuple[Owner, ...]:
        if injection.plugin:
            return (self.profiled(injection.plugin),)
        return self._of_injection.get(injection.id, ())

    def of_refusal(self, call: Call) -> tuple[Owner, ...]:
        """Return whose hook refused a call. That one logs no run."""
        if call.decided_by not in ("", UNKNOWN_PLUGIN):
            return (self.profiled(call.decided_by),)
        if call.output and call.output.hook_plugin:
            return (Owner("plugin", call.output.hook_plugin),)
        period, logged = self.in_force(call.at), {run.command for run in call.hook_runs}
        hooks = period.hooks_of("PreToolUse", call.input.tool) if period else []
        return _distinct(o for o, hook in hooks if hook.moment and hook.log_name not in logged)

    def plugin_of(self, injection: Injection) -> str | None:
        """Return the plugin that injected this text, if that is certain."""
        possible = self.of_injection(injection)
        return possible[0].name if len(possible) == 1 and possible[0].kind == "plugin" else None

    def _add_inventory(self, taken: InventoryTaken) -> None:
        before = self._periods[-1] if taken.is_addition and self._periods else None
        by_event = defaultdict(
            list, {e: [*h] for e, h in before.by_event.items()} if before else {}
        )
        respelled = [*before.respelled] if before else []
        known = {(owner, h.event, h.matcher) for hooks in by_event.values() for owner, h in hooks}
        for extension in taken.extensions:
            if owner := self._owner_of(extension):
                self.extensions[owner].append(extension)
                for hook in extension.hooks:
                    is_known = (owner, hook.event, hook.matcher) in known
                    (respelled if is_known else by_event[hook.event]).append((owner, hook))
                if owner.kind == "plugin":
                    self._of_server |= dict.fromkeys(extension.servers, owner.name)
        self._periods.append(InForce(taken.at, by_event, respelled, (before or taken).is_headless))

    def _owner_of(self, extension: Extension) -> Owner | None:
        if extension.kind == "plugin":
            return Owner("plugin", extension.name)
        if extension.kind == "mcp_server":
            return Owner("mcp_server", extension.name)
        if extension.kind != "hook" or hook_name(extension.name) == RECORDER:
            return None
        if hook_name(extension.name) == GUARD:
            return Owner("hook", GUARD)  # One bill for its hooks of all events.
        # A profile's pattern may fit a stranger's command too.
        guess = self._analysis.session.config.profiles.find_hook_owner(extension.name)
        is_sure = guess and (guess in self._profiled or guess in extension.name)
        return Owner("plugin", guess) if is_sure else Owner("hook", extension.name)

    def _find_own_names(self) -> None:
        """Join each profile to the installed plugin whose server or hook it recognised."""
        analysis = self._analysis
        servers = {each.server: each.plugin for each in analysis.session.all(ToolsOffered)}
        servers = {server: profile for server, profile in servers.items() if profile}
        servers |= {c.input.server: c.input.plugin for c in analysis.calls if c.input.plugin}
        for server, profile in sorted(servers.items()):
            if self._of_server.setdefault(server, profile) != profile:
                self._own_names[profile] = self._of_server[server]
        for run in sorted(analysis.session.all(HookRun), key=by_time) if self._periods else ():
            listed = self._listed_for(run) if run.mark else ()
            if len(listed) == 1 and listed[0].kind == "plugin":
                self._own_names.setdefault(run.plugin, listed[0].name)
        for profile in [name for name in self._own_names if ("plugin", name) in self.extensions]:
            del self._own_names[profile]

    def _listed_for(self, run: HookRun) -> tuple[Owner, ...]:
        """Return the owners of the hooks in force that this could be a run of."""
        if not (period := self.in_force(run.at)):
            return ()
        call = self._analysis.session.call(run.call)
        hooks = period.hooks_of(run.hook, call.input.tool if call else "")
        if not run.command:
            return _distinct(owner for owner, _ in hooks)
        named = _named(run.command, hooks)
        if named or PLUGIN_ROOT not in run.command:
            return named
        return _distinct(owner for owner, _ in hooks if owner.kind == "plugin")

    @cached_property
    def _of_injection(self) -> dict[str, tuple[Owner, ...]]:
        found: dict[str, tuple[Owner, ...]] = {}
        copied = Thread(list(steps_of(self._analysis.get(copies))))
        for thread in (*self._analysis.get(threads).values(), copied):
            for _, steps in groupby(thread.steps, key=lambda step: isinstance(step, Request)):
                batch = [step for step in steps if isinstance(step, HookRun | Injection)]
                found.update(self._match_batch(batch))
        return found

    def _match_batch(
        self, batch: list[HookRun | Injection]
    ) -> Iterator[tuple[str, tuple[Owner, ...]]]:
        """Match the injections between two requests to the runs that printed them."""
        printed: dict[str, list[HookRun]] = defaultdict(list)
        for run in batch:
            if isinstance(run, HookRun) and run.added_tokens and not run.mark:
                printed[run.hook].append(run)
        logged = {(run.hook, run.command) for runs in printed.values() for run in runs}
        injections = [each for each in batch if isinstance(each, Injection) and not each.plugin]
        for injection, following in zip_longest(injections, injections[1:]):
            if found := _printer_of(injection, printed[injection.hook]):
                printed[injection.hook].remove(found)
                yield injection.id, self.of_run(found)
                continue
            # A Stop hook's objection is sent twice, and only the second time with its command.
            is_repeated = following and injection.hook == following.hook == "Stop"
            named = following if is_repeated and not injection.hint.command else injection
            yield injection.id, self._unlogged(named, logged)

    def _unlogged(self, injection: Injection, logged: set[tuple[str, str]]) -> tuple[Owner, ...]:
        """Return who could have injected a text that has no run, as a prompt's JSON has none."""
        hint, period = injection.hint, self.in_force(injection.at)
        hooks = period.hooks_of(injection.hook, hint.tool) if period else []
        if hint.command:
            return _named(hint.command, hooks) or (Owner("hook", hint.command),)
        return _distinct(
            owner
            for owner, hook in hooks
            if hook.is_async == hint.is_async and (hook.event, hook.log_name) not in logged
        )


def _printer_of(injection: Injection, runs: list[HookRun]) -> HookRun | None:
    if injection.hint.command or injection.hint.is_async:
        return None
    # The log has only the start of a text that went to a file.
    largest = max(runs, key=lambda run: run.added_tokens, default=None)
    same = (run for run in runs if run.added_tokens == injection.tokens)
    return next(same, largest if injection.spilled else None)


def _named(command: str, hooks: list[tuple[Owner, Hook]]) -> tuple[Owner, ...]:
    """Return the owners of the hooks that a log would call this."""
    return _distinct(owner for owner, hook in hooks if command in (hook.command, hook.label))


def _distinct(owners: Iterable[Owner]) -> tuple[Owner, ...]:
    return tuple(sorted(set(owners)))
