"""The list of all signals, collected from their declarations in `sections/`."""

from types import ModuleType

from .declare import Signal
from .sections import (
    compaction,
    configuration,
    context,
    latency,
    memory,
    outcome,
    plan,
    plugin_cost,
    privacy,
    product,
    relevance,
    retrieval,
    routing,
    token_usage,
    trajectory,
    waste,
)


def _declared_in(section: ModuleType) -> tuple[Signal, ...]:
    """Return a section's signals in order. It must not import another section's by name."""
    return tuple(value for value in vars(section).values() if isinstance(value, Signal))


SECTIONS = {
    "Routing": _declared_in(routing),
    "Search and fetch": _declared_in(retrieval),
    "Compaction": _declared_in(compaction),
    "Latency": _declared_in(latency),
    "Tokens and dollars": _declared_in(token_usage),
    "Waste": _declared_in(waste),
    "Privacy": _declared_in(privacy),
    "Trajectory": _declared_in(trajectory),
    "Plan": _declared_in(plan),
    "Configuration": _declared_in(configuration),
    "Context quality": _declared_in(context),
    "Plugin cost": _declared_in(plugin_cost),
    "Meaning": _declared_in(relevance),
    "Memory and handoff": _declared_in(memory),
    "Outcome against a baseline": _declared_in(outcome),
    "Product": _declared_in(product),
}

SIGNALS = {signal.id: signal for section in SECTIONS.values() for signal in section}
STREAMED = tuple(signal for signal in SIGNALS.values() if signal.streams)
SHARED = tuple(signal for signal in SIGNALS.values() if signal.shared)
