"""A plugin described as data: how its tools, decisions, hits, packs and memories look."""

import re
import tomllib
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from ..core.config import Section
from ..core.errors import UserError
from ..core.userfiles import read_toml
from .measures import content_hash
from .patterns import check, pattern, trust
from .types import Fetched, HookOutputKind, Role, Searched

EXPERIMENT = "experiments"
"""The name of the profile that recognises our own benchmarks' and judges' sessions."""

_SHIPPED = Path(__file__).with_name("profiles")


def _find(source: str, text: str) -> re.Match[str] | None:
    """Search for a pattern. One that the profile leaves out matches nothing."""
    return pattern(source).search(text) if source else None


class Patterns(Section, frozen=True):
    """A section in which every value is a regular expression."""

    def __post_init__(self) -> None:
        check(*msgspec.structs.astuple(self))


class Tool(Section, frozen=True):
    role: Role
    takes: tuple[str, ...] = ()
    """Inputs, any of which identifies the tool on a server of unknown name."""
    shell: tuple[str, ...] = ()
    """Inputs that hold shell commands."""
    reads: str = ""
    """The input that names a file which it reads."""
    handles: str = ""
    """A pattern for the values of that input which name no file."""
    edits: str = ""
    """The input that names a file which it changes."""
    names: str = ""
    """The input that names the memory or handoff which it returns."""
    python: str = ""
    """The input that holds Python, in which the plugin's other tools are called as methods."""
    positional: tuple[str, ...] = ()
    """Its inputs in the order that such code may give them in."""

    def __post_init__(self) -> None:
        check(self.handles)

    def file_read(self, inputs: Mapping[str, object]) -> object:
        named = inputs.get(self.reads)
        return None if _find(self.handles, str(named)) else named


class Routing(Patterns, frozen=True):
    matchers: str = ".*"
    redirect: str = ""
    rewrite: str = ""
    block: str = ""


class Injections(Patterns, frozen=True):
    restore: str = ""
    startup: str = ""
    nudge: str = ""


class SearchAnswers(Patterns, frozen=True):
    miss: str = ""
    empty: str = ""
    refused: str = ""
    reindexed: str = ""


class FetchAnswers(Patterns, frozen=True):
    fresh: str = ""
    cached: str = ""
    counts: str = ""


class Helpers(Patterns, frozen=True):
    """How the sessions look that the plugin starts for itself. Either pattern is enough."""

    prompt: str = ""
    folder: str = ""


class Content(Section, frozen=True):
    """Which of the plugin's results and injections are a pack, memories or a handoff."""

    kind: Literal["pack", "memory", "handoff", "handoff_left"]
    tools: tuple[str, ...] = ()
    injections: tuple[Literal["startup", "nudge", "restore"], ...] = ()
    item: str = ""
    """A pattern for each file, memory or part. Without it, the text is read as a whole."""
    root: str = ""
    """A pattern whose group `path` is the folder that a pack's paths are relative to."""
    preloaded: bool = False
    """Whether a pack holds its files' text, and not only their names."""

    def __post_init__(self) -> None:
        check(self.item, self.root)
        if not (self.tools or self.injections):
            raise ValueError("it needs `tools` or `injections`")
        for source in filter(None, (self.root, self.item if self.kind == "pack" else "")):
            if "(?P<path>" not in source:
                raise ValueError(f"`{source}` needs a group (?P<path>…)")


class SnapshotProbe(Section, frozen=True):
    database: str
    query: str


class Profile(Section, frozen=True):
    name: Annotated[str, Meta(min_length=1)]
    servers: str = ""
    hook_commands: str = ""
    hooks_are_optional: bool = False
    failure: str = ""
    tools: dict[str, Tool] = msgspec.field(default_factory=dict)
    routing: Routing | None = None
    injections: Injections = Injections()
    search: SearchAnswers = SearchAnswers()
    fetch: FetchAnswers = FetchAnswers()
    helpers: Helpers = Helpers()
    content: tuple[Content, ...] = ()
    snapshot: SnapshotProbe | None = None

    def __post_init__(self) -> None:
        check(self.servers, self.hook_commands, self.failure)
        for content in self.content:
            absent = [name for name in content.tools if name not in self.tools]
            absent += [name for name in content.injections if not getattr(self.injections, name)]
            if absent:
                raise ValueError(f"`content` names `{absent[0]}`, which is not described")

    def patterns(self) -> Iterator[str]:
        yield from (self.servers, self.hook_commands, self.failure)
        yield from (source for each in self.content for source in (each.item, each.root))
        yield from (tool.handles for tool in self.tools.values())
        for section in msgspec.structs.astuple(self):
            if isinstance(section, Patterns):
                yield from msgspec.structs.astuple(section)

    def covers(self, tool: str) -> bool:
        """Return whether the plugin's own hook matchers take this tool."""
        return bool(self.routing and pattern(self.routing.matchers).fullmatch(tool))

    def shows_failure(self, result: str) -> bool:
        """Return whether a result that did not come as an error is one."""
        return bool(_find(self.failure, result))

    def searched(self, text: str, queries: int, failed: bool) -> Searched | None:
        """Read a search's result. Return None if the search was refused or failed."""
        if _find(self.search.empty, text):
            return Searched(queries, hits=0)
        if failed or _find(self.search.refused, text):
            return None
        misses = len(pattern(self.search.miss).findall(text)) if self.search.miss else 0
        reindexed = bool(_find(self.search.reindexed, text))
        return Searched(queries, max(queries - misses, 0), reindexed)

    def fetched(self, text: str) -> Fetched | None:
        """Read a fetch's result. The earliest match decides, since the rest quotes the page."""
        found: list[tuple[int, Fetched]] = []
        if match := _find(self.fetch.counts, text):
            fresh, cached = (int(match.groupdict().get(name) or 0) for name in ("fresh", "cached"))
            found.append((match.start(), Fetched(fresh, cached)))
        if match := _find(self.fetch.fresh, text):
            found.append((match.start(), Fetched(fresh=1)))
        if match := _find(self.fetch.cached, text):
            found.append((match.start(), Fetched(cached=1)))
        return min(found, key=lambda pair: pair[0])[1] if found else None


@cache
def _shipped() -> tuple[Profile, ...]:
    files = sorted(_SHIPPED.glob("*.toml"))
    tables = [tomllib.loads(file.read_text(encoding="utf-8")) for file in files]
    trust(_strings(tables))
    return msgspec.convert(tables, tuple[Profile, ...])


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _strings(inner)


class Profiles:
    """Every known plugin, and the questions that readers ask of them all."""

    def __init__(self, profiles: Iterable[Profile], problems: Iterable[str] = ()) -> None:
        self.by_name = {profile.name: profile for profile in profiles}
        self.problems = list(problems)
        self.version = content_hash(msgspec.json.encode(self.by_name, order="sorted"))
        self._routing = {p.name: p.routing for p in self.by_name.values() if p.routing}

    @classmethod
    def load(cls, user_folder: Path | None = None) -> "Profiles":
        """Load the user's profiles, which are asked first, and the shipped ones of other names."""
        shipped, profiles, problems = _shipped(), [], []
        for file in sorted(user_folder.glob("[!.]*.toml")) if user_folder else ():
            try:
                profiles.append(read_toml(file, Profile))
            except UserError as error:
                problems.append(str(error))
        own = {profile.name for profile in profiles}
        return cls([*profiles, *(each for each in shipped if each.name not in own)], problems)

    def routes(self, plugin: str) -> bool:
        """Return whether the plugin routes calls, and is degraded without its hooks."""
        return plugin in self._routing and not self.by_name[plugin].hooks_are_optional

    def tool(self, server: str, name: str, inputs: Collection[str]) -> tuple[str, Tool] | None:
        """Return the plugin and description of an MCP tool."""
        if named := self._by_server(server):
            return (named.name, named.tools[name]) if name in named.tools else None
        for profile in self.by_name.values():
            tool = profile.tools.get(name)
            if tool and any(key in inputs for key in tool.takes):
                return profile.name, tool
        return None

    def for_server(self, server: str, tools: Collection[str]) -> Profile | None:
        """Return the plugin behind a server, by the server's name or by the tools it offers."""
        named = self._by_server(server)
        # A short name, such as our runtime's, may be a stranger's too.
        if named and not (tools and named.tools and named.tools.keys().isdisjoint(tools)):
            return named
        described = (p for p in self.by_name.values() if len(p.tools) > 1)
        return next((p for p in described if all(name in tools for name in p.tools)), None)

    def find_redirect(self, text: str, *, at_start: bool = False) -> str:
        """Return the plugin whose redirect is in this text, or ""."""
        for name, routing in self._routing.items():
            match = _find(routing.redirect, text)
            if match and not (at_start and match.start()):
                return name
        return ""

    def find_block(self, text: str) -> str:
        return next((n for n, routing in self._routing.items() if _find(routing.block, text)), "")

    def find_injection(self, text: str) -> tuple[str, HookOutputKind, int] | None:
        """Return the plugin that injected this text, the kind of text, and where it begins."""
        for profile in self.by_name.values():
            for mark in (HookOutputKind.RESTORE, HookOutputKind.STARTUP, HookOutputKind.NUDGE):
                if match := _find(getattr(profile.injections, mark), text):
                    return profile.name, mark, match.start()
        return None

    def find_decision(self, output: str) -> str:
        """Return the plugin whose redirect, rewrite or block is in a hook's answer."""
        rewriters = (n for n, each in self._routing.items() if _find(each.rewrite, output))
        return self.find_redirect(output) or self.find_block(output) or next(rewriters, "")

    def find_helper_owner(self, prompt: str, cwd: str) -> str:
        """Return the plugin that started this session as a helper, or ""."""
        for name, profile in self.by_name.items():
            if _find(profile.helpers.prompt, prompt) or _find(profile.helpers.folder, cwd):
                return name
        return ""

    def find_hook_owner(self, command: str) -> str:
        """Return the plugin whose hook runs this command, or ""."""
        return next((p.name for p in self.by_name.values() if _find(p.hook_commands, command)), "")

    def _by_server(self, server: str) -> Profile | None:
        return next((p for p in self.by_name.values() if _find(p.servers, server)), None)
