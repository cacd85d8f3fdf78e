"""The size of the model's context window, as a client tells it."""

from ctxstats.events.harvest import Harvest
from ctxstats.events.types import WindowSized

POSSIBLE_SIZES = range(1_000, 100_000_001)


def add_window(harvest: Harvest, session: str, at: float, tokens: object) -> None:
    """`tokens` is whatever the client wrote there: a wrong size must not cost the rest."""
    if type(tokens) is int and tokens in POSSIBLE_SIZES:
        # Clients repeat it with every call. Once a minute is enough to follow a change of model.
        harvest.add(session, WindowSized(id=f"{tokens}@{at // 60:.0f}", at=at, tokens=tokens))
