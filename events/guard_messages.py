"""What a client asks the guard, and what the guard answers, in terms that fit any client."""

from enum import StrEnum

from msgspec import Struct


class GuardPoint(StrEnum):
    STARTED = "started"
    SWITCHED = "switched"
    """The main thread has changed its model."""
    PROMPTED = "prompted"
    REPLIED = "replied"
    """An agent has acted on a reply, and is about to send its next request."""
    SPAWNING = "spawning"
    """An agent is about to start a subagent."""


class ColdCache(Struct, frozen=True):
    """A cache that has expired, and what the next request pays for its tokens."""

    last_used_at: float
    tokens: int
    rewrite_usd: float | None
    read_usd: float | None = None
    lifetime_seconds: int | None = None
    model: str = ""
    """The model whose prices these are, if it is known."""


class GuardRequest(Struct, frozen=True):
    point: GuardPoint
    session: str
    transcript: str
    agent: str
    is_attended: bool = False
    """Whether a person watches the session."""
    has_key: bool = False
    """Whether its environment has an API key or names a cloud provider. It may use neither."""
    call: str = ""
    """The id of the call that starts a subagent."""
    is_typed: bool = False
    """Whether a person or a script gave the prompt. The client also submits prompts itself."""
    model: str = ""
    context_window: int | None = None
    cold_cache: ColdCache | None = None
    """The client's own estimate at a session's start. A fork has no log until its first prompt."""

    @property
    def is_in_background(self) -> bool:
        """Whether the client goes on without waiting for an answer."""
        return self.point in (GuardPoint.STARTED, GuardPoint.SWITCHED)


class GuardResponse(Struct, frozen=True):
    """Both texts are for the user. With neither, the session goes on and nothing shows."""

    stop: str = ""
    notice: str = ""
