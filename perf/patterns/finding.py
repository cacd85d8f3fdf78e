"""Finds the source's patterns, and the methods that each is used with."""

import ast
import pkgutil
import re
import sys
from collections import defaultdict
from importlib import import_module
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import ctxstats

_NOT_SHIPPED = ("tests", "perf", "examples", "docs", "build", "__main__")
_ANCHORED = {"match", "fullmatch"}
_SCANNING = {"search", "finditer", "findall", "sub", "subn", "split"}
_FLAGS_AT = {"compile": 1, "sub": 4, "subn": 4, "split": 3}


class Found(NamedTuple):
    name: str
    """The module, and the name or function in it."""
    pattern: re.Pattern | None
    """None where it is built from values that only the running program has."""
    methods: set


def every_pattern():
    """Yield every pattern. It imports the source anew, so it needs a process of its own."""
    modules, compiled = _import_all()
    trees = {module: ast.parse(Path(module.__file__).read_bytes()) for module in modules}
    uses = {module: _uses(tree) for module, tree in trees.items()}
    for module, tree in trees.items():
        for statement in tree.body:
            name = _name_of(statement)
            full_name = f"{module.__name__.removeprefix('ctxstats.')}.{name}"
            lines = range(statement.lineno, statement.end_lineno + 1)
            at_import = [p for line in lines for p in compiled.top.get((module.__name__, line), ())]
            for pattern in dict.fromkeys(at_import):
                users = [uses[module]] if name.startswith("_") else uses.values()
                methods = {method for each in users for method in each.get(name, ())}
                yield Found(full_name, pattern, methods or {"finditer"})
            for pattern, method in _inline(statement, module, compiled):
                yield Found(full_name, pattern, {method})


def _inline(statement, module, compiled):
    for call in (node for node in ast.walk(statement) if isinstance(node, ast.Call)):
        if getattr(call.func, "id", "") == "Meta":
            for source in (each.value for each in call.keywords if each.arg == "pattern"):
                yield re.compile(eval(ast.unparse(source), vars(module))), "search"
        elif getattr(getattr(call.func, "value", None), "id", "") == "re":
            method = call.func.attr
            if method in _ANCHORED | _SCANNING:
                yield _evaluated(call, module), method
            elif method == "compile" and (module.__name__, call.lineno) not in compiled.calls:
                yield _evaluated(call, module), "finditer"


class _Compiled:
    def __init__(self):
        self.top, self.calls, self._compile = defaultdict(list), set(), re.compile

    def __call__(self, pattern, flags=0):
        made, frame = self._compile(pattern, flags), sys._getframe(1)
        if frame.f_globals["__name__"].startswith("ctxstats"):
            self.calls.add((frame.f_globals["__name__"], frame.f_lineno))
            while frame.f_code.co_name != "<module>":
                frame = frame.f_back
            self.top[frame.f_globals["__name__"], frame.f_lineno].append(made)
        return made


def _import_all():
    assert "ctxstats.events" not in sys.modules, "its patterns are compiled already"
    compiled = _Compiled()
    with mock.patch("re.compile", compiled):
        return list(_modules(ctxstats)), compiled


def _modules(package):
    for each in pkgutil.iter_modules(package.__path__):
        if package is not ctxstats or each.name not in _NOT_SHIPPED:
            module = import_module(f"{package.__name__}.{each.name}")
            yield module
            yield from _modules(module) if each.ispkg else ()


def _name_of(statement):
    if isinstance(statement, ast.Assign):
        return ast.unparse(statement.targets[0])
    if isinstance(statement, ast.AnnAssign):
        return ast.unparse(statement.target)
    return getattr(statement, "name", "")


def _evaluated(call, module):
    at = _FLAGS_AT.get(call.func.attr, 2)
    flags = [
        *call.args[at : at + 1],
        *(k.value for k in call.keywords if k.arg == "flags"),
    ]
    try:
        return re.compile(*(eval(ast.unparse(n), vars(module)) for n in [call.args[0], *flags]))
    except (NameError, AttributeError, TypeError):
        return None


def _uses(tree):
    """Find the methods called on each name. A pattern that is passed on counts as searched."""
    uses = defaultdict(set)
    for parent in ast.walk(tree):
        for node in ast.iter_child_nodes(parent):
            if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load):
                method = getattr(parent, "attr", "")
                named = node.id if isinstance(node, ast.Name) else node.attr
                uses[named].add(method if method in _ANCHORED | _SCANNING else "finditer")
    return uses
