"""Find all that a shell command would run, name and write, in the forms that rules match."""

import glob
import os
import re
from collections.abc import Iterator
from itertools import islice

from ...events.plain_text import word_set
from ...events.shell.analysis import SHELLS
from ...events.shell.arguments import UNKNOWN, split_arguments
from ...events.shell.bash import UnparsableError, parse
from ...events.shell.command_model import Command, Script
from ...events.shell.edits import edited_files
from ...events.shell.programs import Invocation, invocation

_MAX_NESTING = 8
_MAX_FOLDERS = 16
_MAX_GLOB_MATCHES = 5_000
_EVALUATORS = word_set("eval watch trap")  # Each takes a script as a word.
# Each runs a program that may stand anywhere among its arguments.
_LAUNCHERS = word_set("busybox chronic doas fd find flock ionice noglob parallel strace taskset")
_FIND_ACTIONS = word_set("-exec -execdir -ok -okdir -x -X --exec --exec-batch")
_ONLY_PRINT = word_set("echo printf")
# As in `--file=.env`, `@.env` and `HEAD:.env`.
_BEFORE_A_PATH = re.compile(r"^.*[=@:]", re.MULTILINE)


def command_pattern(pattern: str) -> re.Pattern[str]:
    """Compile a Bash rule's pattern, in which `*` is any text.

    A final ` *` or `:*` also matches nothing, but never part of a word.
    """
    pattern = " ".join(re.sub(r":\*$", " *", pattern).split())
    stem = pattern.removesuffix(" *")
    pieces = (re.escape(piece.replace(r"\*", "*")) for piece in re.split(r"(?<!\\)\*+", stem))
    *first, last = pieces
    # Each piece is taken at its first place, or many stars would take ages to fail.
    middle = "".join(f"(?>.*?{piece})" for piece in first[1:])
    body = f"{first[0]}{middle}.*{last}" if first else last
    return re.compile(body + ("" if stem == pattern else "(?: .*)?"), re.DOTALL)


class ShellEffects:
    """The effects of a command. The constructor raises `UnparsableError` if it is not shell."""

    def __init__(self, command: str, cwd: str) -> None:
        self.commands: set[str] = set()
        self.is_opaque = False
        """Whether it runs something that is known only at run time."""
        self._named: set[str] = set()
        self._written: set[str] = set()
        # Every folder that it might be in, since a `cd` can fail or be skipped.
        self._folders = [cwd]
        self._add_source(command, 0)

    def named(self) -> Iterator[str]:
        """Yield the existing files that its words could mean."""
        words = self._named | {_BEFORE_A_PATH.sub("", word) for word in self._named}
        return (path for word in words for path in self._paths(word) if os.path.lexists(path))

    def written(self) -> Iterator[str]:
        paths = (path for word in self._written for path in self._paths(word))
        return (path for path in paths if not path.startswith("/dev/"))

    def _add_source(self, text: str, depth: int) -> None:
        if depth > _MAX_NESTING:
            raise UnparsableError
        self.commands.add(" ".join(text.split()))
        self._add_script(parse(text.replace(UNKNOWN, "${unknown}")), depth)

    def _add_script(self, script: Script, depth: int) -> None:
        for pipeline in script:
            self.commands.add(" | ".join(" ".join(command.words) for command in pipeline))
            for command in pipeline:
                self._add_script(command.substitutions + command.group + command.defines, depth)
                self._written.update(command.output_files)
                self._named.update(filter(None, [command.input_file]))
                if command.words:
                    self._add_call(command.words, command, depth)

    def _add_call(self, words: list[str], command: Command, depth: int) -> None:
        call = invocation(words, "")
        self.commands.update(_spellings(words, call))
        self.is_opaque |= UNKNOWN in call.program and call.program != "[" + UNKNOWN
        self._written.update(edited_files(call, command.input_text))
        if call.program not in _ONLY_PRINT:
            self._named.update(words[1:])
        if call.cwd:
            self._enter(call.cwd)
        if call.program in ("cd", "pushd"):
            self._enter(next(iter(split_arguments(call.arguments).operands), "~"))
        elif call.program in SHELLS:
            self._add_shell(call, command, depth)
        elif call.program in _EVALUATORS:
            operands = split_arguments(call.arguments, ("-n",), options_first=True).operands
            script = " ".join(operands[:1] if call.program == "trap" else operands)
            self._add_source(script, depth + 1)
        elif call.program in _LAUNCHERS:
            self._add_launched(call, command, depth)

    def _add_shell(self, call: Invocation, command: Command, depth: int) -> None:
        found = split_arguments(call.arguments, ("-o", "-O"), options_first=True)
        if found.has("-c") and found.operands:
            self._add_source(found.operands[0], depth + 1)
        elif command.input_text is not None:
            self._add_source(command.input_text, depth + 1)
        elif not found.has("--version") and (found.has("-s") or found.operands in ([], ["-"])):
            self.is_opaque = True

    def _add_launched(self, call: Invocation, command: Command, depth: int) -> None:
        if depth > _MAX_NESTING:
            raise UnparsableError
        words = call.arguments
        if call.program in ("find", "fd"):
            starts = [n + 1 for n, word in enumerate(words[:-1]) if word in _FIND_ACTIONS]
        else:
            starts = [n for n, word in enumerate(words[:8]) if UNKNOWN not in word]
        for start in starts:
            self._add_call(words[start:], command, depth + 1)

    def _enter(self, word: str) -> None:
        self._folders = list(dict.fromkeys([*self._folders, *self._paths(word)]))
        self._folders = self._folders[:1] + self._folders[1:][-_MAX_FOLDERS:]

    def _paths(self, word: str) -> Iterator[str]:
        # A variable at the start of a path is most often $HOME or $PWD.
        starts = ("~", ".") if word.startswith(UNKNOWN + "/") else ("",)
        for start in starts:
            path = os.path.expanduser(start + word.replace(UNKNOWN, ""))
            for folder in self._folders if path else ():
                yield os.path.join(folder, path)
                if UNKNOWN in word:
                    matches = islice(glob.iglob(path, root_dir=folder), _MAX_GLOB_MATCHES)
                    yield from (os.path.join(folder, match) for match in matches)


def _spellings(words: list[str], call: Invocation) -> Iterator[str]:
    """Yield a command with and without each wrapper, its program's folder and git's options."""
    yield " ".join([call.name, *call.arguments]).replace(UNKNOWN, "")
    for start, word in enumerate(words):
        program = word.rpartition("/")[2]
        for name in {word, program}:
            yield " ".join([name, *words[start + 1 :]]).replace(UNKNOWN, "")
        if program == call.program:
            return
