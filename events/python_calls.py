"""The method calls in a piece of Python, for a tool that offers its other tools through code."""

import ast
import warnings
from typing import NamedTuple

_LONGEST_CODE = 100_000


class MethodCall(NamedTuple):
    """A call with its literal arguments. One that is computed is None."""

    name: str
    positional: list[object]
    named: dict[str, object]
    is_result: bool
    """Whether it is the whole last statement, whose value the tool returns."""


def method_calls(code: object) -> list[MethodCall]:
    if not isinstance(code, str) or len(code) > _LONGEST_CODE:
        return []
    try:
        # A bad escape in a string would be reported on our own stderr.
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []
    last = tree.body[-1].value if tree.body and isinstance(tree.body[-1], ast.Expr) else None
    return [
        MethodCall(
            node.func.attr,
            [_literal(argument) for argument in node.args],
            {each.arg: _literal(each.value) for each in node.keywords if each.arg},
            is_result=node is last,
        )
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)
    ]


def _literal(node: ast.expr) -> object:
    return node.value if isinstance(node, ast.Constant) else None
