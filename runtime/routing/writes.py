"""The paths that a call would write, and whether a rule describes them."""

import os
import tempfile
from fnmatch import fnmatchcase
from pathlib import Path

from ctxstats.core.checkout import find_checkout
from ctxstats.core.paths import claude_config_dirs
from ctxstats.events.plain_text import word_set
from ctxstats.events.shell.edits import edited
from ctxstats.events.shell.programs import Invocation
from ctxstats.events.shell.runs import Run
from ctxstats.events.shell.words import UNKNOWN, resolve_all, split_arguments
from ctxstats.runtime.occasion import Occasion
from ctxstats.runtime.routing.rules import OUTSIDE, Rule
from msgspec.structs import replace

CLUES = (
    *(">", "of=", "patch", "apply", "curl", "wget", "rsync", "install ", "truncate", "sponge"),
    *("rm ", "mv ", "cp ", "ln ", "tee ", "sed ", "perl ", "ruby ", "dir ", "touch ", "unlink "),
)
"""A command that writes holds one of these."""

_TEMPORARY = ("/tmp", "/var/tmp", "/var/folders", "/dev")
_CLIENTS_OWN = ("plans/*", "projects/*/memory/*", "agent-memory/*", "todos/*", "tasks/*")
# These act on a link itself, and not on what it points to.
_ON_THE_LINK = word_set("rm unlink ln mv rmdir")
_OUTPUT_OPTIONS = {"curl": ("-o", "--output"), "wget": ("-O", "--output-document", "-P")}


def written(run: Run) -> list[str]:
    """Real paths, as far as the command's words tell them."""
    paths = _real(resolve_all([_known(word, run.cwd) for word in run.output_files], run.cwd))
    for call in run.layers[-1:]:
        call = replace(call, arguments=[_known(word, call.cwd) for word in call.arguments])
        own = edited(call, run.input_text) + resolve_all(_also_written(call), call.cwd)
        paths += _real(own, follow=call.program not in _ON_THE_LINK)
    return paths


def writes_path(rule: Rule, path: str, occasion: Occasion) -> bool:
    def fits(pattern: str) -> bool:
        if pattern == OUTSIDE:
            return _is_outside(path, occasion)
        whole = os.path.realpath(occasion.site.top / os.path.expanduser(pattern))
        whole = whole if pattern.startswith(("/", "~")) else _literal_top(whole, occasion)
        return fnmatchcase(path, whole) or fnmatchcase(path, f"{whole}/*")

    return any(map(fits, rule.writes)) and not any(map(fits, rule.unless))


def _literal_top(pattern: str, occasion: Occasion) -> str:
    """A bracket in the project's own path is no wildcard."""
    top = str(occasion.site.top)
    return pattern.replace(top, top.replace("[", "[[]"), 1)


def _known(word: str, cwd: str) -> str:
    """What is known of a path that ends in a wildcard or a variable is enough to place it."""
    if "/" in word.partition(UNKNOWN)[0] or word.startswith(("*", ".")):
        word = word.replace(UNKNOWN, "*")
    if "/.." in word and UNKNOWN not in cwd + word and not word.startswith(("-", "of=")):
        # After a link, `..` is the parent of its target.
        folder, name = os.path.split(os.path.join(cwd, os.path.expanduser(word)))
        return os.path.join(os.path.realpath(os.path.expanduser(folder)), name)
    return word


def _also_written(call: Invocation) -> list[str]:
    """What the recorder does not count as an edit."""
    if options := _OUTPUT_OPTIONS.get(call.program):
        return split_arguments(call.arguments, options).values(*options)
    found = split_arguments(call.arguments, ("-m", "--mode")).operands
    if call.program in ("mkdir", "rmdir"):
        return found
    copies = call.program in ("ln", "install", "rsync") and len(found) > 1
    return found[-1:] if copies and ":" not in found[-1] else []


def _real(paths: list[str], follow: bool = True) -> list[str]:
    whole = [os.path.expanduser(path) for path in paths]
    if follow:
        return [os.path.realpath(path) for path in whole]
    return [os.path.join(os.path.realpath(os.path.dirname(p)), os.path.basename(p)) for p in whole]


def _is_outside(path: str, occasion: Occasion) -> bool:
    site, file = occasion.site, Path(path)
    if file.is_relative_to(site.top) or file.is_relative_to(site.project):
        return False
    if _is_temporary(file, site.top) or _is_clients_own(path, occasion.question.transcript):
        return False
    folder = next((parent for parent in file.parents if os.path.isdir(parent)), file)
    checkout = find_checkout(str(folder))
    return not (checkout and Path(checkout.project) == site.project)


def _is_temporary(file: Path, top: Path) -> bool:
    folders = [Path(os.path.realpath(each)) for each in (*_TEMPORARY, tempfile.gettempdir())]
    # A project or a home may itself be in a temporary folder. What is beside it is not scratch.
    homes = [each for each in (top.parent, Path.home().resolve()) if each not in folders]
    kept = [home for home in homes if any(map(home.is_relative_to, folders))]
    return any(map(file.is_relative_to, folders)) and not any(map(file.is_relative_to, kept))


def _is_clients_own(path: str, transcript: str) -> bool:
    # The daemon may not share the client's environment, but the transcript is in its folder.
    named = [each.parent for each in Path(transcript).parents if each.name == "projects"]
    folders = [os.path.realpath(folder) for folder in (*named[:1], *claude_config_dirs())]
    inside = [os.path.relpath(path, folder) + "/" for folder in folders]
    return any(fnmatchcase(each, own) for each in inside for own in _CLIENTS_OWN)
