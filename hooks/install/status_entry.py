"""Our `statusLine` in the text of a settings file.

There is only one such setting, so ours wraps the command that was there. That command stays in
the file as it was written: it runs on if our script goes, and needs no record to be restored.
"""

import json
import re
import shlex
from pathlib import Path
from typing import Any

from ctxstats.clients.claude import settings
from ctxstats.clients.claude.settings import InvalidSettingsError
from ctxstats.hooks.install import jsontext
from ctxstats.hooks.install.script_files import SOURCE_SCRIPT

_KEY = "statusLine"
_COMMAND = (_KEY, "command")
_REFRESH_SECONDS = 30
"""The countdown to a cold cache matters most while nothing else refreshes the line."""

_OWN, _INHERITED = "ctx_stats_before", "ctx_stats_inherited"
_SCRIPT = r"f=[^\n]*/statusline\.sh'?" + re.escape(SOURCE_SCRIPT)
_ALONE = re.compile(_SCRIPT)
_WRAPPED = re.compile(
    rf"(?P<head>(?P<name>{_OWN}|{_INHERITED})\(\) \{{ :\n)(?P<theirs>.*)"
    rf"(?P<tail>\n\}}; ctx_stats_was=(?P=name); {_SCRIPT}; (?P=name))",
    re.DOTALL,
)
_BY_HAND = re.compile(r"(\S*/)?ctx-stats statusline")


def is_present(text: str | None) -> bool:
    command = _command(settings.parse(text).get(_KEY))
    return bool(_ALONE.fullmatch(command) or _WRAPPED.fullmatch(command))


def source(text: str) -> str:
    return jsontext.source(text, (_KEY,))


def inherited_by(project: Path) -> dict[str, Any] | None:
    """The status line that one in the project's local settings would hide, less our part."""
    for file in (project / ".claude/settings.json", settings.user_settings()):
        try:
            text = settings.read(file)
            found = json.loads(remove(text or "{}").removeprefix("\ufeff")).get(_KEY)
        except ValueError:
            continue
        if _command(found) and not _BY_HAND.fullmatch(_command(found)):
            return dict(found)
    return None


def add(text: str, script: Path, inherited: dict[str, Any] | None = None) -> str:
    """Set up or repair. An entry that is there keeps its place and its other keys."""
    run = f"f={shlex.quote(str(script))}{SOURCE_SCRIPT}"
    ours = _wrap(_INHERITED, inherited["command"], run) if inherited else run
    parsed = settings.parse(text)
    if _KEY not in parsed:
        entry = inherited or {"type": "command", "command": "", "refreshInterval": _REFRESH_SECONDS}
        return jsontext.append(text, (), entry | {"command": ours}, key=_KEY)
    command = _command(parsed[_KEY])
    if not command:
        raise InvalidSettingsError(f'has a "{_KEY}" with no command')
    if _BY_HAND.fullmatch(command):
        return text
    if _is_wholly_ours(command):
        return text if command == ours else jsontext.replace(text, _COMMAND, _written(ours))
    text = remove(text)
    head, _, tail = _written(_wrap(_OWN, "\0", run)).partition("\\u0000")
    return jsontext.replace(text, _COMMAND, head + jsontext.source(text, _COMMAND)[1:-1] + tail)


def remove(text: str) -> str:
    command = _command(settings.parse(text).get(_KEY))
    if _is_wholly_ours(command):
        return jsontext.remove(text, (_KEY,))
    if not (found := _WRAPPED.fullmatch(command)):
        return text
    written = jsontext.source(text, _COMMAND)
    head, tail = _written(found["head"])[:-1], _written(found["tail"])[1:]
    if written.startswith(head) and written.endswith(tail):
        return jsontext.replace(text, _COMMAND, f'"{written[len(head) : -len(tail)]}"')
    # Another program has written the file again, with escapes of its own.
    return jsontext.replace(text, _COMMAND, _written(found["theirs"]))


def _is_wholly_ours(command: str) -> bool:
    wrapped = _WRAPPED.fullmatch(command)
    return wrapped["name"] == _INHERITED if wrapped else bool(_ALONE.fullmatch(command))


def _wrap(name: str, theirs: str, run: str) -> str:
    """On lines of its own, since it may end in a comment. Our script exits, if it is there."""
    return f"{name}() {{ :\n{theirs}\n}}; ctx_stats_was={name}; {run}; {name}"


def _command(entry: object) -> str:
    command = entry.get("command") if isinstance(entry, dict) else None
    return command if isinstance(command, str) else ""


def _written(command: str) -> str:
    return json.dumps(command, ensure_ascii=False)
