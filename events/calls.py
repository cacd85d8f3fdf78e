"""The facts of a tool call and its result that do not depend on which client made it."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from ..core.server_names import RECORDER, split_mcp_name
from .asides import Edit
from .collector import MAX_TEXT_LENGTH, Rules, TextKind
from .edit_prints import prints_of_patch
from .excerpt import clip
from .inferred_reports import ContentReader
from .jsonl import as_list
from .mcp_results import unwrapped
from .measures import content_hash, estimate_tokens, texture_of
from .plain_text import word_set
from .profile import Profile, Tool
from .python_calls import method_calls
from .redaction import redact, secret_hint
from .reports import PackReport
from .search_guess import guess_search, looks_like_search
from .shell.analysis import analyse
from .shell.command_model import FileRead
from .types import CallInput, CallOutput, Inferred, Outcome, Role, Searched

Inputs = Mapping[str, Any]

POWERSHELL = "PowerShell"
"""The one shell tool whose commands are not in Bash's syntax."""

UNKNOWN_CALL = CallInput(tool="", hash="")
NOT_READ = CallOutput()
"""The output of a result that a count has passed over."""

_IGNORED_INPUTS = frozenset({"description", "timeout"})
_SOURCE_INPUTS = ("command", "commands", "cmd", "code", "input", "file_path", "path", "glob")
_SHELL_LANGUAGES = (None, "shell", "bash", "sh", "zsh")
_FOUND_NOTHING = re.compile(
    r"No (matches|files) found|\((Bash|PowerShell) completed with no output\)"
)
_HELPER_PROGRAMS = word_set(
    "echo printf cat head tail grep tee ls pwd sleep source export set Get-ChildItem Get-Content"
    " Get-Location Select-Object Select-String Start-Sleep Tee-Object Write-Host Write-Output"
)
_MAX_INPUT_LENGTH = 2_000
_MAX_ITEM_NAME_LENGTH = 150
_URL = re.compile(rb"https?://[^\s\"'\\)|;]+")
_SERVER_FAULT = re.compile(
    r"(Error: )?(MCP error|Connection closed|Not connected|MCP server|tool call (error|failed)"
    r"|\w+ error: |Error executing tool|Error calling tool)"
)
_LEADING_FILE = re.compile(r"(?:Found \d+ \w.*\n)?([^\s:]{1,300}\.\w{1,8})(?::|$)", re.MULTILINE)
_encode = msgspec.json.Encoder(order="sorted").encode


_TAIL_LENGTH = 4_000
_COUNT = r"(?<![\d.])[1-9]\d{0,6} (?:failed|failing|errors?)\b"

# A passing test's name can hold any words, and a linter counts the errors that it fixed.
_HARMLESS_LINE = re.compile(
    r"^[ \t]*(?:[✓✔√]|ok |--- PASS|=== RUN).*|^.*(?: PASSED\b| \.\.\. ok$|, 0 remaining\)).*",
    re.MULTILINE,
)
# In a summary, a count stands apart: `1 failed, 2 passed`, but not `got 3 failed logins`.
_FAILING_SUMMARY = re.compile(
    rf"(?:(?<!\w )|(?<=Found )){_COUNT}(?! (?!in |and |generated)\w)"
    r"|^(?:FAIL(?:ED|URES?)?\b|--- FAIL|BUILD FAILED|npm ERR!|error\[E\d+\]:)|: error TS\d",
    re.MULTILINE,
)
# Code under test prints these too.
_ERROR_OUTPUT = re.compile(rf"{_COUNT}|^Traceback \(most|^error:", re.MULTILINE)
_PASSING_SUMMARY = re.compile(r"\b[1-9]\d{0,6} pass(?:ed|ing)\b|^(?:OK\b|PASS$|ok\s)", re.MULTILINE)


class CallText(NamedTuple):
    """A call's searchable text, not yet redacted, and how many characters of it to store."""

    text: str
    longest: int = MAX_TEXT_LENGTH
    edits: Iterable[Edit] = ()


def plain_call(tool: str, inputs: Inputs) -> CallInput:
    """Return the facts that every call has."""
    whole = significant = _encode(inputs)
    if not _IGNORED_INPUTS.isdisjoint(inputs):
        significant = _encode({k: v for k, v in inputs.items() if k not in _IGNORED_INPUTS})
    url = _URL.search(whole) if len(whole) < _MAX_INPUT_LENGTH else None
    return CallInput(
        tool,
        content_hash(tool.encode() + significant),
        estimate_tokens(whole),
        texture=texture_of(whole),
        url=content_hash(url[0]) if url else "",
        holds=secret_hint(" ".join(str(inputs[key]) for key in _SOURCE_INPUTS if key in inputs)),
    )


@lru_cache(maxsize=1024)
def counted_call(tool: str) -> CallInput:
    """Return what a count needs of a call that can't cost anything by itself: its name."""
    server, _ = split_mcp_name(tool) or ("", "")
    return CallInput(tool, "", server=server)


def shell_call(call: CallInput, command: str, cwd: str, rules: Rules) -> CallInput:
    """Add what a shell command reads, edits, searches and checks."""
    return replace(_with_shell_effects(call, [command], cwd, rules), command=content_hash(command))


def mcp_call(
    call: CallInput, server: str, name: str, inputs: Inputs, cwd: str, rules: Rules
) -> CallInput:
    """Add the MCP server, and what a plugin's profile says of this tool."""
    described = rules.profiles.tool(server, name, inputs)
    if described is None:
        seems_search = server != RECORDER and looks_like_search(name, inputs)
        return replace(call, server=server, seems_search=seems_search)
    plugin, tool = described
    call = _with_files(replace(call, server=server, plugin=plugin), tool, inputs, cwd, rules)
    call, tools = _with_role(call, tool, inputs), rules.profiles.by_name[plugin].tools
    for method in method_calls(inputs.get(tool.python)) if tool.python else ():
        if inner := tools.get(method.name):
            given = dict(zip(inner.positional, method.positional, strict=False)) | method.named
            call = _with_files(call, inner, given, cwd, rules)
            if method.is_result:
                call = _with_role(replace(call, acts_as=method.name), inner, given)
    return call


def _with_files(call: CallInput, tool: Tool, inputs: Inputs, cwd: str, rules: Rules) -> CallInput:
    call = _with_shell_effects(call, _shell_inputs(tool, inputs), cwd, rules)
    if path := absolute_path(tool.file_read(inputs), cwd):
        call = replace(call, reads=(*call.reads, FileRead(path, partial=True)))
    if path := absolute_path(inputs.get(tool.edits), cwd):
        call = replace(call, edits=(*call.edits, path))
    return call


def _with_role(call: CallInput, tool: Tool, inputs: Inputs) -> CallInput:
    if tool.role is Role.SEARCH:
        queries = inputs.get("queries")
        call = replace(call, searches=max(len(queries), 1) if isinstance(queries, list) else 1)
    item = inputs.get(tool.names)
    name = clip(item, _MAX_ITEM_NAME_LENGTH) if isinstance(item, str) else ""
    return replace(call, role=tool.role, item=name)


def with_result_facts(output: CallOutput, call: CallInput, text: str, rules: Rules) -> CallOutput:
    """Add what the result's text shows: a failed check, a broken server, hits or fetches."""
    output = replace(output, texture=texture_of(text))
    if output.outcome not in (Outcome.OK, Outcome.FAILED):
        return output
    profile = rules.profiles.by_name.get(call.plugin)
    if profile or call.seems_search:
        text = unwrapped(text)
    if profile and profile.shows_failure(text):
        output = replace(output, outcome=Outcome.FAILED)
    failed = output.outcome is Outcome.FAILED
    if call.reads and not failed:
        output = replace(output, shown=content_hash(text))
    # A pipe can hide a check's exit code.
    if call.verifies and not failed and reports_failure(text):
        output = replace(output, reports_failure=True)
    if call.server and failed and _SERVER_FAULT.match(text):
        output = replace(output, server_broke=True)
    if profile and profile.content and not failed:
        output = replace(output, inferred=_inferred(profile, call, text, rules))
    return _with_hits(output, call, text, profile)


def _with_hits(
    output: CallOutput, call: CallInput, text: str, profile: Profile | None
) -> CallOutput:
    failed = output.outcome is Outcome.FAILED
    if profile and call.role is Role.SEARCH:
        searched = profile.searched(text, call.searches, failed)
        return replace(output, searched=searched and _with_first_file(searched, output))
    if call.seems_search and not failed:
        return replace(output, searched=guess_search(text))
    if profile and call.role is Role.FETCH:
        return replace(output, fetched=profile.fetched(text))
    if call.searches and not failed:
        found = bool(text.strip()) and not _FOUND_NOTHING.match(text)
        file = _LEADING_FILE.match(text)
        first_file = redact(posixpath.normpath(file[1])) if file else ""
        return replace(output, searched=Searched(1, int(found), first_file=first_file))
    return output


def _inferred(profile: Profile, call: CallInput, text: str, rules: Rules) -> tuple[Inferred, ...]:
    tool = call.acts_as or call.tool.rpartition("__")[2]
    contents = (each for each in profile.content if tool in each.tools)
    reader = ContentReader(profile.name, text, keep_words=rules.keep_text)
    return reader.read(contents, call.item, call.holds)


def _with_first_file(searched: Searched, output: CallOutput) -> Searched:
    packs = (each.report for each in output.inferred if isinstance(each.report, PackReport))
    return replace(searched, first_file=next((pack.files[0].path for pack in packs), ""))


def reports_failure(output: str) -> bool:
    """Return whether a check's output has a failing summary, or an error after any passing one."""
    end = output[-_TAIL_LENGTH:]
    if not (_ERROR_OUTPUT.search(end) or _FAILING_SUMMARY.search(end)):
        return False
    after_passing = _PASSING_SUMMARY.split(end)[-1]
    return bool(
        _FAILING_SUMMARY.search(_HARMLESS_LINE.sub("", end))
        or _ERROR_OUTPUT.search(_HARMLESS_LINE.sub("", after_passing))
    )


def result_kind(output: CallOutput) -> TextKind:
    failed = output.outcome in (Outcome.FAILED, Outcome.INVALID) or output.reports_failure
    return TextKind.ERROR if failed else TextKind.RESULT


def absolute_path(path: object, cwd: str) -> str:
    """Return a tool's input as an absolute, redacted path, or "" if it is not a path."""
    if not isinstance(path, str) or not path:
        return ""
    rooted = path.startswith("~") or path[1:2] == ":"
    return redact(posixpath.normpath(path if rooted else posixpath.join(cwd, path)))


def call_text(tool: str, inputs: Inputs) -> CallText:
    """Return a call's command, or else its tool and values."""
    command = inputs.get("command")
    if isinstance(command, str):
        return CallText(command)
    first = [inputs[key] for key in ("file_path", "pattern") if isinstance(inputs.get(key), str)]
    rest = {key: value for key, value in inputs.items() if key not in ("file_path", "pattern")}
    name = mcp[1] if (mcp := split_mcp_name(tool)) else tool
    return CallText(f"{name} " + "\n".join([*first, *_labelled(rest)]), _MAX_INPUT_LENGTH)


def _labelled(value: object, label: str = "", depth: int = 0) -> Iterator[str]:
    """Yield each string with its key before it, since redaction knows a password by its name."""
    if isinstance(value, str):
        yield f"{label}: {value}"
    elif isinstance(value, dict) and depth < 6:
        for key, inner in value.items():
            yield from _labelled(inner, key, depth + 1)
    elif isinstance(value, list) and depth < 6:
        for inner in value:
            yield from _labelled(inner, label, depth + 1)


def _shell_inputs(tool: Tool, inputs: Inputs) -> list[str]:
    commands = []
    for key in tool.shell if inputs.get("language") in _SHELL_LANGUAGES else ():
        value = inputs.get(key)
        for item in as_list(value):
            commands.append(item.get("command") if isinstance(item, dict) else item)
    return [command for command in commands if isinstance(command, str)]


def _with_shell_effects(call: CallInput, commands: list[str], cwd: str, rules: Rules) -> CallInput:
    for command in commands:
        effects = analyse(command, cwd, powershell=call.tool == POWERSHELL)
        keeps_exit_code = call.tool == POWERSHELL or "pipefail" in command
        is_piped = effects.pipes_check and not keeps_exit_code
        goes_on = effects.outlasts_check and "set -e" not in command
        verifies = effects.verifies or any(p.search(command) for p in rules.verifications)
        call = replace(
            call,
            reads=call.reads + tuple(replace(r, path=redact(r.path)) for r in effects.reads),
            edits=call.edits + tuple(map(redact, effects.edits)),
            undoes=call.undoes + tuple(map(redact, effects.undoes)),
            commits=call.commits or effects.commits,
            searched=call.searched + tuple(map(redact, effects.searched)),
            searches=call.searches or int(effects.searches),
            verifies=call.verifies or verifies,
            checks=call.checks + tuple(replace(c, tool=redact(c.tool)) for c in effects.checks),
            purpose=content_hash(call.purpose + effects.purpose) if effects.purpose else "",
            filters=call.filters or effects.filters,
            asks=effects.asks and not verifies,
            waits=call.waits or effects.waits,
            rewrites=call.rewrites or effects.rewrites,
            stash=effects.stash or call.stash,
            prints=call.prints + (prints_of_patch(command, cwd) if effects.edits else ()),
            hides_exit_code=call.hides_exit_code or is_piped or goes_on,
            program=call.program or _main_program(effects.programs),
        )
    return call


def _main_program(programs: tuple[str, ...]) -> str:
    main = [name for name in programs if name not in _HELPER_PROGRAMS] or programs
    return redact(main[0][:60]) if main else ""
