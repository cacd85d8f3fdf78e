"""Split a command's words into options and operands, and find the files that they name."""

import posixpath
from collections.abc import Container, Iterable, Iterator

import msgspec

# Marks a word whose value only the shell knows: it holds a variable, a glob or a substitution.
UNKNOWN = "\0"

_MAX_PATH_LENGTH = 4096


def resolve(word: str, cwd: str) -> str | None:
    """Return the normalised path that `word` names, or None if it names no file."""
    is_rooted = word.startswith(("/", "~")) or word[1:3] == ":/"
    if "\\" in cwd and not is_rooted and ".." in word.split("/"):
        return None  # `normpath` would take all of a Windows folder for one name.
    path = word if is_rooted else posixpath.join(cwd, word)
    if word in ("", "-") or UNKNOWN in path or "\n" in path or len(path) > _MAX_PATH_LENGTH:
        return None
    if path.startswith("~"):
        # `..` must not cancel the `~`.
        home, _, rest = path.partition("/")
        rest = posixpath.normpath(rest.lstrip("/"))
        return home if rest == "." else f"{home}/{rest}"
    path = posixpath.normpath(path)
    return None if path.startswith("/dev/") else path


def resolve_all(words: Iterable[str], cwd: str) -> list[str]:
    return [path for word in words if (path := resolve(word, cwd))]


def enter(folder: str, cwd: str) -> str:
    """Return the working folder after a move to `folder`."""
    return resolve(folder, cwd) or UNKNOWN


class Arguments(msgspec.Struct):
    """A program's arguments. An option that takes no value has an empty one."""

    options: list[tuple[str, str]]
    operands: list[str]

    def has(self, *names: str) -> bool:
        return any(name in names for name, _ in self.options)

    def values(self, *names: str) -> list[str]:
        return [value for name, value in self.options if name in names]


def split_arguments(
    words: Iterable[str], valued: Container[str] = (), *, options_first: bool = False
) -> Arguments:
    """Split words as getopt does, given the options that take a value.

    With `options_first`, the first operand ends the options, as for a program that runs another.
    """
    found = Arguments([], [])
    rest = iter(words)
    for word in rest:
        if word == "--":
            break
        if word.startswith("-") and word != "-":
            found.options += _options_in(word, rest, valued)
            continue
        found.operands.append(word)
        if options_first:
            break
    found.operands += rest
    return found


def _options_in(word: str, rest: Iterator[str], valued: Container[str]) -> list[tuple[str, str]]:
    if word.startswith("--"):
        name, equals, value = word.partition("=")
        return [(name, next(rest, "") if name in valued and not equals else value)]
    options = []
    for after, letter in enumerate(word[1:], start=2):
        name = "-" + letter
        if name in valued:
            options.append((name, word[after:] or next(rest, "")))
            break
        options.append((name, ""))
    return options
