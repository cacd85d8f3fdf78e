"""Find the rules that match a call, by the programs that it runs and the paths that it writes."""

import os
import re
import tempfile
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from functools import partial
from itertools import takewhile
from pathlib import Path

from msgspec.structs import replace

from ...clients.claude.locations import claude_config_dirs
from ...core.checkout import find_checkout
from ...events.plain_text import word_set
from ...events.shell.arguments import UNKNOWN, resolve_all, split_arguments
from ...events.shell.edits import edited_files
from ...events.shell.programs import Invocation
from ...events.shell.simple_commands import SimpleCommand, simple_commands
from ..hook_context import HookContext
from ..parts import TOOLS
from .rule_book import OUTSIDE, Action, Rule, command_words

_HOME = re.compile(r"\$HOME\b|\$\{HOME\}")
_OUR_TOOL = re.compile(rf"(?:{'|'.join(TOOLS)})\b")
_REWRITTEN_BY_RTK = word_set(
    "rtk git gh ls cat grep rg find curl wget docker kubectl cargo go npm npx pnpm pip"
    " pytest ruff mypy tsc eslint jest vitest"
)

_Subject = tuple[Callable[[Rule], bool], str, str]
"""A program or a path in a call: its test for a rule, the program's name, and its target."""

_LETTERS = re.compile(r"-[A-Za-z0-9]+")
_MAX_CLUSTER_CHARS = len("-fdx")  # Longer ones are words, as in `find -delete`.

WRITE_KEYWORDS = (
    *(">", "of=", "patch", "apply", "curl", "wget", "rsync", "install ", "truncate", "sponge"),
    *("rm ", "mv ", "cp ", "ln ", "tee ", "sed ", "perl ", "ruby ", "dir ", "touch ", "unlink "),
)
"""Every command that writes contains one of these."""

_TEMPORARY = ("/tmp", "/var/tmp", "/var/folders", "/dev")
_CLIENT_FILES = ("plans/*", "projects/*/memory/*", "agent-memory/*", "todos/*", "tasks/*")
# These act on a link itself, and not on what it points to.
_ACT_ON_LINK = word_set("rm unlink ln mv rmdir")
_OUTPUT_OPTIONS = {"curl": ("-o", "--output"), "wget": ("-O", "--output-document", "-P")}


def matching_rules(rules: dict[str, Rule], hook: HookContext) -> dict[str, str]:
    """Return each matching rule's name, with its target. A `pass` excuses only what it fits."""
    found: dict[str, str] = {}
    for fits, program, target in _subjects(hook):
        for name, rule in rules.items():
            if fits(rule):
                if rule.action is Action.PASS:
                    break
                if not _is_suppressed(rule, program, hook):
                    found.setdefault(name, target)
    return found


def tools_named(rule: Rule) -> list[str]:
    return _OUR_TOOL.findall(rule.say)


def _subjects(hook: HookContext) -> Iterator[_Subject]:
    request = hook.request
    paths = [os.path.realpath(request.writes)] if request.writes else []
    # The one variable whose value we know, and a usual way out of a project.
    command = _HOME.sub(lambda _: os.path.expanduser("~"), request.command)
    for run in simple_commands(command, request.cwd) if command else ():
        paths += _written_paths(run)
        for call in run.layers[-1:]:
            target = " ".join([call.name, *_operands(call)])
            yield partial(_runs_command, run=run), call.program, target
    for path in dict.fromkeys(paths):
        yield partial(_matches_path, path=path, hook=hook), "", path


def _is_suppressed(rule: Rule, program: str, hook: HookContext) -> bool:
    """Return whether a rule advises a tool that the agent lacks, or another plugin handles it."""
    tools = tools_named(rule)
    if rule.action is Action.BLOCK or not tools:
        return False
    lacks = not hook.has_tools or ("ctx_execute" in tools and not hook.can_execute)
    by_rtk = "rtk" in hook.other_plugins and program in _REWRITTEN_BY_RTK
    return lacks or by_rtk or "context-mode" in hook.other_plugins


def _runs_command(rule: Rule, run: SimpleCommand) -> bool:
    if rule.unfiltered and not run.is_shown:
        return False
    return any(
        any(_matches_call(command_words(command), call) for command in rule.command)
        and not any(_has_argument(word, call) for word in rule.unless)
        for call in run.layers
    )


def _operands(call: Invocation) -> list[str]:
    return [word.replace(UNKNOWN, "") for word in call.arguments if not word.startswith("-")]


def _matches_call(pattern: tuple[str, ...], call: Invocation) -> bool:
    """Match a rule's command. Options may stand anywhere, and other words must come in order."""
    program, *rest = pattern
    if not fnmatchcase(call.program, program.rpartition("/")[2]):
        return False
    wanted = [word for word in rest if not word.startswith("-")]
    if call.subcommand and wanted and not fnmatchcase(call.subcommand, wanted.pop(0)):
        return False
    given = iter(_operands(call))
    in_order = all(any(fnmatchcase(word, each) for word in given) for each in wanted)
    return in_order and all(_has_argument(word, call) for word in rest if word.startswith("-"))


def _has_argument(pattern: str, call: Invocation) -> bool:
    if not pattern.startswith("-"):
        return any(fnmatchcase(word, pattern) for word in [call.subcommand, *_operands(call)])
    options = [word for word in takewhile("--".__ne__, call.arguments) if word.startswith("-")]
    spellings = [*options, *(option.partition("=")[0] for option in options)]
    if any(fnmatchcase(spelling, pattern) for spelling in spellings):
        return True
    if not _LETTERS.fullmatch(pattern) or len(pattern) > _MAX_CLUSTER_CHARS:
        return False
    letters = "".join(word if _LETTERS.fullmatch(word) else word[:2] for word in options)
    return set(pattern) <= set(letters)


def _written_paths(run: SimpleCommand) -> list[str]:
    """Return the real paths that a command writes, as far as its words tell."""
    outputs = [_known_part(word, run.cwd) for word in run.output_files]
    paths = _real_paths(resolve_all(outputs, run.cwd))
    for call in run.layers[-1:]:
        call = replace(call, arguments=[_known_part(word, call.cwd) for word in call.arguments])
        own = edited_files(call, run.input_text) + resolve_all(_also_written(call), call.cwd)
        paths += _real_paths(own, follow=call.program not in _ACT_ON_LINK)
    return paths


def _matches_path(rule: Rule, path: str, hook: HookContext) -> bool:
    def fits(pattern: str) -> bool:
        if pattern == OUTSIDE:
            return _is_outside(path, hook)
        whole = os.path.realpath(hook.workspace.top / os.path.expanduser(pattern))
        if not pattern.startswith(("/", "~")):
            top = str(hook.workspace.top)  # Its own brackets are no wildcards.
            whole = whole.replace(top, top.replace("[", "[[]"), 1)
        return fnmatchcase(path, whole) or fnmatchcase(path, f"{whole}/*")

    return any(map(fits, rule.writes)) and not any(map(fits, rule.unless))


def _known_part(word: str, cwd: str) -> str:
    """Keep what is known of a path that ends in a wildcard or variable: enough to locate it."""
    if "/" in word.partition(UNKNOWN)[0] or word.startswith(("*", ".")):
        word = word.replace(UNKNOWN, "*")
    if "/.." in word and UNKNOWN not in cwd + word and not word.startswith(("-", "of=")):
        # After a link, `..` is the parent of its target.
        folder, name = os.path.split(os.path.join(cwd, os.path.expanduser(word)))
        return os.path.join(os.path.realpath(os.path.expanduser(folder)), name)
    return word


def _also_written(call: Invocation) -> list[str]:
    """Return the written paths that the recorder does not count as edits."""
    if options := _OUTPUT_OPTIONS.get(call.program):
        return split_arguments(call.arguments, options).values(*options)
    found = split_arguments(call.arguments, ("-m", "--mode")).operands
    if call.program in ("mkdir", "rmdir"):
        return found
    copies = call.program in ("ln", "install", "rsync") and len(found) > 1
    return found[-1:] if copies and ":" not in found[-1] else []


def _real_paths(paths: list[str], follow: bool = True) -> list[str]:
    whole = [os.path.expanduser(path) for path in paths]
    if follow:
        return [os.path.realpath(path) for path in whole]
    return [os.path.join(os.path.realpath(os.path.dirname(p)), os.path.basename(p)) for p in whole]


def _is_outside(path: str, hook: HookContext) -> bool:
    """Return whether a path is outside the project's work trees, and is not temporary."""
    workspace, file = hook.workspace, Path(path)
    if file.is_relative_to(workspace.top) or file.is_relative_to(workspace.project):
        return False
    if _is_temporary(file, workspace.top) or _is_client_file(path, hook.request.transcript):
        return False
    folder = next((parent for parent in file.parents if os.path.isdir(parent)), file)
    checkout = find_checkout(str(folder))
    return not (checkout and Path(checkout.project) == workspace.project)


def _is_temporary(file: Path, top: Path) -> bool:
    folders = [Path(os.path.realpath(each)) for each in (*_TEMPORARY, tempfile.gettempdir())]
    # A project or a home may itself be in a temporary folder. What is beside it is not scratch.
    homes = [each for each in (top.parent, Path.home().resolve()) if each not in folders]
    kept = [home for home in homes if any(map(home.is_relative_to, folders))]
    return any(map(file.is_relative_to, folders)) and not any(map(file.is_relative_to, kept))


def _is_client_file(path: str, transcript: str) -> bool:
    # The daemon may not share the client's environment, but the transcript is in its folder.
    named = [each.parent for each in Path(transcript).parents if each.name == "projects"]
    folders = [os.path.realpath(folder) for folder in (*named[:1], *claude_config_dirs())]
    inside = [os.path.relpath(path, folder) + "/" for folder in folders]
    return any(fnmatchcase(each, own) for each in inside for own in _CLIENT_FILES)
