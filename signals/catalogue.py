"""Every signal, by section."""

from types import ModuleType

from .declare import Signal
from .sections import compaction, latency, retrieval, routing, usage


def _declared_in(*modules: ModuleType) -> tuple[Signal, ...]:
    """In the order written. A section refers to another's signals through that module's name."""
    values = (value for module in modules for value in vars(module).values())
    return tuple(value for value in values if isinstance(value, Signal))


SECTIONS = {
    "Routing": _declared_in(routing),
    "Search and fetch": _declared_in(retrieval),
    "Compaction": _declared_in(compaction),
    "Latency": _declared_in(latency),
    "Tokens and dollars": _declared_in(usage),
}

SIGNALS = {signal.id: signal for section in SECTIONS.values() for signal in section}
STREAMED = tuple(signal for signal in SIGNALS.values() if signal.streams)
