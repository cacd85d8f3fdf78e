"""Adding our `statusLine` to the text of a settings file, and removing it.

There is only one such setting, so ours wraps the command that was there. That command stays in
the file as it was written, so it still runs if our script is deleted, and can be restored from it.
"""

import json
import re
import shlex
from pathlib import Path
from typing import Any

from ...clients.claude import settings
from ...clients.claude.settings import InvalidSettingsError
from . import jsontext
from .script_files import SOURCE_SCRIPT

_KEY = "statusLine"
_COMMAND = (_KEY, "command")
_REFRESH_SECONDS = 30  # Rerunning the line while idle keeps the cache countdown current.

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


def runs_ours(text: str | None) -> bool:
    """Return whether the status line is ours, even if the user has written its command."""
    return is_present(text) or bool(_BY_HAND.search(_command(settings.parse(text).get(_KEY))))


def source(text: str) -> str:
    return jsontext.source(text, (_KEY,))


def inherited_by(project: Path) -> dict[str, Any] | None:
    """Return the status line that a project's local one would hide, without our part of it."""
    for file in (project / ".claude/settings.json", settings.user_settings()):
        try:
            found = json.loads(remove(settings.read(file) or "{}").removeprefix("\ufeff")).get(_KEY)
        except ValueError:
            continue
        if _command(found) and not _BY_HAND.fullmatch(_command(found)):
            return dict(found)
    return None


def add(text: str, script: Path, inherited: dict[str, Any] | None = None) -> str:
    """Add or repair our status line. An existing entry keeps its position and its other keys."""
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
        return text if command == ours else jsontext.replace(text, _COMMAND, _as_json(ours))
    text = remove(text)
    head, _, tail = _as_json(_wrap(_OWN, "\0", run)).partition("\\u0000")
    return jsontext.replace(text, _COMMAND, head + jsontext.source(text, _COMMAND)[1:-1] + tail)


def remove(text: str) -> str:
    """Remove our status line, and restore the command that it wrapped."""
    command = _command(settings.parse(text).get(_KEY))
    if _is_wholly_ours(command):
        return jsontext.remove(text, (_KEY,))
    if not (found := _WRAPPED.fullmatch(command)):
        return text
    written = jsontext.source(text, _COMMAND)
    head, tail = _as_json(found["head"])[:-1], _as_json(found["tail"])[1:]
    if written.startswith(head) and written.endswith(tail):
        return jsontext.replace(text, _COMMAND, f'"{written[len(head) : -len(tail)]}"')
    # Another program has written the file again, with escapes of its own.
    return jsontext.replace(text, _COMMAND, _as_json(found["theirs"]))


def _is_wholly_ours(command: str) -> bool:
    wrapped = _WRAPPED.fullmatch(command)
    return wrapped["name"] == _INHERITED if wrapped else bool(_ALONE.fullmatch(command))


def _wrap(name: str, theirs: str, run: str) -> str:
    """Return a command that defines `theirs` as a function, and runs our script or else that.

    Theirs gets lines of its own, since it may end in a comment. Our script calls it, and exits.
    """
    return f"{name}() {{ :\n{theirs}\n}}; ctx_stats_was={name}; {run}; {name}"


def _command(entry: object) -> str:
    command = entry.get("command") if isinstance(entry, dict) else None
    return command if isinstance(command, str) else ""


def _as_json(command: str) -> str:
    return json.dumps(command, ensure_ascii=False)
