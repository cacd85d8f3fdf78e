"""What one plugin, hook or MCP server cost: in one session as it is stored, or in many added up."""

from enum import StrEnum
from typing import Literal

from msgspec import Struct

from ..events.moments import Moment

BillKind = Literal["plugin", "hook", "mcp_server", "skills"]

_MIN_MARGIN_MS, _MARGIN = 20, 0.15


class Told(StrEnum):
    """How a hook's time on one occasion is known, or why it is not."""

    TIMED = "timed"
    """The client logged it."""
    ALONE = "alone"
    """The session waited, and no other hook could have been the cause."""
    SHARED = "shared"
    """The session waited, and another hook could have been the cause."""
    HIDDEN = "hidden"
    """It took no longer than another hook, which was timed."""
    UNTIMED = "untimed"
    """Not even the wait is known, as when the call asked for permission."""


def is_clearly_longer(ms: float, than_ms: float) -> bool:
    """Return whether a wait exceeds a hook's time by more than the client's own work explains."""
    return ms > than_ms + max(_MIN_MARGIN_MS, _MARGIN * than_ms)


class Party(Struct, frozen=True, array_like=True, order=True):
    """A plugin or hook, with what its measurement is kept under. A hook has no revision."""

    name: str
    revision: str = ""
    tried_as: str = ""
    """The tool, or else the moment, at which a measurement runs the same hooks; if there is one."""


class WaitKind(Struct, frozen=True, array_like=True, order=True):
    own: Party
    moment: Moment
    tool: str
    told: Told
    others: tuple[Party, ...]


class Waits(Struct, array_like=True):
    kind: WaitKind
    count: int
    ms: float
    """The sum of its own times, or of the whole waits where those are not known."""


class SharedText(Struct, array_like=True):
    """Text that this or another plugin injected. Each of them has all of it here."""

    own: Party
    moment: Moment | None
    others: tuple[Party, ...]
    rounds: int
    """The requests before which there was such text. `count` is the number of texts."""
    count: int
    tokens: int
    usd: float


Place = Literal["call", "prompt", "start", "stop"]
PLACES: dict[Moment, Place] = {
    Moment.BEFORE_CALL: "call",
    Moment.AFTER_CALL: "call",
    Moment.AFTER_BATCH: "call",
    Moment.PROMPT: "prompt",
    Moment.START: "start",
    Moment.STOP: "stop",
}


class DelayFigure(Struct, kw_only=True):
    """What its hooks add at one place in a session."""

    ms: float | None = None
    """The mean, over the `known` times of the `count` that they ran."""
    count: int = 0
    known: int = 0
    basis: Literal["recorded", "measured", "no_hook"] | None = None
    reason: str | None = None
    """Why `ms` is None."""
    at_least_ms: float | None = None
    """The mean of the part that is known, such as the wait after a call and not that before it."""
    at_most_ms: float | None = None
    """The mean of the whole waits, where its part is not known."""
    shared_with: list[str] = []

    @property
    def total_ms(self) -> float:
        return (self.ms or 0) * self.known


class Bill(Struct, kw_only=True):
    """What a plugin, hook or MCP server cost. Dollars are None where nothing had a price."""

    kind: BillKind
    name: str
    version: str | None = None
    """This and the next six fields are from the latest inventory, and None without one."""
    source: str | None = None
    problem: str | None = None
    revision: str | None = None
    moments: list[Moment] | None = None
    """When a session waits for its hooks."""
    untimed_events: list[str] = []
    """The other events at which a session waits for its hooks."""
    commands: list[str] = []
    """Hashes of the names that its hooks have in a log."""
    sessions: int = 1
    unpriced_sessions: int = 0
    injected_tokens: int = 0
    listed_tokens: int = 0
    """The size of its tool names, tool schemas, instructions and skills."""
    skill_tokens: int = 0
    """The size of those of its skills that were used."""
    measured_tokens: int = 0
    """What a measurement shows that it adds to each session, where the log shows none of that."""
    carry_usd: float | None = None
    """What those four cost to keep in the context."""
    standing_usd: float = 0
    """The cost of one token at the start of the context, where its log shows no such text."""
    shared_text: list[SharedText] = []
    hook_runs: int = 0
    timed_runs: int = 0
    hook_ms: float = 0
    other_hook_ms: float = 0
    """The part of `hook_ms` that is in none of its `waits`."""
    waits: list[Waits] = []
    delays: dict[Place, DelayFigure] = {}
    """What `waits` and any measurements come to. Only a sum of bills has it."""
    server_sessions: int = 0
    """The sessions that had a server of its."""
    calls: int = 0
    timed_calls: int = 0
    call_ms: float = 0
    result_tokens: int = 0
    result_usd: float | None = None
    """What its tools' results cost to keep in the context."""
    agent_runs: int = 0
    """How often one of its agents was started. Their work is not in its cost."""
    errors: int = 0
    shared_errors: int = 0
    """Failed runs of a command that another plugin spells alike."""
    refusals: int = 0
    """The calls that its hooks refused. Their reasons count as injected."""
    redirects: int = 0
    fought_redirects: int = 0
    redirect_turns: int = 0
    redirect_usd: float | None = None
    searches: int = 0
    search_hits: int = 0
    estimated_searches: int = 0
    """The searches whose hit or miss is guessed, since no profile describes them."""
    fetches: int = 0
    fetch_hits: int = 0
    helper_sessions: int = 0
    helper_usd: float | None = None
    own_model_tokens: int = 0
    own_model_usd: float | None = None

    @property
    def cost_usd(self) -> float | None:
        costs = (
            self.carry_usd,
            self.result_usd,
            self.redirect_usd,
            self.helper_usd,
            self.own_model_usd,
        )
        known = [cost for cost in costs if cost is not None]
        return round(sum(known), 9) if known else None

    @property
    def tokens(self) -> int:
        """All that it put into the context."""
        at_start = self.listed_tokens + self.measured_tokens
        return at_start + self.injected_tokens + self.skill_tokens + self.result_tokens

    @property
    def time_in_hooks_ms(self) -> float:
        """All the waiting that is known to be for its hooks."""
        delays = sum(f.total_ms + (f.at_least_ms or 0) * f.count for f in self.delays.values())
        return round(delays + self.other_hook_ms, 1) if self.delays else self.hook_ms

    @property
    def is_unused(self) -> bool:
        """Whether it is a server that was never called, or a plugin that brought only that."""
        has_hooks = self.moments or self.hook_runs or self.injected_tokens
        does_more = has_hooks or self.skill_tokens or self.agent_runs
        is_server = self.kind == "mcp_server" or (self.server_sessions > 0 and not does_more)
        return is_server and not self.calls

    @property
    def shared_with(self) -> list[str]:
        """The others that could have injected its `shared_text`."""
        return sorted({other.name for text in self.shared_text for other in text.others})

    @property
    def shows_in_logs(self) -> bool:
        """Whether it would be noticed in a session that has no inventory."""
        has_runs = self.hook_runs and self.kind == "hook"
        return bool(self.listed_tokens or self.calls or has_runs) or self.moments is None

    def add_carry(self, dollars: float | None) -> None:
        if dollars is not None:
            self.carry_usd = (self.carry_usd or 0) + dollars

    def rounded(self) -> "Bill":
        """Round the floats in place, so that the order of summing does not show, and return it."""
        for name in self.__struct_fields__:
            if isinstance(value := getattr(self, name), float):
                setattr(self, name, round(value, 9 if name.endswith("_usd") else 1))
        return self
