"""What a running session has spent, read from its logs as they grow."""

import time
from collections import Counter

from msgspec.structs import replace

from ..clients.claude.guard_protocol import SCHEDULING_TOOLS
from ..daemon.ingest.discovery import LogFile, session_logs
from ..daemon.ingest.logfile import read_chunk
from ..events.guard_messages import ColdCache
from ..events.types import MAIN, Outcome, Purpose, Usage
from ..settings.loading import Settings
from ..signals.aggregates import Sums
from ..signals.analysis.context.breaks import cache_lifetime
from ..signals.declare import Analysis
from ..signals.prices import PICO
from ..signals.records import Call, Request
from ..signals.sections.token_usage import api_cost_usd, unpriced_models
from ..signals.session import Session
from ..store.rows import Batch, SourceRow
from .rules import Spent

_CHUNK_BYTES = 2_000_000
_LARGEST_WINDOW = 1_000_000  # For a client that does not give the size of its context window.
_LONGEST_OUTPUT = 128_000


def _is_copy(request: Request) -> bool:
    """Return whether a fork copied this request from the session that paid for it."""
    return bool(request.lines[0].origin)


_copied_cost = Sums(Request, lambda r: (("", (r.cost or 0) * _is_copy(r)),))
_replies = Sums(Request, lambda r: ((r.agent, r.purpose is Purpose.TURN and not _is_copy(r)),))
_modes = Sums(Request, lambda r: (((r.model, r.usage.fast, r.usage.region), 1),))
_spawning_calls = Sums(
    Call, lambda c: ((c.id, bool(c.result and c.result.spawned and not c.result.origin)),)
)


class Spending:
    """One session's logs, with its subagents'. The cost is the signal `usage.api_cost_usd`."""

    def __init__(self, session: str, transcript: str, settings: Settings) -> None:
        self.settings = settings
        self.transcript = transcript
        self._session = Session(session, settings.signal_config)
        self._sources: dict[str, SourceRow] = {}
        self._admitted: set[str] = set()
        self._announced: set[tuple[str, bool, str]] = set()
        self._window = 0
        self._switched_to, self._switched_at = "", 0.0

    def read_new(self) -> None:
        for log in session_logs(self.transcript):
            known = self._sources.get(log.path)
            if not known or (known.size, known.mtime_ns) != (log.size, log.mtime_ns):
                self._read_to_end(log, known)

    def _read_to_end(self, log: LogFile, row: SourceRow | None) -> None:
        while True:
            batch, rules = Batch(), self.settings.rules
            row, _ = read_chunk(log, row and row.cursor, rules, batch, _CHUNK_BYTES, lambda _: "")
            self._sources[log.path] = row
            self._session.apply(event for events in batch.events.values() for event in events)
            if row.is_finished:
                return

    def note_model(self, model: str, context_window: int | None) -> None:
        """Note a model that an agent uses, which its log may not show yet."""
        self._announced |= {(model, False, "")} if model else set()
        self._window = max(self._window, context_window or _LARGEST_WINDOW)

    def note_switch(self, model: str) -> None:
        """Note the model of the main thread's next request."""
        self._switched_to, self._switched_at = model, time.time()

    def admit_subagent(self, call: str) -> None:
        """Count a subagent from its call on, since several may start before any is logged."""
        self._admitted.add(call)

    @property
    def replies(self) -> Counter[str]:
        """How many replies each agent's log holds."""
        return self._session.total(_replies)

    @property
    def unpriced_models(self) -> list[str]:
        return unpriced_models(Analysis(self._session, time.time()))

    @property
    def has_scheduled_prompts(self) -> bool:
        return any(call.input.tool in SCHEDULING_TOOLS for call in self._session.all(Call))

    def spent(self) -> Spent:
        reading = Analysis(self._session, time.time()).read(api_cost_usd)
        cost = None
        if isinstance(reading.value, int | float):
            cost = round(reading.value - self._session.total(_copied_cost).total() / PICO, 9)
        return Spent(cost, reading.reason, self._subagents(), self.replies.total())

    def _subagents(self) -> int:
        """Count them by their calls and by their logs: a skill or a workflow needs no such call."""
        self._admitted = {call for call in self._admitted if not self._has_failed(call)}
        calls = self._admitted.union(self._session.total(_spawning_calls))
        return max(len(calls), len(self.replies.keys() - {MAIN}))

    def _has_failed(self, call_id: str) -> bool:
        call = self._session.call(call_id)
        return bool(call and call.result and call.outcome is not Outcome.OK)

    def costliest_request_usd(self) -> float:
        """Return the most that one request can cost: a full window, uncached, and a full reply."""
        window = self._window or _LARGEST_WINDOW
        full = Usage(output=_LONGEST_OUTPUT, cache_write=window, cache_write_1h=window)
        costs = [0]
        for model, fast, region in self._announced.union(self._session.total(_modes)):
            # The user's own prices may have no rate for the cache.
            for tokens in (full, Usage(input=window, output=_LONGEST_OUTPUT)):
                usage = replace(tokens, fast=fast, region=region)
                if rates := self._session.config.prices.rates(model, time.time(), usage):
                    costs.append(rates.cost(usage))
        return max(costs) / PICO

    @property
    def has_turns(self) -> bool:
        return self._session.info.latest_turn is not None

    def cold_cache(self, now: float) -> ColdCache | None:
        """Return the main thread's cache, if it has expired and no compaction has replaced it."""
        session, latest = self._session, self._session.info.latest_turn
        if not latest or not (request := session.request(latest.request)):
            return None
        if any(each.agent == MAIN and each.at >= request.at for each in session.compactions):
            return None
        turns = (r for r in session.all(Request) if r.agent == MAIN and r.purpose is Purpose.TURN)
        writes = [turn for turn in turns if turn.usage.cache_write]
        if not writes:
            return None  # Nothing tells how long this provider keeps its cache, if it has one.
        written = max(writes, key=lambda turn: turn.position).usage
        lifetime, tokens = cache_lifetime(written), request.usage.context + request.usage.output
        if now - request.at <= lifetime:
            return None
        mode = Usage(fast=written.fast, tier=written.tier, region=written.region)
        for_an_hour = tokens if written.cache_write_1h else 0
        cold = replace(mode, cache_write=tokens, cache_write_1h=for_an_hour)
        warm = replace(mode, cache_read=tokens)
        model = self._switched_to if self._switched_at > request.at else request.model
        rewrite, read = (self._price(model, usage, now) for usage in (cold, warm))
        return ColdCache(request.at, tokens, rewrite, read, lifetime, model)

    def _price(self, model: str, usage: Usage, now: float) -> float | None:
        rates = self._session.config.prices.rates(model, now, usage)
        return rates.cost(usage) / PICO if rates else None
