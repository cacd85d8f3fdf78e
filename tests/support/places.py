"""Sessions that ran in given folders, and the projects that they end up in."""

from recording import ask, write
from repository import Repository
from rollout import Rollout
from story import Story

REMOTE = "git@example.com:acme/shop.git"


def repository(path, remote=None):
    """Its first commit is its own, since that holds a file named after its path."""
    made = Repository(path).commit(str(path).replace("/", "_")[-100:])
    if remote:
        made.git("remote", "add", "origin", remote)
    return made


def bare_repository(path):
    repository(path.with_name(f"{path.name}-source")).git("clone", "--bare", ".", path)
    return Repository(path, create=False)


def claude(name, cwd, **fields):
    return Story(name, live=False, cwd=cwd).user("Fix the cart", **fields).reply()


def codex(name, cwd, remote=None):
    git = {"branch": "main", "repository_url": remote}
    return Rollout(name, cwd=cwd, git=git).prompt("Fix the cart").say("Done.").bill()


def read(home, *sessions):
    """Import these, then delete their logs: whatever follows can use only the store."""
    folder = home.path / ".codex/sessions"
    folder.mkdir(parents=True, exist_ok=True)
    files = write(home, *(each for each in sessions if isinstance(each, Story)))
    rollouts = [each for each in sessions if isinstance(each, Rollout)]
    files += [each.write(folder / f"rollout-{each.id}.jsonl") for each in rollouts]
    home.run("import")
    for file in files:
        file.unlink()


def by_label(home, *words, **options):
    """The sessions' ids, sorted and joined by spaces."""
    found = {}
    for session in sorted(
        ask(home, "sessions", *words, **options)["sessions"], key=lambda s: s["id"]
    ):
        found.setdefault(session["project_label"], []).append(session["id"])
    return {label: " ".join(ids) for label, ids in found.items()}
