"""A session's title, where it runs, and how large its context is.

Each field keeps the least or the greatest of what was seen, so the order of events doesn't matter.
"""

import re

from ..events.collector import is_vague
from ..events.precedence import APP_POSITION
from ..events.profile import EXPERIMENT
from ..events.traits import ClientTraits, Sandbox
from ..events.types import (
    LOG_TYPES,
    MAIN,
    POSSIBLE_WINDOW_SIZES,
    AnyEvent,
    Compacted,
    Context,
    ContextKind,
    FolderNoted,
    HookEvent,
    Lifecycle,
    ProjectFound,
    Prompt,
    Purpose,
    Reply,
    RepositoryFound,
    SessionMetadata,
    Setting,
    SettingSeen,
    Step,
    Title,
    WindowSized,
)
from .projects import Place, client_worktree, is_within, slug
from .records import by_position

_CLAUDE_WORKTREE = re.compile(r"(.+?)/\.claude/worktrees/[^/]+")
_AUTHORS = ("prompt", "client", "user")
# The client also sends these under an id that has no session, as for `claude mcp list`.
_NO_SIGN_OF_A_SESSION = (Step.ENDED, Step.NOTIFIED)
DETACHED = "HEAD"  # The branch that clients also name outside a repository.
_MAX_START_UP = 80_000  # A larger first request holds a conversation or files, which are gone.
_MAX_OVERFLOW = 1.5
"""How far a context may exceed its window. Beyond that, the window belongs to another model."""


class SessionInfo:
    def __init__(self, clients: ClientTraits) -> None:
        self._clients = clients
        self.live = False
        """Whether our own hook saw any of it."""
        self._has_begun = False
        self._span: tuple[float, float] | None = None
        self.latest_turn: Reply | None = None
        self._first_turn: Reply | None = None
        self._compacted: Compacted | None = None
        self._summary: Context | None = None
        self._branch: SettingSeen | None = None
        self._window: tuple[float, int] | None = None
        self._first_prompt: Prompt | None = None
        self._title: Title | None = None
        self._places: list[SessionMetadata] = []
        self._projects: dict[str, ProjectFound] = {}
        self._repositories: dict[str, RepositoryFound] = {}
        self._noted: list[FolderNoted] = []
        self._tops: list[str] | None = None

    def add(self, event: AnyEvent) -> None:
        # On this path `type` is asked, which is several times quicker than `isinstance`.
        if type(event) in LOG_TYPES:
            self._add_log_event(event)
        elif isinstance(event, HookEvent):
            self._add_hook_event(event)
        else:
            self._add_fact(event)

    def _add_fact(self, event: AnyEvent) -> None:
        if isinstance(event, Title):
            self._title = max(self._title or event, event, key=_title_rank)
        elif isinstance(event, WindowSized) and event.tokens in POSSIBLE_WINDOW_SIZES:
            logged = (event.at, event.tokens)
            self._window = max(self._window or logged, logged)
        elif isinstance(event, SettingSeen):
            if event.setting is Setting.BRANCH and event.agent == MAIN:
                self._branch = max(self._branch or event, event, key=by_position)
        elif isinstance(event, ProjectFound):
            self._projects[event.id] = event
            self._tops = None
        elif isinstance(event, RepositoryFound):
            self._repositories[event.id] = event
        elif isinstance(event, FolderNoted):
            self._noted.append(event)
        elif isinstance(event, SessionMetadata):
            self._places.append(event)
            self._tops = None
            self._places.sort(key=_place_rank)

    @property
    def started_at(self) -> float | None:
        """The time of its first activity. If None, it never began and no list includes it."""
        return self._span[0] if self._span and self._has_begun else None

    @property
    def last_at(self) -> float | None:
        return self._span[1] if self._span and self._has_begun else None

    @property
    def title(self) -> str | None:
        return self._title.text if self._title else None

    @property
    def branch(self) -> str | None:
        """The git branch that the log named last."""
        return self._branch.value if self._branch and self._branch.value != DETACHED else None

    def context_size(self, *, is_fork: bool) -> tuple[int | None, bool]:
        """Return the main thread's tokens, and whether that is an estimate after a compaction."""
        turn, first, compacted = self.latest_turn, self._first_turn, self._compacted
        if not compacted or (turn and turn.position > compacted.position):
            return turn.usage.context if turn else None, False
        kept = compacted.tokens_after
        if kept is None and self._summary and self._summary.position > compacted.position:
            kept = self._summary.tokens
        if kept is None:
            return None, False
        if first and not is_fork and self.client not in self._clients.sizes_whole_context:
            # The client leaves out its start-up text, which is the rest of the first request.
            prompt = self._first_prompt.tokens if self._first_prompt else 0
            start_up = max(first.usage.context - prompt, 0)
            kept += start_up if start_up <= _MAX_START_UP else 0
        return kept, True

    @property
    def context_window(self) -> int | None:
        """The size that the client last reported. A model's name can't give it: some have two."""
        used = self.latest_turn.usage.context if self.latest_turn else 0
        return self._window[1] if self._window and used <= _MAX_OVERFLOW * self._window[1] else None

    @property
    def helper_of(self) -> str | None:
        """The plugin that started this session for its own purposes, if one did."""
        return (self._first_prompt.helper_of or None) if self._first_prompt else None

    @property
    def client(self) -> str | None:
        return self._places[0].client if self._places else None

    @property
    def version(self) -> str | None:
        return next((place.version for place in self._places if place.version), None)

    @property
    def cwd(self) -> str | None:
        """The folder that it began in. In a sandbox, only one that the user gave it counts."""
        folders = (place.cwd for place in self._places if place.cwd)
        if sandbox := self._sandbox:
            folders = (folder for folder in folders if not re.search(sandbox.own_folders, folder))
        return next(folders, None)

    @property
    def _sandbox(self) -> Sandbox | None:
        sandboxes = self._clients.sandboxes
        used = (s for s in sandboxes for place in self._places if s.log_folder in place.log)
        return next(used, None)

    @property
    def log(self) -> str | None:
        return next((place.log for place in self._places if place.log), None)

    @property
    def repository(self) -> RepositoryFound | None:
        return self._repositories.get(self.cwd or "")

    @property
    def main_found(self) -> str | None:
        """The main work tree, if the session's folder was probed while it existed."""
        found = self._projects.get(self.cwd or "")
        return found.project if found else None

    @property
    def project(self) -> str | None:
        """The main work tree or else the folder, judged by this session alone. See `place`."""
        if self.helper_of == EXPERIMENT:
            return f"({EXPERIMENT})"  # Not a project for each temporary folder.
        if not self.cwd and (sandbox := self._sandbox):
            return sandbox.project
        worktree = client_worktree(self.cwd or "")
        return self.main_found or (worktree and worktree[1]) or self.cwd

    @property
    def checkout(self) -> str | None:
        """The folder that the session's file paths are relative to."""
        if found := self._projects.get(self.cwd or ""):
            return found.checkout
        worktree = _CLAUDE_WORKTREE.match(self.cwd or "")
        return worktree[0] if worktree else self.cwd

    @property
    def place(self) -> Place | None:
        """All that this session knows of where it ran, for `group_into_projects`."""
        cwd, project = self.cwd, self.project
        if not cwd or not project or self.helper_of == EXPERIMENT:
            return Place(folder=project) if project else None
        logged, seen = self._place_from_log(cwd), self.repository
        if found := self._projects.get(cwd):
            top = found.checkout if found.checkout != found.project else ""
            seen = seen or RepositoryFound(id=cwd, folder=found.project, top=top)
        # A deleted folder with another remote was a repository of its own inside that one.
        if not seen or (seen.is_above and logged.remote not in ("", seen.remote)):
            return logged
        return Place(
            folder=seen.folder,
            top=seen.top or (logged.top if seen.is_above else ""),
            cwd=cwd,
            remote=seen.remote or logged.remote,
            first_commit=seen.first_commit,
            in_repository=True,
            probed=True,
            is_above=seen.is_above,
        )

    def _place_from_log(self, cwd: str) -> Place:
        """Return the place by its path and the client's log alone, without any probe."""
        here = [place for place in self._places if place.cwd == cwd]
        noted = [each for each in self._noted if is_within(cwd, each.folder)]
        made = [(each.folder, each.made_from) for each in noted if each.made_from]
        top, main = client_worktree(cwd) or min(made, default=("", ""))
        is_worktree = bool(top) or any(each.is_worktree for each in noted)
        memory = min((slug(n.memory_slug) for n in noted if n.memory_slug), default="")
        # The user may have given several projects one folder for their memory.
        names_main = is_worktree or slug(cwd).startswith(f"{memory}-")
        return Place(
            folder=main or top or cwd,
            top=top,
            cwd=cwd,
            remote=next((place.remote for place in here if place.remote), ""),
            main_slug=memory if names_main and not main else "",
            in_repository=is_worktree or any(place.in_repository for place in here),
            is_worktree=is_worktree and not main,
        )

    def relative(self, path: str) -> str:
        """Return a path relative to the project, if it is inside it or one of its worktrees."""
        if worktree := _CLAUDE_WORKTREE.match(path):
            path = worktree[1] + path[worktree.end() :] if worktree[1] == self.project else path
        if self._tops is None:
            self._tops = [top.rstrip("/") + "/" for top in (self.checkout, self.project) if top]
        for top in self._tops:
            if path.startswith(top):
                return path.removeprefix(top)
        return path

    def _add_hook_event(self, event: HookEvent) -> None:
        step = event.step if isinstance(event, Lifecycle) else None
        # Before it resumes a session, the client loads its instructions under a throw-away id.
        if step is not Step.INSTRUCTIONS_LOADED:
            self.live = True
            self._has_begun = self._has_begun or step not in _NO_SIGN_OF_A_SESSION
            self._extend_span(event.at)

    def _add_log_event(self, event: AnyEvent) -> None:
        self._has_begun = True
        self._extend_span(event.at)
        if type(event) is Reply:
            if event.agent == MAIN and event.purpose is Purpose.TURN and event.usage.context:
                place = by_position(event)
                if not self.latest_turn or place > by_position(self.latest_turn):
                    self.latest_turn = event
                if not self._first_turn or place < by_position(self._first_turn):
                    self._first_turn = event
        elif type(event) is Prompt:
            self._first_prompt = min(self._first_prompt or event, event, key=by_position)
        elif event.agent != MAIN:
            return
        elif type(event) is Compacted:
            self._compacted = max(self._compacted or event, event, key=by_position)
        elif type(event) is Context and event.material is ContextKind.SUMMARY:
            self._summary = max(self._summary or event, event, key=by_position)

    def _extend_span(self, at: float) -> None:
        if at:
            first, last = self._span or (at, at)
            self._span = (at if at < first else first, at if at > last else last)


def _place_rank(place: SessionMetadata) -> tuple[bool, bool, float, str]:
    return place.position >= APP_POSITION, not place.log, place.at, place.id


def _title_rank(title: Title) -> tuple[int, bool, bool, int, str]:
    """Rank by author, main thread over subagent, clear prompt over vague, then the last line."""
    says_enough = title.author != "prompt" or not is_vague(title.text)
    return _AUTHORS.index(title.author), title.agent == MAIN, says_enough, title.position, title.id
