"""Digest a JSON document: its shape, its two ends, and the fields that report errors."""

import re
from collections import Counter, defaultdict, deque
from itertools import accumulate

import msgspec

from .selection import MAX_BODY_CHARS, LineSelection, clip_line, indent_of

_SHAPE_CHARS = 1_000
_HEAD_CHARS = 600
_MAX_VALUES = 50_000
_MAX_DEPTH = 64  # Deeper JSON is not indented, since that grows with the square of the depth.
_MAX_FIELDS = 60  # An object with more keys than this is a map, whose keys are data.
_MAX_RECORD_LINES = 8
_MAX_ERRORS_SHOWN = 100

_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", type(None): "null"}
_OPENING = re.compile(r"\s*[\[{]")
_ERROR_FIELD = re.compile(
    r'"(?:\w{0,30}(?:error|fail|exception|warning)\w{0,30}"|err"): '
    r'(?!(?:null|false|0|""|\[\]|\{\}),?$)'
    r'|"(?:status|state|level|severity|result|outcome|conclusion)": '
    r'(?:"(?:err|fail|fatal|crit|warn)|[45]\d\d\b)'
    r'|"(?:ok|success|passed)": false',
    re.IGNORECASE,
)


def parse_document(text: str) -> object:
    """Return the parsed text if it is one JSON object or array, or else None."""
    try:
        return msgspec.json.decode(text) if _OPENING.match(text) else None
    except (msgspec.DecodeError, RecursionError):
        return None


def pretty_print(text: str) -> str:
    """Put each JSON value on its own line, since `ctx_read` asks for lines. Other text is kept."""
    if parse_document(text) is None:
        return text
    return text if _is_deep(text) else msgspec.json.format(text, indent=1)


def _is_deep(text: str) -> bool:
    steps = (1 if bracket in "[{" else -1 for bracket in re.sub(r"[^\[\]{}]+", "", text))
    return any(depth > _MAX_DEPTH for depth in accumulate(steps))


def digest_json(document: object, whole_lines: list[str]) -> str:
    lines = list(map(clip_line, whole_lines))
    shape = _describe_shape(document)
    selection = LineSelection(lines)
    for index in (len(lines) - 1, *range(len(lines))):
        if not selection.add([index], _HEAD_CHARS):
            break
    errors = [index for index, line in enumerate(lines) if _ERROR_FIELD.search(line)]
    for index in errors[:_MAX_ERRORS_SHOWN]:
        selection.add(_record_around(lines, index), MAX_BODY_CHARS - len(shape))
    missing = [index + 1 for index in errors if index not in selection]
    rows = [shape, selection.text()]
    if missing:
        rows.append(f"[No room for {len(missing):,} more error fields, from line {missing[0]}]")
    return "\n".join(rows)


def _record_around(lines: list[str], index: int) -> list[int]:
    """Return the lines of a field, and of its object's first fields, which usually name it."""
    depth = indent_of(lines[index])
    start = index
    while start > max(index - 200, 0) and indent_of(lines[start]) >= depth:
        start -= 1
    stop = index + 1
    while stop < min(index + _MAX_RECORD_LINES, len(lines)) and indent_of(lines[stop - 1]) >= depth:
        stop += 1
    return [*range(start, min(start + 4, index)), *range(index, stop)]


def _describe_shape(document: object) -> str:
    """List each path in the document with its types, shallowest first."""
    types: defaultdict[str, Counter[str]] = defaultdict(Counter)
    items: Counter[str] = Counter()
    queue = deque([("", document)])
    for _ in range(_MAX_VALUES):
        if not queue:
            break
        path, value = queue.popleft()
        types[path][_TYPES.get(type(value), "number")] += 1
        if isinstance(value, list):
            items[path] += len(value)
            queue += ((f"{path}[]", item) for item in value)
        elif isinstance(value, dict):
            is_map = len(value) > _MAX_FIELDS
            queue += ((f"{path}.{'*' if is_map else key[:40]}", value[key]) for key in value)
    rows = ["Shape, from its first values:" if queue else "Shape:"]
    room = _SHAPE_CHARS
    for path, seen in types.items():
        size = f", {items[path]:,} items" if items[path] and seen.total() == 1 else ""
        rows.append(f" {path or '.'} {'|'.join(seen)}{size}")
        room -= len(rows[-1]) + 1
        if room < 0:
            rows[-1] = f" and {len(types) - len(rows) + 2:,} more paths"
            break
    return "\n".join(rows)
