"""Parse a command with tree-sitter-bash, and reduce its tree to a `Script`."""

from __future__ import annotations

import re
from functools import cache
from typing import TYPE_CHECKING

from .arguments import UNKNOWN
from .command_model import Command, Script

if TYPE_CHECKING:
    from tree_sitter import Language, Node, Parser

_MAX_DEPTH = 100
_MAX_NODES = 10_000
# The grammar takes quadratic time over very many pipes, and where its scanner keeps going back
# over the text. No real command comes near these limits.
_MAX_PIPES = 1000
_MAX_REREADS = 20
_CHUNK = 512

_REDIRECTS = {"file_redirect", "heredoc_redirect", "herestring_redirect"}
_SUBSTITUTIONS = {"command_substitution", "process_substitution"}
_GROUPS = {
    *("subshell", "compound_statement", "if_statement", "case_statement"),
    *("for_statement", "c_style_for_statement", "while_statement"),
}
_PATTERN = re.compile(r"[*?\[{]")
_ESCAPE = re.compile(r"\\(?:\n|(.))", re.DOTALL)
_ESCAPE_IN_QUOTES = re.compile(r'\\(?:\n|([$`"\\]))')


class UnparsableError(Exception):
    """The command is invalid, or over a limit. Its call still counts, with no known effects."""


def parse(command: str) -> Script:
    from tree_sitter import Parser

    if command.count("|") > _MAX_PIPES:
        raise UnparsableError
    source = command.encode(errors="replace")
    # A parser keeps state, so sharing one would not be safe across threads.
    parser = Parser(_bash())
    if len(source) > _CHUNK and _rereads_too_often(parser, source):
        raise UnparsableError
    root = parser.parse(source).root_node
    if root.has_error or root.descendant_count > _MAX_NODES:
        raise UnparsableError
    return _script(root, 0)


def _rereads_too_often(parser: Parser, source: bytes) -> bool:
    """Parse in chunks, to count the reads. That tree is slow to give its text, so it is dropped."""
    reads_left = (len(source) // _CHUNK + 10) * _MAX_REREADS

    def read(offset: int, _point: object) -> bytes:
        nonlocal reads_left
        reads_left -= 1
        return b"" if reads_left < 0 else source[offset : offset + _CHUNK]

    parser.parse(read)
    return reads_left < 0


@cache
def _bash() -> Language:
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())


def _script(node: Node, depth: int) -> Script:
    if depth > _MAX_DEPTH:
        raise UnparsableError
    kind = node.type
    if kind == "command":
        return [[_command(node, depth + 1)]]
    if kind == "pipeline":
        return _pipeline(node, depth + 1)
    if kind == "redirected_statement":
        return _redirected(node, depth + 1)
    if kind == "function_definition":
        return [[Command(defines=_children(node, depth + 1))]]
    inner = _children(node, depth + 1)
    if kind in _GROUPS:
        return [[Command(group=inner, is_subshell=kind == "subshell")]]
    if kind in _SUBSTITUTIONS:
        return [[Command(substitutions=inner)]]
    return inner


def _children(node: Node, depth: int) -> Script:
    script: Script = []
    start, before = 0, ""
    for child in node.children:
        if child.is_named:
            start = len(script)
            script += _script(child, depth)
            if before == "&&" and len(script) > start:
                script[start][0].needs_success = True
        elif child.type == "&":
            for pipeline in script[start:]:
                pipeline[-1].is_detached = True
        before = child.type
    return script


def _pipeline(node: Node, depth: int) -> Script:
    script: Script = []
    for child in node.named_children:
        if child.type != "comment":
            _pipe(script, _script(child, depth) or [[Command()]])
    return script


def _pipe(script: Script, following: Script) -> None:
    """Join two scripts by a pipe. The grammar lets either side be a whole list."""
    if script and following:
        script[-1] += following.pop(0)
    script += following


def _redirected(node: Node, depth: int) -> Script:
    body = node.child_by_field_name("body")
    # The grammar hangs a redirection on the whole list; the shell gives it to the last command.
    script = (_script(body, depth) if body else None) or [[Command()]]
    command = script[-1][-1]
    for child in node.named_children:
        if child.type in _REDIRECTS:
            _redirect(command, child, depth)
        if child.type == "heredoc_redirect":
            _continue_after_heredoc(script, child, depth)
    return script


def _continue_after_heredoc(script: Script, heredoc: Node, depth: int) -> None:
    """Add what follows `<<EOF` on its line, which the grammar puts inside the redirection."""
    for child in heredoc.named_children:
        if child.type == "pipeline" and child.children[0].type in ("|", "|&"):
            _pipe(script, _script(child, depth))
    if right := heredoc.child_by_field_name("right"):
        script += _script(right, depth)


def _command(node: Node, depth: int) -> Command:
    command = Command()
    for child in node.named_children:
        kind = child.type
        if kind == "command_name":
            command.words.append(_word(child.children[0], command, depth))
        elif kind == "variable_assignment":
            command.substitutions += _script(child, depth)
        elif kind in _REDIRECTS:
            _redirect(command, child, depth)
        elif kind == "subshell":  # as in `time (…)`
            command.group = _script(child, depth)
        else:
            command.words.append(_word(child, command, depth))
    return command


def _redirect(command: Command, node: Node, depth: int) -> None:
    if node.type == "heredoc_redirect":
        _heredoc(command, node, depth)
    elif node.type == "herestring_redirect":
        command.input_text = _word(node.children[-1], command, depth)
    elif targets := node.children_by_field_name("destination"):
        descriptor = node.child_by_field_name("descriptor")
        operator = node.children[1 if descriptor else 0].type
        # The grammar counts the arguments after a redirection among its targets.
        target, *arguments = (_word(target, command, depth) for target in targets)
        command.redirect(node_text(descriptor) if descriptor else "", operator, target)
        command.words += arguments


def _heredoc(command: Command, node: Node, depth: int) -> None:
    for argument in node.children_by_field_name("argument"):
        command.words.append(_word(argument, command, depth))
    for child in node.named_children:
        if child.type == "heredoc_body":
            command.input_text = node_text(child)
            command.substitutions += _children(child, depth)
            # The grammar does not look inside backticks here.
            if "`" in command.input_text and not _is_quoted(node):
                command.substitutions.append([Command(words=[UNKNOWN])])
        elif child.type in _REDIRECTS:
            _redirect(command, child, depth)


def _is_quoted(heredoc: Node) -> bool:
    starts = (child for child in heredoc.named_children if child.type == "heredoc_start")
    return any(mark in node_text(start) for start in starts for mark in "'\"\\")


def _word(node: Node, command: Command, depth: int) -> str:
    """Return a word without its quoting, and give `command` the substitutions in it."""
    kind = node.type
    if kind in ("word", "number"):
        return _bare_word(node_text(node))
    if kind == "raw_string":
        return node_text(node)[1:-1]
    if kind == "string":
        return _string(node, command, depth)
    if kind == "concatenation":
        return "".join([_word(child, command, depth) for child in node.children])
    command.substitutions += _script(node, depth)
    return UNKNOWN


def _bare_word(text: str) -> str:
    if "\\" not in text:
        return text + UNKNOWN if _PATTERN.search(text) else text
    is_pattern = _PATTERN.search(_ESCAPE.sub("", text))
    return _ESCAPE.sub(r"\1", text) + (UNKNOWN if is_pattern else "")


def _string(node: Node, command: Command, depth: int) -> str:
    # Cut from the source, since the grammar leaves line breaks out of a string's children.
    source = node.text or b""
    pieces = []
    position = 1
    for child in node.named_children:
        if child.type != "string_content":
            start = child.end_byte - len((child.text or b"").lstrip()) - node.start_byte
            pieces.append(source[position:start])
            position = child.end_byte - node.start_byte
            command.substitutions += _script(child, depth)
    text = UNKNOWN.encode().join([*pieces, source[position:-1]]).decode(errors="replace")
    return _ESCAPE_IN_QUOTES.sub(r"\1", text) if "\\" in text else text


def node_text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")
