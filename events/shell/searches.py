"""The programs that search files, and where they look."""

from itertools import takewhile

from ..plain_text import word_set
from .arguments import resolve_all, split_arguments
from .programs import Invocation

_SHARED_OPTIONS = (
    "-e --regexp -f --file -A -B -C -m --after-context --before-context --context --max-count"
)
_GREP_OPTIONS = word_set(f"{_SHARED_OPTIONS} -d -D --include --exclude --exclude-dir")
# Each program that searches content, and its options that take a value.
_GREPS = {
    **dict.fromkeys(("grep", "egrep", "fgrep", "ggrep", "zgrep"), _GREP_OPTIONS),
    **dict.fromkeys(("ag", "ack"), word_set("-A -B -C -m -G --ignore --ignore-dir --depth")),
    "git grep": word_set(f"{_SHARED_OPTIONS} --max-depth"),
    "rg": word_set(
        f"{_SHARED_OPTIONS} -g --glob --iglob -t --type -T --type-not --type-add -r --replace -j"
        " -M --max-columns -d --max-depth --max-filesize --color --sort --sortr -E --encoding"
    ),
}
_NAME_TESTS = word_set("-name -iname -path -ipath -regex -iregex -wholename")
_FD_OPTIONS = word_set("-e --extension -t --type -d --max-depth -E --exclude -S --size -c --color")


def search_targets(call: Invocation, *, has_stdin: bool) -> list[str] | None:
    """Return the paths that a search is aimed at, or None if the call searches no files."""
    if call.arguments in (["--version"], ["--help"]):
        return None
    words = None
    if call.name in _GREPS:
        words = _grep(call, has_stdin)
    elif call.name == "find":
        words = _find(call)
    elif call.name in ("fd", "fdfind"):
        words = _fd(call)
    return None if words is None else resolve_all(words, call.cwd)


def _grep(call: Invocation, has_stdin: bool) -> list[str] | None:
    found = split_arguments(call.arguments, _GREPS[call.name])
    if found.has("--files"):
        return (found.operands or ["."]) if found.has("-g", "--glob", "--iglob") else None
    has_pattern_option = found.has("-e", "--regexp", "-f", "--file")
    if not (has_pattern_option or found.operands):
        return None
    paths = found.operands if has_pattern_option else found.operands[1:]
    if call.program == "git":
        # Revisions may stand before the `--`.
        words = call.arguments
        return (words[words.index("--") + 1 :] if "--" in words else paths) or ["."]
    if paths:
        return None if paths == ["-"] else paths
    if call.program.endswith("grep"):
        return ["."] if found.has("-r", "-R", "--recursive") else None
    return None if has_stdin else ["."]


def _find(call: Invocation) -> list[str] | None:
    if _NAME_TESTS.isdisjoint(call.arguments) and _GREPS.keys().isdisjoint(call.arguments):
        return None
    words = [word for word in call.arguments if word not in ("-H", "-L", "-P", "-E")]
    return list(takewhile(lambda word: not word.startswith(("-", "(", "!")), words)) or ["."]


def _fd(call: Invocation) -> list[str] | None:
    own = takewhile(lambda word: word not in ("-x", "-X", "--exec", "--exec-batch"), call.arguments)
    found = split_arguments(own, _FD_OPTIONS)
    if not (found.operands or found.has("-e", "--extension")):
        return None
    return found.operands[1:] or ["."]
