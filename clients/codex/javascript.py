"""The tool calls that a code-mode script writes out with literal arguments."""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from tree_sitter import Language, Node, Parser, Query, QueryCursor

from ...events.calls import Inputs
from ...events.shell.bash import node_text

# The grammar takes quadratic time over some nonsense: about a second at this length.
_MAX_SCRIPT_LENGTH = 64_000  # Of a longer script, only the recorded calls count.
_MAX_VALUE_DEPTH = 6

_QUERY = """
(call_expression
  function: (member_expression object: (identifier) @object property: (_) @tool)
  arguments: (arguments . (_) @argument)
  (#eq? @object "tools"))
(lexical_declaration (variable_declarator name: (identifier) @name value: (_) @value))
"""


def literal_calls(script: str, tools: tuple[str, ...]) -> Iterator[tuple[str, Inputs]]:
    """Yield each call to one of `tools` with its arguments, less those that are computed."""
    if len(script) > _MAX_SCRIPT_LENGTH or not any(tool in script for tool in tools):
        return
    language, query = _javascript()
    root = Parser(language).parse(script.encode(errors="replace")).root_node
    if root.has_error:
        return
    variables: dict[str, object] = {}
    for _, found in QueryCursor(query).matches(root):
        if "name" in found:
            # Without other variables in it, which could nest to an exponential size.
            variables[node_text(found["name"][0])] = _value(found["value"][0], {})
        elif (tool := node_text(found["tool"][0])) in tools:
            argument = _value(found["argument"][0], variables)
            yield tool, argument if isinstance(argument, dict) else {"input": argument or ""}


@cache
def _javascript() -> tuple[Language, Query]:
    import tree_sitter_javascript

    language = Language(tree_sitter_javascript.language())
    return language, Query(language, _QUERY)


def _value(node: Node, variables: dict[str, object], depth: int = 0) -> object:
    """Return a string, list or object that is written out, or None for anything else."""
    if node.type in ("identifier", "shorthand_property_identifier"):
        return variables.get(node_text(node)) if depth <= 1 else None
    if depth > _MAX_VALUE_DEPTH:
        return None
    parts = node.named_children
    if node.type in ("string", "template_string"):
        return _string(parts)
    if node.type == "array":
        return [_value(part, variables, depth + 1) for part in parts]
    if node.type == "object":
        ends = (part.named_children or [part] for part in parts)
        pairs = ((node_text(e[0]).strip("\"'"), _value(e[-1], variables, depth + 1)) for e in ends)
        return {key: value for key, value in pairs if value is not None}
    return None


def _string(parts: list[Node]) -> str | None:
    if any(part.type == "template_substitution" for part in parts):
        return None
    text = "".join(map(_unescaped, parts))
    # An escape can give half of a surrogate pair.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _unescaped(part: Node) -> str:
    text = node_text(part)
    if part.type != "escape_sequence":
        return text
    with suppress(ValueError):
        return str(json.loads(f'"{text}"'))
    return text[1:].removeprefix("\n")
