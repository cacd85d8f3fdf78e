"""What is in force in a session: plugins, and the hooks, servers, skills and agents outside them.

These structs are stored inside an event, so the rules of `types.py` hold for them.
"""

import re
from functools import lru_cache
from typing import Literal

import msgspec
from msgspec import Struct

from .measures import content_hash
from .moments import MOMENTS, Moment
from .patterns import pattern

PLUGIN_ROOT = "${CLAUDE_PLUGIN_ROOT}"
"""How a plugin's command names its own folder, in a log too."""

TRIED_TOOLS = ("Bash", "Read", "Edit", "Write", "Grep", "Glob")
"""The tools that a measurement can call harmlessly, in the order of how often sessions do."""

_LIST_OF_NAMES = re.compile(r"[\w|, -]+")
_EVERYTHING = ("", "*", ".*")
_TOO_SLOW: set[str] = set()
_OLD_NAMES = {"Agent": "Task", "TaskStop": "KillShell", "TaskOutput": "BashOutput"}


class Hook(Struct, frozen=True, omit_defaults=True):
    event: str
    command: str
    """Redacted and clipped, as a log's record of a run is."""
    matcher: str = ""
    label: str = ""
    """The status message that a log gives in place of its command."""
    is_async: bool = False

    @property
    def moment(self) -> Moment | None:
        """When the session waits for it. None if it never does, or not at a point that we time."""
        return None if self.is_async else MOMENTS.get(self.event)

    @property
    def log_name(self) -> str:
        return self.label or self.command

    def matches(self, name: str) -> bool:
        """Return whether its matcher takes this tool, or this source of a start."""
        return any(matcher_takes(self.matcher, n) for n in (name, _OLD_NAMES.get(name)) if n)


class Extension(Struct, frozen=True, omit_defaults=True):
    """A plugin with all that it brings, or one hook, server, skill or agent outside any plugin."""

    kind: Literal["plugin", "hook", "mcp_server", "skill", "agent"]
    name: str
    version: str = ""
    source: str = ""
    """A plugin's marketplace, or the scope that the others are set in, such as `user`."""
    hooks: tuple[Hook, ...] = ()
    servers: tuple[str, ...] = ()
    """As the names of their tools spell them."""
    skills: tuple[str, ...] = ()
    agents: tuple[str, ...] = ()
    problem: str = ""
    """Why some of it could not be read."""

    @property
    def revision(self) -> str:
        """What a measurement is kept for: this version, with these hooks and servers.

        Commands are left out, since some plugins rewrite theirs whenever they run.
        """
        hooks = sorted((hook.event, hook.matcher, hook.is_async) for hook in self.hooks)
        return f"{self.version}+{content_hash(msgspec.json.encode((hooks, self.servers)))}"


@lru_cache(maxsize=4096)
def matcher_takes(matcher: str, name: str) -> bool:
    if _LIST_OF_NAMES.fullmatch(matcher):
        return name in re.split(r"[|, ]+", matcher)
    if matcher in _EVERYTHING or matcher in _TOO_SLOW:
        return True
    try:
        return bool(pattern(matcher).search(name))
    except TimeoutError:
        _TOO_SLOW.add(matcher)
    except (ValueError, RecursionError, OverflowError):
        pass  # A pattern that only JavaScript reads.
    return True
