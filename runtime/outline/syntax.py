"""Definitions and imports by tree-sitter, which finds what it can in a file with syntax errors."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ctxstats.core.userfiles import read_toml
from ctxstats.runtime.outline.model import LONGEST_SIGNATURE, Import, Outline, Symbol
from msgspec import Struct

if TYPE_CHECKING:
    from tree_sitter import Language, Node, Query

_HERE = Path(__file__).parent
_LARGEST = 2_000_000
# A query's time grows with the square of the nesting.
_DEEPEST = 60
# Some broken files take minutes. Sound ones take about a tenth of this, in processor time.
_LEAST_SECONDS = 0.3
_SECONDS_PER_BYTE = 2e-6
_READ_BYTES = 4_096
_HAVE_METHODS = {"class", "impl", "trait"}
_WRAPPERS = {
    "ambient_declaration",
    "const_declaration",
    "expression_statement",
    "lexical_declaration",
    "type_declaration",
    "var_declaration",
    "variable_declaration",
}
_DECORATED = {"decorated_definition", "export_statement"}
_PREAMBLES = {"comment", "line_comment", "block_comment", "attribute_item", "decorator"}
# Each step back takes as long as the run of comments is.
_MOST_PREAMBLES = 300
_ANNOTATIONS = re.compile(r"^(?:@(?!interface)[\w.]+(?:\([^()]*\))? )+")


class _Row(Struct, frozen=True):
    endings: list[str]
    grammar: str
    queries: list[str]


class _Definition(NamedTuple):
    node: Node
    kind: str
    name: str
    owner: str


@cache
def _languages() -> dict[str, _Row]:
    return read_toml(_HERE / "languages.toml", dict[str, _Row])


@cache
def _by_ending() -> dict[str, str]:
    return {ending: name for name, row in _languages().items() for ending in row.endings}


def language_of(path: str) -> str | None:
    return _by_ending().get(os.path.splitext(path)[1].lower())


@cache
def _load(name: str) -> tuple[Language, Query]:
    from tree_sitter import Language, Query

    row = _languages()[name]
    module, function = row.grammar.split(":")
    language = Language(getattr(import_module(module), function)())
    source = "".join((_HERE / f"queries/{part}.scm").read_text("utf-8") for part in row.queries)
    return language, Query(language, source)


def _matches(name: str, source: bytes) -> list[tuple[int, dict[str, list[Node]]]]:
    """If the time runs out, those that were found by then."""
    from tree_sitter import Parser, QueryCursor

    language, query = _load(name)
    seconds = _LEAST_SECONDS + _SECONDS_PER_BYTE * len(source)
    is_late, end = _timer(seconds), len(source)

    def read(start: int, _: object) -> bytes:
        nonlocal end
        if is_late():
            end = min(end, start)
        return source[start : min(start + _READ_BYTES, end)]

    root = Parser(language).parse(read).root_node
    cursor = QueryCursor(query)
    cursor.set_max_start_depth(_DEEPEST)
    return cursor.matches(root, progress_callback=_timer(seconds))


def _timer(seconds: float) -> Callable[..., bool]:
    """Of processor time, which takes a system call to ask, and can't be up before the clock's."""
    by_clock, by_processor = time.monotonic() + seconds, time.thread_time() + seconds
    return lambda *_: time.monotonic() > by_clock and time.thread_time() > by_processor


def parse(name: str, text: str) -> Outline:
    if len(text) > _LARGEST:
        return Outline([], [])
    source = text.encode(errors="replace")
    definitions: dict[int, _Definition] = {}
    imports: dict[Import, int] = {}
    for _, captured in sorted(_matches(name, source), key=lambda match: match[0]):
        nodes = {label: found[0] for label, found in captured.items()}
        if module := nodes.get("import"):
            written = Import(_words(source, module), _words(source, nodes.get("member")))
            imports.setdefault(written, module.start_byte)
        else:
            named, owner = nodes.pop("name"), _words(source, nodes.pop("owner", None))
            [(kind, node)] = nodes.items()
            found = _Definition(node, kind, _words(source, named), owner)
            definitions.setdefault(named.start_byte, found)
    symbols = _nested(source, [found for found in definitions.values() if found.name])
    return Outline(symbols, sorted(imports, key=imports.__getitem__))


def _nested(source: bytes, definitions: list[_Definition]) -> list[Symbol]:
    symbols: list[Symbol] = []
    around: list[tuple[int, Symbol]] = []
    for node, kind, name, owner in sorted(definitions, key=lambda found: found.node.start_byte):
        # Names that are declared together share a node, and neither holds the other.
        while around and (
            around[-1][0] <= node.start_byte or around[-1][1].kind == kind == "variable"
        ):
            around.pop()
        if around:
            parent = around[-1][1]
            owner = parent.qualified
            kind = "method" if kind == "function" and parent.kind in _HAVE_METHODS else kind
        whole = _statement(node)
        lines = _first_line(source, whole), _last_line(whole)
        symbol = Symbol(name, kind, *lines, _signature(source, node, whole), len(around), owner)
        symbols.append(symbol)
        around.append((node.end_byte, symbol))
    return symbols


def _statement(node: Node) -> Node:
    """With the `export`, `const` or decorators that the grammar keeps outside it."""
    while (parent := node.parent) and (
        parent.type in _DECORATED or (parent.type in _WRAPPERS and parent.named_child_count == 1)
    ):
        node = parent
    return node


def _first_line(source: bytes, node: Node) -> int:
    for _ in range(_MOST_PREAMBLES):
        above = node.prev_named_sibling
        if above is None or above.type not in _PREAMBLES:
            break
        before = source[above.start_byte - above.start_point[1] : above.start_byte]
        if before.strip() or _last_line(above) < node.start_point[0]:
            break
        node = above
    return node.start_point[0] + 1


def _last_line(node: Node) -> int:
    row, column = node.end_point
    return row + 1 if column else max(row, node.start_point[0] + 1)


def _signature(source: bytes, node: Node, whole: Node) -> str:
    """Up to the body or, where there is none, to the end of the line."""
    start = whole.start_byte if whole.start_point[0] == node.start_point[0] else node.start_byte
    value = node.child_by_field_name("value") or node.child_by_field_name("right") or node
    body = node.child_by_field_name("body") or value.child_by_field_name("body")
    if body and (last := body.prev_sibling):
        while last.is_extra and last.prev_sibling:
            last = last.prev_sibling
        head = source[start : last.end_byte][:4_000]
    else:
        head = source[start : min(node.end_byte, start + 4_000)].partition(b"\n")[0]
    text = _ANNOTATIONS.sub("", " ".join(head.decode(errors="replace").split())).rstrip("{:; ")
    # Cut between words, since redaction would not know half of a secret.
    return (
        text
        if len(text) <= LONGEST_SIGNATURE
        else text[:LONGEST_SIGNATURE].rpartition(" ")[0] + " …"
    )


def _words(source: bytes, node: Node | None) -> str:
    if node is None:
        return ""
    return " ".join(source[node.start_byte : node.end_byte].decode(errors="replace").split())
