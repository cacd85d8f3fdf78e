"""Find the program that a command really runs, behind `sudo`, `uv run` and the like."""

import re
from itertools import dropwhile
from typing import NamedTuple

import msgspec

from ..plain_text import word_set
from .arguments import UNKNOWN, enter, split_arguments


class Invocation(msgspec.Struct):
    """A program, by its base name, with its arguments and the folder it runs in."""

    program: str
    arguments: list[str]
    cwd: str
    # For git, npm and the like; `arguments` are then those that follow it.
    subcommand: str = ""
    # The PowerShell cmdlet that the program stands for.
    cmdlet: str = ""

    @property
    def name(self) -> str:
        return f"{self.program} {self.subcommand}" if self.subcommand else self.program


class _Wrapper(NamedTuple):
    """A program that runs another: its options that take a value, and its own operands."""

    valued: frozenset[str] = frozenset()
    operands: int = 0


_UV_OPTIONS = word_set(
    "--with --python -p --project --directory --extra --group --package --from --env-file"
    " --with-requirements --with-editable --only-group --index"
)
_CONDA_OPTIONS = word_set("-n --name -p --prefix")
_NODE_OPTIONS = word_set("-p --package -w --workspace")
_PLAIN_WRAPPERS = (
    "command,builtin,exec,nohup,setsid,caffeinate,xvfb-run,xcrun,cross-env,rtk,poetry run,"
    "pipenv run,pdm run,hatch run,rye run,pixi run,pipx run,bundle exec,composer exec,pnpm exec,"
    "pnpm dlx,yarn exec,yarn dlx,bun x,go tool,mise exec"
)
_WRAPPERS = {
    **dict.fromkeys(_PLAIN_WRAPPERS.split(","), _Wrapper()),
    **dict.fromkeys(("npx", "bunx", "pnpx", "npm exec"), _Wrapper(_NODE_OPTIONS)),
    **dict.fromkeys(("uvx", "uv run"), _Wrapper(_UV_OPTIONS)),
    **dict.fromkeys(("conda run", "mamba run", "micromamba run"), _Wrapper(_CONDA_OPTIONS)),
    **dict.fromkeys(("timeout", "gtimeout"), _Wrapper(word_set("-k -s --kill-after --signal"), 1)),
    "coverage run": _Wrapper(word_set("--source --rcfile --include --omit")),
    "env": _Wrapper(word_set("-u --unset -C --chdir")),
    "nice": _Wrapper(word_set("-n")),
    "stdbuf": _Wrapper(word_set("-i -o -e")),
    "sudo": _Wrapper(word_set("-u -g --user --group")),
    "time": _Wrapper(word_set("-f -o")),
    "xargs": _Wrapper(word_set("-I -n -P -L -d -s -a -E")),
}

# Programs with subcommands, and their options that take a value before the subcommand.
_WITH_SUBCOMMANDS = {
    **dict.fromkeys(
        word_set(
            "apt apt-get bazel biome brew buf bundle cabal composer conda coverage dart deno"
            " docker dotnet flutter gem gh hatch helm lein mamba micromamba mise mix ng pdm pip"
            " pip3 pipenv pipx pixi podman pre-commit rails ruff rustup rye stack swift systemctl"
            " terraform zig"
        ),
        frozenset[str](),
    ),
    "bun": word_set("--cwd --filter"),
    "cargo": word_set("-C -Z --config --color"),
    "git": word_set("-C -c --git-dir --work-tree --namespace"),
    "go": word_set("-C"),
    "kubectl": word_set("-n --namespace --context"),
    "npm": word_set("--prefix -w --workspace"),
    "pnpm": word_set("-C --dir -F --filter"),
    "poetry": word_set("-C --directory"),
    "uv": word_set("--directory --project"),
    "yarn": word_set("--cwd"),
}
_FOLDER_OPTIONS = ("-C", "--chdir", "--directory", "--dir", "--cwd")
_SUBCOMMAND = re.compile(r"[a-z][a-z0-9:_-]{0,30}")
_ASSIGNMENT = re.compile(r"\w+=")
_PYTHON = re.compile(r"(?:python|pypy)[\d.]*|py")
_MAX_WRAPPERS = 10


def invocation(words: list[str], cwd: str) -> Invocation:
    """Return what the words, of which there is at least one, run in the end."""
    return layers(words, cwd)[-1]


def layers(words: list[str], cwd: str) -> list[Invocation]:
    """Return each wrapper, from the outside in, and then what they run."""
    calls = [_direct(words, cwd)]
    while len(calls) <= _MAX_WRAPPERS and (inner := _wrapped(calls[-1])):
        calls.append(inner)
    return calls


def is_python(program: str) -> bool:
    return _PYTHON.fullmatch(program) is not None


def _direct(words: list[str], cwd: str) -> Invocation:
    program, arguments = words[0].rpartition("/")[2], words[1:]
    valued = _WITH_SUBCOMMANDS.get(program)
    if valued is not None:
        # `cargo +nightly test` names a toolchain first.
        skipped = 1 if arguments and arguments[0].startswith("+") else 0
        found = split_arguments(arguments[skipped:], valued, options_first=True)
        if found.operands and _SUBCOMMAND.fullmatch(found.operands[0]):
            for folder in found.values(*_FOLDER_OPTIONS):
                cwd = enter(folder, cwd)
            return Invocation(program, found.operands[1:], cwd, found.operands[0])
    return Invocation(program, arguments, cwd)


def _wrapped(call: Invocation) -> Invocation | None:
    wrapper = _WRAPPERS.get(call.name)
    if wrapper is None:
        return _python_module(call) if is_python(call.program) else None
    found = split_arguments(call.arguments, wrapper.valued, options_first=True)
    if call.program == "command" and found.has("-v", "-V"):
        return None
    words = list(dropwhile(_ASSIGNMENT.match, found.operands[wrapper.operands :]))
    if not words:
        return None
    if call.program == "xargs" and found.has("-I"):
        placeholder = found.values("-I")[-1].rstrip(UNKNOWN) or "{}"
        words = [word.replace(placeholder, UNKNOWN) for word in words]
    elif call.program == "xargs":
        words.append(UNKNOWN)
    elif call.program == "rtk":
        words = _rtk_command(words)
    folders = found.values(*_FOLDER_OPTIONS)
    return _direct(words, enter(folders[-1], call.cwd) if folders else call.cwd)


def _rtk_command(words: list[str]) -> list[str]:
    """Return what rtk runs. Most of its subcommands are programs' names, but not these."""
    if words[0] in ("proxy", "err", "summary", "test") and words[1:]:
        return words[1:]
    return ["cat", *words[1:]] if words[0] == "read" and len(words) == 2 else words


def _python_module(call: Invocation) -> Invocation | None:
    for index, word in enumerate(call.arguments[:-1]):
        if word == "-m":
            return _direct(call.arguments[index + 1 :], call.cwd)
        is_value = index > 0 and call.arguments[index - 1] in ("-X", "-W")
        if word == "-c" or not (word.startswith("-") or is_value):
            break
    return None
