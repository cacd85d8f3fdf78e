"""Checks that a fix works, by running the user's client with it and without in a mirror.

A default can depend on the login, which a scripted session lacks. So for a cache or a model, the
run without the fix has another value in the same place.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from ...clients.claude import switches
from ...clients.claude.inventory import Setup
from ...clients.claude.scripted_model import ModelRequest
from ...clients.claude.scripted_session import (
    ScriptedSession,
    SessionFailedError,
    scripted_session,
)
from ...clients.claude.stream_output import Observations
from ...core import network_namespace
from ...core.errors import UserError
from ...events.changes import LIFETIMES, Change, Lever
from ..weighing import throwaway
from ..weighing.runner import usable_client
from . import overrides
from .edits import Values
from .mirror import AGENT, Mirror, temporary_folder
from .targets import MODEL_ALIASES, Target

_MARGIN_TOKENS = 1_000
_OF_SUBAGENTS = (Lever.SUBAGENT_CACHE, Lever.SUBAGENT_MODEL)


class Effect(NamedTuple):
    finding: str
    """A sentence."""
    tokens_removed: int | None = None


class CannotCheckError(UserError):
    """The client can't be run here, or a scripted session failed."""


class _NoEffectError(Exception):
    """The message says what the client did instead."""


def check(target: Target, setup: Setup, scope: str) -> Effect:
    """Return what the fix does in the `user` or `local` settings. Raises UserError if nothing."""
    lever = target.change.lever
    try:
        with _mirrored(setup, scope) as client:
            client.mirror.add(target)
            if lever.removes:
                return _removal(client, target)
            if lever is Lever.COMPACT_AT:
                return _compaction(client, target)
            if lever in (Lever.CACHE, Lever.SUBAGENT_CACHE):
                return _cache(client, target)
            return _model(client, target)
    except _NoEffectError as error:
        causes = overrides.causes(target, setup, scope)
        raise UserError(
            f"{target.change.id} does not work on your Claude Code, so it was not applied: "
            f"{error}.",
            " ".join(causes) or None,
        ) from None


def built_in(setup: Setup, kind: str) -> list[str]:
    """Return the client's own skills or agents, given `skill` or `agent`: none if it won't run."""
    try:
        with _mirrored(setup, "user", is_bare=True) as client, client.session({}) as session:
            session.prompt()
            session.stop()
    except CannotCheckError:
        return []
    return client.seen.skills if kind == "skill" else client.seen.agents


class _Client:
    """Starts sessions in a mirror. `seen` is of the latest."""

    def __init__(self, mirror: Mirror, program: str, isolated: bool) -> None:
        self.mirror, self._program, self._isolated = mirror, program, isolated
        self.seen = Observations()

    @contextmanager
    def session(self, setting: Values) -> Iterator[ScriptedSession]:
        self.seen = Observations()
        launch = self.mirror.launch(self._program, self._isolated, setting)
        with scripted_session(launch, self.seen) as session:
            yield session

    def request(self, change: Change) -> ModelRequest:
        """Return the first request with this change: a subagent's, if the change is to those."""
        with self.session(switches.settings_for(change) or {}) as session:
            first = session.prompt().request
            return session.delegate(AGENT) if change.lever in _OF_SUBAGENTS else first

    def first_tokens(self, setting: Values) -> int:
        with self.session(setting) as session:
            session.wait_for_servers()
            tokens = session.prompt().request.tokens
            session.wait_for_servers()  # Its answer follows the line that lists the plugins.
        return tokens


@contextmanager
def _mirrored(setup: Setup, scope: str, *, is_bare: bool = False) -> Iterator[_Client]:
    isolated = network_namespace.is_available()
    try:
        program = usable_client(isolated=isolated, advice="")
    except UserError as error:
        raise CannotCheckError(str(error).strip()) from error
    if is_bare:
        setup = Setup(setup.config, setup.project, ["--setting-sources", ""])
    try:
        with throwaway.scratch_folder(temporary_folder()) as scratch:
            yield _Client(Mirror(scratch, setup, scope), program, isolated)
    except SessionFailedError as error:
        raise CannotCheckError(f"A scripted session {error}.") from error
    except throwaway.CopyError as error:
        raise CannotCheckError(f"The plugin {error}.") from error
    except OSError as error:
        raise CannotCheckError(f"A scripted session can't be set up: {error}.") from error


def _removal(client: _Client, target: Target) -> Effect:
    lever, name = target.change
    # The run with the fix is first, so that nothing that a plugin leaves behind is in it.
    after, seen_after = client.first_tokens(target.setting), client.seen
    removed, seen = client.first_tokens({}) - after, client.seen
    if removed < 0:
        raise _NoEffectError(f"it makes each request ~{-removed:,} tokens larger")
    if lever is Lever.NO_PLUGIN and target.plugin:
        if name not in seen.plugins:
            raise CannotCheckError(
                f"In a scripted session, {name} {seen.load_fault or 'does not load'}."
            )
        if name in seen_after.plugins:
            raise _NoEffectError("the plugin is still loaded")
        if seen.server_faults(0):
            return Effect(
                "The plugin is no longer loaded. Its size is unknown, since one of its servers "
                "does not start in a throw-away home."
            )
        if not removed and target.plugin.extension.hooks:
            return Effect("The plugin's hooks no longer run. A first request is the same size.", 0)
    if not removed:
        raise _NoEffectError("requests are the same size with the setting and without")
    if lever is Lever.NO_SERVER:
        return Effect(
            "A stub of the server's name is no longer in requests. Its own size was not measured."
        )
    if client.mirror.is_loaded_on_demand:
        return Effect(f"Requests that would have loaded the file are ~{removed:,} tokens smaller.")
    return Effect(f"Each request is ~{removed:,} tokens smaller.", removed)


def _compaction(client: _Client, target: Target) -> Effect:
    below, above = (target.change.tokens + step for step in (-_MARGIN_TOKENS, _MARGIN_TOKENS))

    def fault(setting: Values) -> str | None:
        with client.session(setting) as session:
            if session.compacts_at(below):
                return f"it compacts at {below:,} tokens already"
            return (
                None if session.compacts_at(above) else f"it does not compact at {above:,} tokens"
            )

    if found := fault(target.setting):
        raise _NoEffectError(found)
    if not fault({}):
        raise _NoEffectError("it compacts at that size without the fix too")
    return Effect(f"It compacts at {above:,} tokens, and not at {below:,}.")


def _cache(client: _Client, target: Target) -> Effect:
    change = target.change
    whose = "a subagent's requests" if change.lever in _OF_SUBAGENTS else "requests"
    other = change._replace(value=next(each for each in LIFETIMES if each != change.value))
    client.mirror.add_agent("inherit")
    if (found := client.request(change).cache_lifetime) != change.value:
        raise _NoEffectError(f"{whose} ask for {f'a cache of {found}' if found else 'no cache'}")
    if client.request(other).cache_lifetime == found:
        raise _NoEffectError(f"{whose} ask for a cache of {found}, whatever this setting says")
    return Effect(f"{whose.capitalize()} ask for a cache of {found}.")


def _model(client: _Client, target: Target) -> Effect:
    change = target.change
    whose = "a subagent's requests" if change.lever in _OF_SUBAGENTS else "requests"
    name = change.value.lower().removesuffix("[1m]")
    other = change._replace(value="sonnet" if "haiku" in name else "haiku")
    client.mirror.add_agent(other.value)
    found = client.request(change).model
    if name not in MODEL_ALIASES and name not in found.lower():
        raise _NoEffectError(f"{whose} go to {found}")
    if client.request(other).model == found:
        raise _NoEffectError(f"{whose} go to {found}, whatever this setting says")
    return Effect(f"{whose.capitalize()} go to {found}.")
