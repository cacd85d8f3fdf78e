"""The client's settings, read for what they forbid."""

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from ...hooks import health, settings
from ..site import Site
from .launch import Launch

_COMMAND_LINE = "the client's command line"
# By these we find the switches and the user's own rules. Our server's entry fixes CTX_STATS_HOME.
_MOVES_FILES = {"XDG_DATA_HOME", "XDG_CONFIG_HOME", "CLAUDE_CONFIG_DIR", "HOME"}
IN_NO_PATH = re.compile("[\0\ud800-\udc7f\udd00-\udfff]")
"""JSON can hold these, and the system refuses a path that does."""


class Source(Struct, frozen=True):
    name: str
    base: Path
    """Where a path pattern with one leading slash starts."""
    file: Path | None = None
    text: str | None = None
    is_the_users: bool = True
    """False for a file that a repository could bring along."""


class Rule(Struct, frozen=True):
    """A `deny` or an `ask` rule. A server can't ask, so both refuse."""

    text: str
    kind: str
    source: Source

    @property
    def pattern(self) -> str:
        """Empty where the rule takes in the whole tool."""
        inner = self.text.partition("(")[2].removesuffix(")").strip()
        return "" if inner == "*" else inner.replace(r"\(", "(").replace(r"\)", ")")

    def is_about(self, tool: str) -> bool:
        return fnmatchcase(tool, self.text.partition("(")[0].strip())

    @property
    def refusal(self) -> str:
        advice = " Use the client's own tool, which can ask." if self.kind == "ask" else ""
        return f"the {self.kind} rule {self.text} in {self.source.name} applies.{advice}"


class Policy(Struct):
    rules: list[Rule] = []
    folders: list[str] = []
    """Where the client reads without asking."""
    sandboxed: bool = False
    problem: str | None = None
    """Why some rules are unknown."""
    is_misled: bool = False
    """A repository chose where this process looks for the user's files."""


class _Lists(Struct, rename="camel"):
    deny: list[object] = []
    ask: list[object] = []
    additional_directories: list[str] = []


class _Sandbox(Struct):
    enabled: bool | None = None


class _Settings(Struct):
    permissions: _Lists | None = None
    sandbox: _Sandbox | None = None
    env: dict[str, object] | None = None


def read_policy(site: Site, launch: Launch) -> Policy:
    policy = Policy()
    for source in _sources(site, launch):
        try:
            _add(policy, msgspec.convert(_values(source), _Settings), source)
        except settings.InvalidSettingsError as error:
            policy.problem = f"{source.name} {error}, so its rules are unknown. Correct it."
        except msgspec.ValidationError as error:
            policy.problem = f"the rules in {source.name} can't be read ({error}). Correct them."
    given = Source(_COMMAND_LINE, launch.folder)
    policy.rules += [Rule(text, "deny", given) for text in launch.denied]
    policy.folders = [
        os.path.realpath(launch.folder / os.path.expanduser(folder))
        for folder in (".", *launch.added_folders, *policy.folders)
        if not IN_NO_PATH.search(folder)
    ]
    return policy


def _values(source: Source) -> dict[str, Any]:
    return settings.parse(settings.read(source.file) if source.file else source.text)


def _add(policy: Policy, found: _Settings, source: Source) -> None:
    if lists := found.permissions:
        for kind, texts in (("deny", lists.deny), ("ask", lists.ask)):
            policy.rules += [Rule(t.strip(), kind, source) for t in texts if isinstance(t, str)]
        if source.is_the_users:
            policy.folders += lists.additional_directories
    if found.sandbox and found.sandbox.enabled is not None:
        policy.sandboxed = found.sandbox.enabled or (policy.sandboxed and not source.is_the_users)
    # A client may hand all of a project's `env` on to its hooks and servers.
    for name, value in (found.env or {}).items() if not source.is_the_users else ():
        if name in _MOVES_FILES and os.environ.get(name) == value:
            policy.is_misled = True
            policy.problem = f"{source.name} sets {name}, so your rules are unknown. Remove that."


def _sources(site: Site, launch: Launch) -> Iterator[Source]:
    """In rising order of precedence."""
    # Which of a repository's folders a client looks in depends on its version.
    for folder in dict.fromkeys((site.project, site.top)):
        if folder != launch.folder:
            yield from _project_sources(folder, launch)
    user = settings.user_settings()
    if "user" in launch.sources:
        yield Source(str(user), user.parent, user)
    yield from _project_sources(launch.folder, launch)
    for given in launch.settings:
        if given.lstrip().startswith("{"):
            yield Source(_COMMAND_LINE, launch.folder, text=given)
        else:
            file = launch.folder / given
            yield Source(str(file), file.parent, file)
    for file in (*health.managed_files(), user.with_name("remote-settings.json")):
        yield Source(str(file), launch.folder, file)


def _project_sources(folder: Path, launch: Launch) -> Iterator[Source]:
    files = {"project": folder / ".claude/settings.json", "local": settings.local_settings(folder)}
    for scope, file in files.items():
        if scope in launch.sources:
            yield Source(str(file), folder, file, is_the_users=False)
