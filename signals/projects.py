"""Which project each session belongs to, and what each project is called.

A session's `Place` is what its own events say. All places are grouped at once, so the order in
which logs were read can't matter. A folder belongs to the first of these that applies:

1. itself, if it is a repository that is still there, or if the user split it off
2. the repository that it is known to be a work tree of
3. the best folder with the same remote or, with no remote, the same first commit
4. the repository after which Claude Code named the folder for its memory
5. the nearest known repository above it
6. for a worktree of Codex, the only project of its name
7. for a bare repository called `.bare`, the folder that holds it

The user's joins come last. Any repository can name any remote, so by rule 1 a remote never joins
two repositories that both exist. The runtime's data goes by `core/checkout.py`, never by this.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping

from msgspec import Struct

EVERY_PROJECT = "all"
"""The word that the MCP tools take for all projects, so no project may have it as its label."""

_WINDOWS = re.compile(r"[A-Za-z]:(?:[\\/]|$)|\\\\")
_WSL_DRIVE = re.compile(r"/mnt/[a-z]/")
_HOME = re.compile(r"(?:/home|/Users|(?:[a-z]:|/mnt/[a-z])/users)/[^/]+|/root")
_BARE_ENDING = re.compile(r"(?<=[^\\/])\.git(?=[\\/]|$)")
_CLIENT_WORKTREE = re.compile(
    r"(?P<main>.+?)[\\/]\.claude[\\/]worktrees[\\/][^\\/]+"
    r"|.+?[\\/]\.codex[^\\/]*[\\/]worktrees[\\/][^\\/]+[\\/][^\\/]+",
    re.I,
)


class Place(Struct, frozen=True, omit_defaults=True, kw_only=True):
    folder: str
    """The main work tree where that is known, or else the best guess at one."""
    top: str = ""
    """The linked worktree, if it ran in one."""
    cwd: str = ""
    remote: str = ""
    first_commit: str = ""
    main_slug: str = ""
    """The main work tree, as `slug` spells it."""
    in_repository: bool = False
    is_worktree: bool = False
    """Whether `folder` is a linked worktree, of a repository that the session does not name."""
    probed: bool = False
    """Whether the repository at `folder` was seen on this machine."""
    is_above: bool = False
    """Whether `cwd` was gone when probed. It may have been its own repository inside `folder`."""

    @property
    def folders(self) -> list[str]:
        return [folder for folder in (self.folder, self.top, self.cwd) if folder]


class ProjectChoices(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """The joins, splits and names that the user set with `ctx-stats projects`, by folder."""

    joined: dict[str, str] = {}
    apart: list[str] = []
    names: dict[str, list[str]] = {}
    """Each folder's names. The last applies unless it is empty; `exclude_projects` takes any."""


class Project(Struct):
    folder: str
    label: str
    places: list[Place] = []

    @property
    def folders(self) -> list[str]:
        """Its own folder first, then each repository, worktree or old folder that belongs to it."""
        others = {folder for place in self.places for folder in (place.folder, place.top) if folder}
        spellings = {path_key(folder): folder for folder in sorted(others, reverse=True)}
        spellings.pop(path_key(self.folder), None)
        return [self.folder, *sorted(spellings.values())]

    @property
    def keys(self) -> set[str]:
        """The `path_key` of each of its folders, including those that sessions began in."""
        folders = (folder for place in self.places for folder in place.folders)
        return set(map(path_key, (self.folder, *folders)))

    @property
    def remotes(self) -> set[str]:
        return {place.remote for place in self.places if place.remote}


class ProjectActivity(Struct):
    project: Project
    sessions: int
    last_at: float | None


def is_windows_path(path: str) -> bool:
    return bool(_WINDOWS.match(path))


def is_on_windows_drive(path: str) -> bool:
    return is_windows_path(path) or bool(_WSL_DRIVE.match(path))


def path_key(path: str) -> str:
    """Return one spelling of a folder. Only a Windows drive ignores letter case and the slash."""
    if is_on_windows_drive(path):
        path = path.removeprefix("\\\\?\\").replace("\\", "/").lower()
    return path.rstrip("/") or path


def is_within(path: str, folder: str) -> bool:
    return f"{path_key(path)}/".startswith(f"{path_key(folder)}/")


def ancestors(key: str) -> Iterator[str]:
    """Yield the folders above, nearest first. A home's dotfiles don't make all of it a project."""
    while (key := key.rpartition("/")[0]) and not _HOME.fullmatch(key):
        yield key


def last_name(path: str) -> str:
    return path.replace("\\", "/").rstrip("/").rpartition("/")[2]


def without_dot_git(path: str) -> str:
    """Return the path with a bare repository such as `api.git` called `api`."""
    return _BARE_ENDING.sub("", path)


def slug(path: str) -> str:
    """Return the name that Claude Code gives a folder under its own `projects/`, in lower case."""
    return re.sub(r"[^a-z0-9]", "-", path.lower())


def client_worktree(path: str) -> tuple[str, str] | None:
    """Return the client-made worktree that `path` is in, and its main folder if known."""
    found = _CLIENT_WORKTREE.match(path) if "worktrees" in path.lower() else None
    return found and (found[0], found["main"] or "")


def group_into_projects(
    places: Collection[Place], existing: Mapping[str, str], choices: ProjectChoices, home: str = ""
) -> list[Project]:
    """Group the places. `existing` has the real path of each folder that is a repository now."""
    folders = _Folders(places, existing, choices, home)
    joined: dict[str, str] = {}
    for source, target in sorted(choices.joined.items()):
        folders.spelling.setdefault(path_key(target), target)
        one, other = (_resolve(folders.owner(path_key(each)), joined) for each in (source, target))
        if one != other:
            joined[one] = other

    members = defaultdict(list)
    for place in places:
        members[folders.spelling[_resolve(folders.owner_of(place), joined)]].append(place)
    names = {}
    # The name given to the project's own folder comes last, and wins.
    for folder in sorted(choices.names, key=lambda folder: (folder in members, folder)):
        if owner := folders.spelling.get(folders.owner(path_key(folder))):
            names[owner] = "".join(choices.names[folder][-1:])
    labels = _labels(members, names)
    return [Project(folder, labels[folder], members[folder]) for folder in sorted(members)]


def _resolve(key: str, links: Mapping[str, str]) -> str:
    while key in links:
        key = links[key]
    return key


class _Folders:
    """Applies the rules at the top of this file. Every folder here is a `path_key`."""

    def __init__(
        self,
        places: Collection[Place],
        existing: Mapping[str, str],
        choices: ProjectChoices,
        home: str,
    ) -> None:
        self.spelling: dict[str, str] = {}
        self._existing = {path_key(folder): path_key(real) for folder, real in existing.items()}
        self._existing_names = set(map(last_name, self._existing))
        self._apart = set(map(path_key, choices.apart))
        self._repositories, self._probed = set(self._existing), set(self._existing)
        self._mains: dict[str, set[str]] = defaultdict(set)
        self._remotes: dict[str, set[str]] = defaultdict(set)
        self._commits: dict[str, set[str]] = defaultdict(set)
        self._main_slugs: dict[str, set[str]] = defaultdict(set)
        self._holders: dict[str, set[str]] = defaultdict(set)
        """The folders of each remote, first commit and main slug."""
        for place in places:
            self._add(place)
        self._repositories.discard(path_key(home))
        around_bare = self._add_folders_around_bare(home)
        self._by_slug, self._by_name = defaultdict(set), defaultdict(set)
        self._by_real_path = defaultdict(set)
        for key in self.spelling:
            if key in self._existing:
                self._by_real_path[self._existing[key]].add(key)
            if not client_worktree(key):
                self._by_name[last_name(key)].add(key)
                if key.isascii():  # All other letters become the same dash.
                    self._by_slug[slug(key)].add(key)
        self._best: dict[tuple[str, str], str] = {}
        self._links: dict[str, str] = {}
        for rule in (self._by_evidence, self._by_codex_name, around_bare.get):
            for key in sorted(self.spelling.keys() - self._links.keys() - self._apart):
                if (other := rule(key)) and self.owner(other) != key:
                    self._links[key] = other

    def _add(self, place: Place) -> None:
        key = path_key(place.folder)
        known = self.spelling.get(key, place.folder)
        self.spelling[key] = min(known, place.folder, key=_spelling_rank)
        if place.in_repository:
            self._repositories.add(key)
        if place.probed:
            self._probed.add(key)
        if place.top and (top := path_key(place.top)) != key:
            self._mains[top].add(key)
            self._repositories.add(top)
        for marks, mark in (
            (self._remotes, place.remote),
            (self._commits, place.first_commit),
            (self._main_slugs, place.main_slug),
        ):
            if mark:
                marks[key].add(mark)
                self._holders[mark].add(key)

    def _add_folders_around_bare(self, home: str) -> dict[str, str]:
        """Add the folder that holds each `.bare`, which need not have a session. Return those."""
        found = {}
        for key, folder in list(self.spelling.items()):
            around = folder.removesuffix("/.bare")
            if around not in (folder, home, ""):
                found[key] = path_key(around)
                self.spelling.setdefault(found[key], around)
                self._probed.add(found[key])
        return found

    def owner(self, key: str) -> str:
        return _resolve(key, self._links)

    def owner_of(self, place: Place) -> str:
        """Return a place's project folder. A deleted folder may have held several repositories."""
        key, cwd = path_key(place.folder), path_key(place.cwd)
        for inner in (cwd, *ancestors(cwd)) if place.is_above else ():
            if inner == key:
                break
            if inner in self._probed or self._remotes.get(inner):
                return self.owner(inner)
        if place.remote and key not in self._existing and key not in self._apart:
            key = self._best_holder(place.remote, key)
        return self.owner(key)

    def _by_evidence(self, key: str) -> str | None:
        if real := self._existing.get(key):
            same = self._by_real_path[real]
            return real if real in same else min(same)
        return (
            _only(self._mains[key])
            or _only({self._best_holder(remote, key) for remote in self._remotes[key]} - {key})
            or self._by_first_commit(key)
            or self._by_memory_folder(key)
            or self._repository_above(key)
        )

    def _best_holder(self, mark: str, key: str) -> str:
        """Return the best folder with this mark: one that exists, ideally named like `key`."""
        name = last_name(key) if last_name(key) in self._existing_names else ""
        if (mark, name) not in self._best:
            alike = [k for k in self._holders[mark] if k in self._existing and last_name(k) == name]
            self._best[mark, name] = min(alike or self._holders[mark], key=self._rank)
        return self._best[mark, name]

    def _rank(self, key: str) -> tuple[bool, bool, bool, int, str]:
        is_worktree = bool(self._mains[key] or client_worktree(key))
        is_named_so = last_name(key).lower() in map(last_name, self._remotes[key])
        return key not in self._existing, is_worktree, not is_named_so, len(key), key

    def _by_first_commit(self, key: str) -> str | None:
        commit = None if self._remotes[key] else _only(self._commits[key])
        if not commit:
            return None
        best = self._best_holder(commit, key)
        # Copies of one template share it too, so where several exist the name must agree.
        are_several = len(self._holders[commit] & self._existing.keys()) > 1
        return None if best == key or (are_several and last_name(best) != last_name(key)) else best

    def _by_memory_folder(self, key: str) -> str | None:
        main = None if key in self._probed else _only(self._main_slugs[key])
        if not main:
            return None
        if named := self._by_slug.get(main):
            return _only(named)
        best = self._best_holder(main, "")
        return None if best == key else best

    def _repository_above(self, key: str) -> str | None:
        if key in self._probed:
            return None
        for above in ancestors(key):
            holds_worktrees = above in self.spelling and key.startswith(f"{above}/.worktrees/")
            if above in self._repositories or holds_worktrees:
                main = above if above in self.spelling else _only(self._mains[above])
                is_known = main and (self._remotes[main] or main in self._probed)
                # With a remote that the outer one lacks, it was a repository of its own.
                return None if self._remotes[key] and is_known else main
        return None

    def _by_codex_name(self, key: str) -> str | None:
        """Return the only project named like this worktree, as Codex names its own."""
        if key in self._probed or not client_worktree(key):
            return None
        named = self._by_name.get(last_name(key), ())
        main = _only({self.owner(other) for other in named})
        return None if main and self._remotes[key] and self._remotes[main] else main


def _only(candidates: set[str]) -> str | None:
    return next(iter(candidates)) if len(candidates) == 1 else None


def _spelling_rank(spelling: str) -> tuple[int, bool, bool, str]:
    """Return a sort key for one folder's spellings, which prefers `D:\\Shop` to `d:/SHOP/`."""
    return len(spelling), "/" in spelling, spelling.isupper() or spelling.islower(), spelling


def _labels(folders: Collection[str], names: Mapping[str, str]) -> dict[str, str]:
    """Give each folder the user's name for it, or else its shortest ending that no other has."""
    labels: dict[str, str] = {}
    taken = {EVERY_PROJECT}
    endings = {}
    for folder in sorted(folders):
        if (name := names.get(folder)) and name.casefold() not in taken:
            labels[folder] = name
            taken.add(name.casefold())
        else:
            path = folder if (plain := without_dot_git(folder)) in folders else plain
            parts = (path.replace("\\", "/") if is_windows_path(path) else path).split("/")
            parts = [part for part in parts if part]
            endings[folder] = ["/".join(parts[n:]) for n in reversed(range(len(parts)))]
    uses = Counter(ending.casefold() for own in endings.values() for ending in own)
    for folder, own in endings.items():
        free = (e for e in own if uses[e.casefold()] == 1 and e.casefold() not in taken)
        # A label that starts with - or ~ would be taken for an option or a home folder.
        labels[folder] = next((ending for ending in free if ending[0] not in "-~"), folder)
    return labels
