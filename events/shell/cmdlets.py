"""Translate PowerShell's cmdlets into the POSIX commands that have the same effect on files."""

import posixpath
import re
from collections.abc import Callable
from typing import NamedTuple

from ..plain_text import word_set
from .arguments import UNKNOWN

_Bound = dict[str, list[str]]
"""Values by parameter, in lower case. A switch has none."""

_SWITCHES = word_set(
    "append asbytestream casesensitive confirm debug directory file force hidden list name"
    " noclobber nonewline notmatch allmatches passthru quiet raw recurse simplematch unique verbose"
    " wait whatif"
)
_VALUED = word_set(
    "path destination newname pattern value filter include exclude totalcount tail first last skip"
    " itemtype encoding erroraction context depth inputobject width variable property"
)
_SYNONYMS = {"literalpath": "path", "filepath": "path", "head": "totalcount", "ea": "erroraction"}
_SYNONYMS |= {"type": "itemtype", "r": "recurse"}
_PARAMETER = re.compile(r"-([A-Za-z]+)(?::(.*))?", re.DOTALL)


class _Cmdlet(NamedTuple):
    name: str
    aliases: str = ""
    positions: str = ""
    """The parameters that unnamed arguments go to."""
    spell: Callable[[_Bound], list[str]] | None = None


def to_posix(program: str, arguments: list[list[str]]) -> tuple[list[str], str]:
    """Return the POSIX words for a command, and the name of its cmdlet if it is a known one."""
    cmdlet = _BY_NAME.get(program.lower())
    if cmdlet is None:
        return [program, *map(",".join, arguments)], ""
    bound = _bind(arguments, cmdlet) if cmdlet.spell else None
    words = cmdlet.spell(bound) if cmdlet.spell and bound is not None else []
    # A move to a folder that is not understood still leaves the present one.
    fallback = ["cd", UNKNOWN] if cmdlet.name.endswith("-Location") and cmdlet.spell else None
    return words or fallback or [cmdlet.name], cmdlet.name


def _bind(arguments: list[list[str]], cmdlet: _Cmdlet) -> _Bound | None:
    """Match arguments to parameters. Return None for `-WhatIf` or an unknown parameter."""
    bound: _Bound = {}
    unnamed, rest = [], iter(arguments)
    for items in rest:
        if not (found := _PARAMETER.fullmatch(items[0])):
            unnamed.append(items)
            continue
        name = _parameter(found[1].lower())
        if name in ("", "whatif"):
            return None
        if found[2]:
            bound[name] = [found[2], *items[1:]]
        else:
            is_valued = name in _VALUED or (name, cmdlet.name) == ("name", "New-Item")
            bound[name] = next(rest, [UNKNOWN]) if is_valued else []
    free = [name for name in cmdlet.positions.split() if name not in bound]
    return bound | dict(zip(free, unnamed, strict=False)) if len(unnamed) <= len(free) else None


def _parameter(written: str) -> str:
    """Return a parameter's whole name, since any start of it that is unique will do."""
    written = _SYNONYMS.get(written, written)
    fitting = [name for name in _SWITCHES | _VALUED if name.startswith(written)]
    return written if written in fitting else fitting[0] if len(fitting) == 1 else ""


def _paths(bound: _Bound) -> list[str]:
    is_filtered = not bound.keys().isdisjoint(("filter", "include", "exclude"))
    return ["--", *([UNKNOWN] if is_filtered else bound.get("path", [UNKNOWN]))]


def _on_paths(program: str) -> Callable[[_Bound], list[str]]:
    return lambda bound: [program, *_paths(bound)]


def _get_content(bound: _Bound) -> list[str]:
    if count := bound.get("totalcount") or bound.get("first"):
        return ["head", "-n", count[0], *_paths(bound)]
    if count := bound.get("tail") or bound.get("last"):
        return ["tail", "-n", count[0], *_paths(bound)]
    return ["cat", *_paths(bound)]


def _select_object(bound: _Bound) -> list[str]:
    first, skip = bound.get("first", [""])[0], bound.get("skip", ["0"])[0]
    are_numbers = re.fullmatch(r"\d{0,9}:\d{1,9}", f"{first}:{skip}")
    if not (are_numbers and bound.keys() <= {"first", "skip"}):
        return []
    return ["sed", "-n", f"{int(skip) + 1},{int(skip) + int(first) if first else '$'}p"]


def _select_string(bound: _Bound) -> list[str]:
    return ["grep", "-e", "", "--", *bound.get("path", [])]


def _get_child_item(bound: _Bound) -> list[str]:
    paths = bound.get("path", ["."])
    has_pattern = "filter" in bound or "include" in bound or any("*" in path for path in paths)
    return ["find", *paths, "-name", ""] if "recurse" in bound and has_pattern else []


def _new_item(bound: _Bound) -> list[str]:
    if not "file".startswith(bound.get("itemtype", ["file"])[0].lower()):
        return []
    paths = bound.get("path", ["."])
    return ["touch", "--", *(posixpath.join(path, *bound.get("name", [])) for path in paths)]


def _to_destination(program: str) -> Callable[[_Bound], list[str]]:
    return lambda bound: [program, *_paths(bound), *bound.get("destination", ["."])]


def _rename_item(bound: _Bound) -> list[str]:
    path, name = _paths(bound)[1], bound.get("newname", [UNKNOWN])[0]
    return ["mv", "--", path, posixpath.join(posixpath.dirname(path), posixpath.basename(name))]


_CMDLETS = (
    _Cmdlet("Get-Content", "gc cat type", "path", _get_content),
    _Cmdlet("Select-Object", "select", "property", _select_object),
    _Cmdlet("Select-String", "sls", "pattern path", _select_string),
    _Cmdlet("Get-ChildItem", "gci ls dir", "path filter", _get_child_item),
    _Cmdlet("Set-Content", "", "path value", _on_paths("sponge")),
    _Cmdlet("Add-Content", "ac", "path value", _on_paths("sponge")),
    _Cmdlet("Out-File", "", "path encoding", _on_paths("sponge")),
    _Cmdlet("Clear-Content", "clc", "path", _on_paths("truncate")),
    _Cmdlet("Tee-Object", "tee", "path", _on_paths("tee")),
    _Cmdlet("New-Item", "ni", "path", _new_item),
    _Cmdlet("Remove-Item", "ri rm del erase rd rmdir", "path", _on_paths("rm")),
    _Cmdlet("Copy-Item", "cpi cp copy", "path destination", _to_destination("cp")),
    _Cmdlet("Move-Item", "mi mv move", "path destination", _to_destination("mv")),
    _Cmdlet("Rename-Item", "rni ren", "path newname", _rename_item),
    _Cmdlet("Set-Location", "sl cd chdir", "path", _on_paths("cd")),
    _Cmdlet("Push-Location", "pushd", "path", _on_paths("pushd")),
    _Cmdlet("Pop-Location", "popd", "", lambda _: ["popd"]),
    _Cmdlet("Measure-Object", "measure"),
    _Cmdlet("Out-Null"),
    _Cmdlet("Sort-Object", "sort"),
    _Cmdlet("Where-Object", "where"),
    _Cmdlet("Get-Location", "gl pwd"),
    _Cmdlet("Start-Sleep", "sleep"),
    _Cmdlet("Write-Host"),
    _Cmdlet("Write-Output", "echo write"),
    _Cmdlet("Invoke-Pester"),
    _Cmdlet("Invoke-ScriptAnalyzer"),
)
_BY_NAME = {name: each for each in _CMDLETS for name in (each.name.lower(), *each.aliases.split())}
