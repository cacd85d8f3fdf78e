"""Find what a file defines and imports: by tree-sitter, even if broken, or by Markdown headings."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from ...core.userfiles import read_toml
from ...events.plain_text import word_set

if TYPE_CHECKING:
    from tree_sitter import Language, Node, Query

_MARKDOWN = (".md", ".markdown", ".mdx")
_MAX_SIGNATURE_CHARS = 200
_HERE = Path(__file__).parent
_MAX_SOURCE_CHARS = 2_000_000  # Longer code has no outline.
_MAX_DEPTH = 60  # A query's time grows with the square of the nesting.
# Some broken files take minutes. Valid ones take about a tenth of this, in processor time.
_MIN_SECONDS = 0.3
_SECONDS_PER_BYTE = 2e-6
_READ_BYTES = 4_096
_HAVE_METHODS = {"class", "impl", "trait"}
_WRAPPERS = word_set(
    "ambient_declaration const_declaration expression_statement lexical_declaration"
    " type_declaration var_declaration variable_declaration"
)
_DECORATED = {"decorated_definition", "export_statement"}
_PREAMBLES = {"comment", "line_comment", "block_comment", "attribute_item", "decorator"}
_MAX_PREAMBLES = 300  # Each step back takes as long as the run of comments is.
_ANNOTATIONS = re.compile(r"^(?:@(?!interface)[\w.]+(?:\([^()]*\))? )+")

_HASHES = re.compile(r" {0,3}(#{1,6})[ \t]+(\S.*)")
_UNDERLINE = re.compile(r"={3,}|-{3,}")
_FENCE = re.compile(r"\s*(`{3,}+(?!.*`)|~{3,})")


class Symbol(Struct, frozen=True):
    name: str
    kind: str
    first_line: int
    """The first line, including its decorators and the comment just above it."""
    last_line: int
    signature: str  # On one line, and not redacted.
    depth: int
    owner: str = ""
    """The dotted name of what it belongs to: the symbols around it, or a Go method's receiver."""

    @property
    def qualified(self) -> str:
        return f"{self.owner}.{self.name}" if self.owner else self.name


class Import(Struct, frozen=True):
    module: str  # The module as written: `..models`, `./cart.js`, `crate::store::{Row, Key}`.
    member: str = ""  # In Python's `from a import b`, the `b`, which may be a module too.


class Outline(Struct, frozen=True):
    symbols: list[Symbol]
    imports: list[Import]


class _LanguageConfig(Struct, frozen=True):
    endings: list[str]
    grammar: str
    queries: list[str]


class _Definition(NamedTuple):
    node: Node
    kind: str
    name: str
    owner: str


_LANGUAGES = read_toml(_HERE / "languages.toml", dict[str, _LanguageConfig])
_BY_SUFFIX = {ending: name for name, row in _LANGUAGES.items() for ending in row.endings}


def outline(path: str, text: str) -> Outline:
    """Return a file's outline, empty for an unknown language. Lines count from 1."""
    if path.lower().endswith(_MARKDOWN):
        return Outline(_markdown_sections(text), [])
    language = language_of(path)
    return _parse_code(language, text) if language else Outline([], [])


def symbols(path: str, text: str) -> list[Symbol]:
    """Return a file's symbols in order, each before those that it contains."""
    return outline(path, text).symbols


def language_of(path: str) -> str | None:
    return _BY_SUFFIX.get(os.path.splitext(path)[1].lower())


@cache
def _load_grammar(name: str) -> tuple[Language, Query]:
    from tree_sitter import Language, Query

    row = _LANGUAGES[name]
    module, function = row.grammar.split(":")
    language = Language(getattr(import_module(module), function)())
    source = "".join((_HERE / f"queries/{part}.scm").read_text("utf-8") for part in row.queries)
    return language, Query(language, source)


def _matches(name: str, source: bytes) -> list[tuple[int, dict[str, list[Node]]]]:
    """Return the query's matches or, if time runs out, those found by then."""
    from tree_sitter import Parser, QueryCursor

    language, query = _load_grammar(name)
    seconds = _MIN_SECONDS + _SECONDS_PER_BYTE * len(source)
    is_late, end = _timer(seconds), len(source)

    def read(start: int, _: object) -> bytes:
        nonlocal end
        if is_late():
            end = min(end, start)
        return source[start : min(start + _READ_BYTES, end)]

    root = Parser(language).parse(read).root_node
    cursor = QueryCursor(query)
    cursor.set_max_start_depth(_MAX_DEPTH)
    return cursor.matches(root, progress_callback=_timer(seconds))


def _timer(seconds: float) -> Callable[..., bool]:
    """Return a test of whether the processor time is up. It tries the cheaper wall clock first."""
    by_clock, by_processor = time.monotonic() + seconds, time.thread_time() + seconds
    return lambda *_: time.monotonic() > by_clock and time.thread_time() > by_processor


def _parse_code(name: str, text: str) -> Outline:
    if len(text) > _MAX_SOURCE_CHARS:
        return Outline([], [])
    source = text.encode(errors="replace")
    definitions: dict[int, _Definition] = {}
    imports: dict[Import, int] = {}
    for _, captured in sorted(_matches(name, source), key=lambda match: match[0]):
        nodes = {label: found[0] for label, found in captured.items()}
        if module := nodes.get("import"):
            written = Import(_node_text(source, module), _node_text(source, nodes.get("member")))
            imports.setdefault(written, module.start_byte)
        else:
            named, owner = nodes.pop("name"), _node_text(source, nodes.pop("owner", None))
            [(kind, node)] = nodes.items()
            found = _Definition(node, kind, _node_text(source, named), owner)
            definitions.setdefault(named.start_byte, found)
    symbols = _nest_symbols(source, [found for found in definitions.values() if found.name])
    return Outline(symbols, sorted(imports, key=imports.__getitem__))


def _nest_symbols(source: bytes, definitions: list[_Definition]) -> list[Symbol]:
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
    """Widen a node to the `export`, `const` or decorators that the grammar keeps outside it."""
    while (parent := node.parent) and (
        parent.type in _DECORATED or (parent.type in _WRAPPERS and parent.named_child_count == 1)
    ):
        node = parent
    return node


def _first_line(source: bytes, node: Node) -> int:
    for _ in range(_MAX_PREAMBLES):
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
    """Return the text up to the body or, if there is none, to the end of the line."""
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
    cut = text[:_MAX_SIGNATURE_CHARS]
    return text if cut == text else cut.rpartition(" ")[0] + " …"


def _node_text(source: bytes, node: Node | None) -> str:
    if node is None:
        return ""
    return " ".join(source[node.start_byte : node.end_byte].decode(errors="replace").split())


def _markdown_sections(text: str) -> list[Symbol]:
    whole_lines = text.removeprefix("\ufeff").removesuffix("\n").split("\n")
    lines = [line.rstrip()[:_MAX_SIGNATURE_CHARS] for line in whole_lines]
    found: list[Symbol] = []
    around: list[tuple[int, int]] = []
    for number, level, title in _markdown_headings(lines):
        while around and around[-1][0] >= level:
            _, ended = around.pop()
            found[ended] = replace(found[ended], last_line=number - 1)
        signature = f"{'#' * level} {title}"
        found.append(Symbol(title, "section", number, len(lines), signature, len(around)))
        around.append((level, len(found) - 1))
    return found


def _markdown_headings(lines: list[str]) -> Iterator[tuple[int, int, str]]:
    """Yield the line, level and title of each heading outside code and front matter."""
    start = lines.index("---", 1) + 1 if lines[0] == "---" and "---" in lines[1:] else 0
    fence = paragraph = ""
    for number, line in enumerate(lines[start:], start + 1):
        above, paragraph = paragraph, ""
        if fence:
            closes = line.strip().startswith(fence) and not line.strip().strip(fence[0])
            fence = "" if closes else fence
        elif opened := _FENCE.match(line):
            fence = opened[1]
        elif marked := _HASHES.match(line):
            yield number, len(marked[1]), re.sub(r"(?<!\s)\s+#+$", "", marked[2])
        elif above and _UNDERLINE.fullmatch(line):
            yield number - 1, 1 if line[0] == "=" else 2, above
        elif not line.startswith((" ", "\t", "- ", "* ", ">", "|")):
            paragraph = line
