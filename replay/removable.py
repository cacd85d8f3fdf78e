"""The plugins, servers, skills, agents and memory files in a history, and how much each is used."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property

from ..events.changes import Change, Lever
from ..signals.trace import Text, TextKind
from .history import History
from .plan import REMOVED, REMOVERS, Cut

_Name = tuple[TextKind, str]


class Removables:
    """What belongs to a plugin goes under the plugin's name, since it is turned off with it."""

    def __init__(self, history: History, client: str = "") -> None:
        self._history = history
        # Most sessions have the same lists, so equal texts are added up before they are divided.
        self._alike: dict[object, list[tuple[str, Text]]] = defaultdict(list)
        for agent in history.agents_of(client):
            for text in agent.thread.texts:
                if text.kind in REMOVERS:
                    key = text.kind, text.name, text.plugin, text.packed_entries
                    self._alike[key].append((agent.session.id, text))

    def largest(self, count: int) -> list[Change]:
        """Return those with the most billed tokens."""
        tokens: dict[_Name, float] = defaultdict(float)
        for texts in self._alike.values():
            text, billed = texts[0][1], sum(each.billed for _, each in texts)
            if text.plugin or text.name:
                tokens[_owner(text.kind, text.name, text.plugin)] += billed
                continue
            for name, share in text.entries.items():
                tokens[text.kind, name] += billed * share
        names = heapq.nlargest(count, tokens, key=tokens.__getitem__)
        return [Change(REMOVERS[kind], name) for kind, name in names]

    def every_name(self) -> Iterator[tuple[Lever, str]]:
        """Yield every one, and also each part of a plugin."""
        for (_, text), *_ in self._alike.values():
            yield from ((REMOVERS[text.kind], each) for each in (text.name, *text.entries) if each)
            if text.plugin:
                yield Lever.NO_PLUGIN, text.plugin
        helped = {each.helper_of for each in self._history.sessions if each.helper_of}
        yield from ((Lever.NO_PLUGIN, name) for name in helped)

    def sessions_with(self, change: Change) -> int:
        cut = Cut(REMOVED[change.lever], change.value)
        having = (texts for texts in self._alike.values() if cut.share_of(texts[0][1]))
        return len({session for texts in having for session, _ in texts})

    def may_inject(self, change: Change) -> bool:
        """Return whether it is a plugin that was on offer beside hooks' text of no known owner."""
        return change.lever is Lever.NO_PLUGIN and any(
            any(text.plugin == change.value for text in agent.thread.texts)
            for agent in self._history.agents_of("")
            if any(text.kind == "hook" for text in agent.thread.texts)
        )

    def uses(self, change: Change) -> int | None:
        """Return how often it was called, or None if it works without, as hooks and files do."""
        is_active = change.lever is Lever.NO_PLUGIN and change.value in self._active_plugins
        if is_active or change.lever is Lever.NO_MEMORY:
            return None
        return self._uses[REMOVED[change.lever], change.value]

    @cached_property
    def _uses(self) -> Counter[_Name]:
        found: Counter[_Name] = Counter()
        for session in self._history.sessions:
            for kind, name, plugin, count in session.trace.uses:
                found.update(dict.fromkeys({(kind, name), _owner(kind, name, plugin)}, count))
        return found

    @cached_property
    def _active_plugins(self) -> set[str | None]:
        sessions = self._history.sessions
        hooked = (name for s in sessions for kind, name, *_ in s.trace.uses if kind == "plugin")
        injecting = (t[0][1].name for t in self._alike.values() if t[0][1].kind == "plugin")
        return {*hooked, *injecting, *(each.helper_of for each in sessions)}


def _owner(kind: TextKind, name: str, plugin: str) -> _Name:
    return ("plugin", plugin) if plugin else (kind, name)
