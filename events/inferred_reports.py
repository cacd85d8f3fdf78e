"""Reads a pack, memories or a handoff from a plugin's text, as the report that it did not send."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from itertools import islice

from .measures import content_hash
from .patterns import pattern
from .plan_steps import files_named
from .profile import Content
from .redaction import redact
from .redaction.values import MARK
from .reports import Chunk, HandoffReport, Item, MemoryItem, MemoryReport, PackFile, PackReport
from .types import Inferred, SecretHint

UNKNOWN_SESSION = "unknown"

_LONGEST_TEXT = 200_000
_LONGEST_ITEM = 20_000
_LONGEST_NAME = 200
_LONGEST_PATH = 1_000
_MOST_ITEMS = 200
_MOST_NAMES = 12
_LAST_LINE = 10**9

_NO_WORDS = re.compile(rf"{re.escape(MARK)}[^\]\n]{{0,80}}\]|https?://\S*|\\[nt]")
# `cart_total`, `cartTotal` or `CartTotal`, but no ordinary word, which a later call has by chance.
_IDENTIFIER = re.compile(
    r"(?<!\w)(?=\w{0,60}?(?:[A-Za-z0-9]_[A-Za-z]|[a-z]{2}[A-Z][a-z]))[A-Za-z_]\w{4,60}(?!\w)"
)
_PRODUCTS = frozenset({"GitHub", "GitLab", "JavaScript", "TypeScript", "PowerShell", "WebSocket"})


class ContentReader:
    """Reads one text of a plugin's. `keep_words` is off where only paths may be stored."""

    def __init__(self, plugin: str, text: str, *, keep_words: bool) -> None:
        self._plugin = plugin[:_LONGEST_NAME]
        self._text = text[:_LONGEST_TEXT]
        self._keep_words = keep_words

    def read(
        self, contents: Iterable[Content], name: str = "", source: SecretHint | None = None
    ) -> tuple[Inferred, ...]:
        """Return a report for each content that the text holds. `name` is what was asked for."""
        found = (self._report(content, name, source) for content in contents)
        return tuple(Inferred(report) for report in found if report)

    def _report(
        self, content: Content, name: str, source: SecretHint | None
    ) -> PackReport | MemoryReport | HandoffReport | None:
        if content.kind == "pack":
            return self._pack(content)
        session, plugin = UNKNOWN_SESSION, self._plugin
        if content.kind == "handoff_left":
            return HandoffReport(session_id=session, plugin=plugin)
        # Redaction needs the words around a secret, so it comes before the text is taken apart.
        items = tuple(self._items(content, redact(self._text, source), name))
        if not items:
            return None
        if content.kind == "handoff":
            return HandoffReport(
                session_id=session, plugin=plugin, from_session=session, items=items
            )
        memories = tuple(MemoryItem(id=i.id, files=i.files, terms=i.terms) for i in items)
        return MemoryReport(session_id=session, plugin=plugin, items=memories)

    def _pack(self, content: Content) -> PackReport | None:
        places = [match.groupdict() for match in _matches(content.item, self._text)]
        if not content.item:
            places = [{"path": path} for path in _files(redact(self._text))[:_MOST_ITEMS]]
        root = next((m.groupdict().get("path") for m in _matches(content.root, self._text)), "")
        paths, chunks = [], []
        for place in places:
            if (named := place.get("path")) and (path := _path(root or "", named)):
                paths.append(path)
                if start := _line(place.get("start")):
                    end = max(_line(place.get("end")), start)
                    chunks.append(Chunk(path=path, start_line=start, end_line=end))
        if not paths:
            return None
        return PackReport(
            session_id=UNKNOWN_SESSION,
            plugin=self._plugin,
            files=tuple(
                PackFile(path=p, preloaded=content.preloaded) for p in dict.fromkeys(paths)
            ),
            chunks=tuple(chunks),
        )

    def _items(self, content: Content, text: str, name: str) -> Iterator[Item]:
        if not content.item and text.strip():
            yield self._item(name, text)
        for match in _matches(content.item, text):
            groups = match.groupdict()
            words = [value for key, value in groups.items() if key.startswith("text") and value]
            yield self._item(groups.get("id") or "", "\n".join(words) or match[0])

    def _item(self, name: str, text: str) -> Item:
        text = text[:_LONGEST_ITEM]
        files = _files(text)[:_MOST_NAMES]
        words = _NO_WORDS.sub(" ", text)
        for file in files:
            words = words.replace(file, " ")
        terms = dict.fromkeys(_IDENTIFIER.findall(words) if self._keep_words else ())
        return Item(
            id=name[:_LONGEST_NAME] or content_hash(text),
            files=tuple(files),
            terms=tuple(term for term in terms if term not in _PRODUCTS)[:_MOST_NAMES],
        )


def _matches(source: str, text: str) -> list[re.Match[str]]:
    return list(islice(pattern(source).finditer(text), _MOST_ITEMS)) if source else []


def _files(text: str) -> list[str]:
    return list(dict.fromkeys(map(posixpath.normpath, files_named(_NO_WORDS.sub(" ", text)))))


def _path(root: str, named: str) -> str:
    """Return a pack's path with forward slashes, or "" if it is too long to be one."""
    path = posixpath.join(*(part.replace("\\", "/") for part in (root, named)))
    return redact(posixpath.normpath(path)) if len(path) <= _LONGEST_PATH else ""


def _line(number: str | None) -> int:
    return min(int(number[:10]), _LAST_LINE) if number and number.isdecimal() else 0
