"""Gathers what the model wrote into requests.

A rollout gives a request's usage after its text and its calls, often after their results too.
The reply is logged then, but at the place of its first line. Old clients give the usage first.
"""

from ctxstats.events.log_entry import LogEntry
from ctxstats.events.precedence import corrected
from ctxstats.events.types import Purpose, Reply, Usage
from msgspec import Struct
from msgspec.structs import astuple, replace


class Prose(Struct, frozen=True):
    tokens: int = 0
    hedges: int = 0
    words: int = 0

    def __add__(self, other: "Prose") -> "Prose":
        return Prose(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))


NO_PROSE = Prose()


class Unbilled(Struct):
    id: str
    at: float
    position: int
    prose: Prose = NO_PROSE
    calls: bool = False


class Requests(Struct):
    model: str = ""
    unbilled: Unbilled | None = None
    billed_ahead: str = ""
    """A request whose usage came before anything that it wrote."""
    may_bill_ahead: bool = True
    """False once the log shows that its client is too new for that."""
    searches: int = 0
    """How many web searches the latest request has made, each of which has a fee."""
    last_without_calls: Reply | None = None
    context: int | None = None
    """Its size after the latest request, and after the one before."""
    earlier_context: int | None = None

    def wrote(
        self, entry: LogEntry, prose: Prose = NO_PROSE, *, call: bool = False, searches: int = 0
    ) -> str:
        """Note a line of the model's, and return the id of its request."""
        self.last_without_calls = None
        self.searches += searches
        if not self.may_bill_ahead:
            self.billed_ahead = ""
        if self.billed_ahead:
            if prose.tokens or searches:
                usage = Usage(web_searches=self.searches)
                entry.add(self._reply(entry, self.billed_ahead, usage, prose))
            return self.billed_ahead
        if self.unbilled is None:
            self.unbilled = Unbilled(entry.id, entry.envelope["at"], entry.envelope["position"])
        self.unbilled.prose += prose
        self.unbilled.calls |= call
        return self.unbilled.id

    def bill(self, entry: LogEntry, usage: Usage, *, is_floor: bool) -> None:
        written, self.unbilled = self.unbilled, None
        searches, self.searches = self.searches, 0
        if written:
            usage = replace(usage, web_searches=searches)
            reply = self._reply(entry, written.id, usage, written.prose)
            reply = replace(reply, at=written.at, position=written.position)
        else:
            reply = self._reply(entry, entry.id, usage, NO_PROSE)
        reply = replace(reply, output_is_floor=is_floor)
        entry.add(reply)
        self.billed_ahead = "" if written else entry.id
        self.last_without_calls = None if written and written.calls else reply
        self.earlier_context, self.context = self.context, usage.context + usage.output

    def end_turn(self) -> None:
        """What an interrupted request wrote is never billed, and is no part of the next one."""
        self.unbilled, self.billed_ahead, self.last_without_calls = None, "", None
        self.searches = 0

    def compact(self, entry: LogEntry, *, summarised: bool) -> int | None:
        """Mark the request that made the summary, if it was logged. Returns the context's size."""
        reply, before = self.last_without_calls, self.context
        if reply and (summarised or self.billed_ahead):
            entry.add(corrected(reply, purpose=Purpose.COMPACTION))
            before = self.earlier_context
        self.end_turn()
        self.context = None
        return before

    def _reply(self, entry: LogEntry, request: str, usage: Usage, prose: Prose) -> Reply:
        return Reply(
            id=entry.id,
            request=request,
            model=self.model,
            usage=usage,
            prose_tokens=prose.tokens,
            hedges=prose.hedges,
            words=prose.words,
            **entry.envelope,
        )
