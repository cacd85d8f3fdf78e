"""Every signal, by section."""

from types import ModuleType

from ctxstats.signals.declare import Signal
from ctxstats.signals.sections import (
    applied,
    compaction,
    compaction_price,
    configuration,
    context,
    latency,
    meaning,
    memory,
    outcome,
    plan,
    plugin_cost,
    privacy,
    product,
    retrieval,
    routing,
    token_usage,
    trajectory,
    waste,
)


def _declared_in(*modules: ModuleType) -> tuple[Signal, ...]:
    """In the order written. A section refers to another's signals through that module's name."""
    values = (value for module in modules for value in vars(module).values())
    return tuple(value for value in values if isinstance(value, Signal))


SECTIONS = {
    "Routing": _declared_in(routing),
    "Search and fetch": _declared_in(retrieval),
    "Compaction": _declared_in(compaction, compaction_price),
    "Latency": _declared_in(latency),
    "Tokens and dollars": _declared_in(token_usage),
    "Waste": _declared_in(waste),
    "Privacy": _declared_in(privacy),
    "Trajectory": _declared_in(trajectory),
    "Plan": _declared_in(plan),
    "Configuration": _declared_in(configuration),
    "Context quality": _declared_in(context),
    "Plugin cost": _declared_in(plugin_cost),
    "Meaning": _declared_in(meaning),
    "Memory and handoff": _declared_in(memory),
    "Outcome against a baseline": _declared_in(outcome),
    "Product": _declared_in(product, applied),
}

SIGNALS = {signal.id: signal for section in SECTIONS.values() for signal in section}
STREAMED = tuple(signal for signal in SIGNALS.values() if signal.streams)
