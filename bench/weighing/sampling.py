"""Plays the sessions of one plugin, or of none, and takes as many timings as each figure needs.

The first session gives the tokens, and the timings of calls, stops and prompts. Later ones give
the timings of a start. The first run of anything warms it up, and its time is dropped.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from statistics import median

from msgspec import Struct, field

from ...clients.claude.scripted_session import (
    Launch,
    ScriptedSession,
    SessionFailedError,
    scripted_session,
)
from ...clients.claude.scripted_settings import TOOL_SEARCH
from ...clients.claude.stream_output import Observations, quoting
from ...events.inventory import TRIED_TOOLS, Hook
from ...events.moments import Moment
from ...signals.plugin_measurement import call_hooks
from ...stats.timings import as_delay, typical

_MIN_TIMINGS = 3
_RARE, _SLOW_MS = ("Grep", "Glob"), 700
"""These tools are skipped where another has the same hooks, and those are this slow."""
_ALIKE = 0.1
"""Tools with the same hooks share their timings if they are too few, and differ by less."""
_PRECISE_MS, _PRECISE_SHARE = 4, 0.05


class _Budget(Struct, frozen=True):
    """How long sampling goes on, once it has the fewest timings that give an interval."""

    seconds: float
    enough: int
    """With this many rounds, it stops as soon as the figures are precise."""
    most: int


_CALLS, _TURNS, _STARTS = _Budget(2, 4, 12), _Budget(1, 6, 15), _Budget(1, 5, 8)


class Samples(Struct):
    """What the sessions gave. Times are in milliseconds, and lists are empty until timed."""

    seen: Observations = field(default_factory=Observations)
    first_tokens: int | None = None
    """The size of the first request."""
    loaded_tokens: int | None = None
    """The same with no tool's schema deferred."""
    start_tokens: int = 0
    server_wait_ms: float = 0
    covering: dict[str, tuple[Hook, ...]] = {}
    """The hooks that each tried tool runs."""
    calls: dict[str, list[float]] = {}
    call_tokens: dict[str, list[dict[Moment, int]]] = {}
    prompts: list[float] = []
    prompt_tokens: list[int] = []
    stops: list[float] = []
    starts: list[float] = []
    """From the launch to the first request, and so with one prompt."""
    faults: list[str] = []

    def timings_of(self, tool: str) -> list[float]:
        """Return a tool's timings or, if they are too few, those of all tools that are like it."""
        own = self.calls.get(tool, [])
        if not 0 < len(own) < _MIN_TIMINGS:
            return own
        return [
            ms
            for other, theirs in self.calls.items()
            if theirs and self.covering[other] == self.covering[tool]
            if abs(median(theirs) - median(own)) <= _ALIKE * median(own)
            for ms in theirs
        ]


def sample(launch: Launch, hooks: Sequence[Hook], *, has_servers: bool) -> Samples:
    """Play the sessions. After a failure, the result holds what came before it."""
    samples = Samples()
    try:
        with scripted_session(launch, samples.seen) as session:
            samples.server_wait_ms = session.wait_for_servers()
            first = session.prompt().request
            samples.first_tokens, samples.start_tokens = first.tokens, samples.seen.start_tokens
            _time_calls(
                session, samples, [t for t in TRIED_TOOLS if t in first.tools], call_hooks(hooks)
            )
            _time_turns(session, samples)
        if has_servers and not samples.seen.server_faults(launch.timeout):
            samples.loaded_tokens = _tokens_with_all_tools(launch)
        # These come last: they end while a server may be connecting, and the client then takes it
        # for failed and skips it in later sessions.
        _time_starts(launch, samples)
    except SessionFailedError as error:
        samples.faults.append(str(error))
    except OSError as error:  # Such as a project that the plugin has deleted.
        samples.faults.append(quoting("could not be run to the end", str(error)))
    return samples


def _time_calls(
    session: ScriptedSession, samples: Samples, offered: list[str], hooks: list[Hook]
) -> None:
    covering = {tool: tuple(hook for hook in hooks if hook.matches(tool)) for tool in offered}
    # Where no hook is declared, every tool is tried: code that the client loads may be slow too.
    samples.covering = {tool: own for tool, own in covering.items() if own or not hooks}
    tools = list(samples.covering)
    # One call warms up each set of hooks.
    firsts = {samples.covering[tool]: tool for tool in reversed(tools)}.values()
    slow = [samples.covering[tool] for tool in firsts if session.call(tool).ms > _SLOW_MS]
    tools = [t for t in tools if t in firsts or t not in _RARE or samples.covering[t] not in slow]
    for has_time in _rounds(_CALLS, lambda: list(samples.calls.values())):
        wanted = [t for t in tools if has_time or len(samples.timings_of(t)) < _MIN_TIMINGS]
        if not wanted:
            break
        # The first tool gives the main figure, so it is timed twice as often while there is time.
        for tool in [*wanted, tools[0]] if has_time and samples.calls else wanted:
            _time_call(session, samples, tool)


def _time_call(session: ScriptedSession, samples: Samples, tool: str) -> None:
    step = session.call(tool)
    samples.calls.setdefault(tool, []).append(step.ms)
    samples.call_tokens.setdefault(tool, []).append(step.request.hook_tokens())
    if (error := step.request.tool_error) and not samples.faults:
        samples.faults.append(quoting(f"blocks a harmless call of {tool}", error))


def _time_turns(session: ScriptedSession, samples: Samples) -> None:
    can_time_stops = _finish_turn(session, samples) is not None
    for has_time in _rounds(_TURNS, lambda: [samples.prompts, samples.stops]):
        if not has_time and len(samples.prompts) >= _MIN_TIMINGS:
            break
        step = session.prompt()
        samples.prompts.append(step.ms)
        samples.prompt_tokens.append(step.request.new_tokens)
        if (ms := _finish_turn(session, samples)) is not None and can_time_stops:
            samples.stops.append(ms)


def _finish_turn(session: ScriptedSession, samples: Samples) -> float | None:
    """Return the time of a stop, or None if a hook made the model go on."""
    if (ms := session.stop()) is not None:
        return ms
    if session.stop() is None:
        raise SessionFailedError("does not let the model stop")
    if (fault := "makes the model go on after a stop") not in samples.faults:
        samples.faults.append(fault)
    return None


def _time_starts(launch: Launch, samples: Samples) -> None:
    for has_time in _rounds(_STARTS, lambda: [samples.starts]):
        if not has_time and len(samples.starts) >= _MIN_TIMINGS:
            break
        with scripted_session(launch, samples.seen) as session:
            samples.starts.append(session.prompt().ms)


def _tokens_with_all_tools(launch: Launch) -> int | None:
    """Return the size of a first request with no tool deferred, or None if a server failed."""
    seen = Observations()
    undeferred = launch._replace(env={**launch.env, TOOL_SEARCH: "false"})
    with scripted_session(undeferred, seen) as session:
        session.wait_for_servers()
        return None if seen.server_faults(launch.timeout) else session.prompt().request.tokens


def _rounds(budget: _Budget, timings: Callable[[], list[list[float]]]) -> Iterator[bool]:
    """Yield before each round whether the budget would cover it. End once no more is needed."""
    began = time.monotonic()
    for done in range(budget.most):
        if done >= budget.enough and all(map(_is_precise, timings())):
            return
        spent = time.monotonic() - began
        yield spent + spent / max(done, 1) < budget.seconds


def _is_precise(timings: list[float]) -> bool:
    if len(timings) < _MIN_TIMINGS:
        return not timings
    time_taken = as_delay(typical(timings))
    return time_taken.high_ms - time_taken.ms <= max(_PRECISE_MS, _PRECISE_SHARE * time_taken.ms)
