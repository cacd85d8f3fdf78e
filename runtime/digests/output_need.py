"""Judge from a parsed command how much of its output the agent needs."""

from enum import IntEnum

from ...events.plain_text import word_set
from ...events.shell.analysis import SHELLS, inline_script
from ...events.shell.arguments import UNKNOWN, split_arguments
from ...events.shell.bash import UnparsableError, parse
from ...events.shell.command_model import Command, Script
from ...events.shell.programs import Invocation, invocation
from ...events.shell.verification import verifies


class OutputNeed(IntEnum):
    """How much output is needed. A compound command has the highest need of its parts."""

    NOTHING = 0
    GIST = 1  # A build, test run, install or log: the errors and the summary are enough.
    UNKNOWN = 2
    EXACT = 3  # A read, diff, search or listing, or output that the agent has already narrowed.


_MAX_COMMAND_CHARS = 100_000
_MAX_NESTED_SHELLS = 4

_QUIET = word_set(
    "cd pushd popd echo printf export set unset source . true false : test [ sleep wait exit"
    " mkdir rm rmdir touch cp mv ln chmod pwd date which kill trap read clear"
)
# Programs that read, compare, search, list or narrow.
_EXACT = word_set(
    "cat bat batcat tac nl less more head tail sed gsed awk gawk cut tr sort uniq wc column paste"
    " join comm fold fmt rev strings xxd od hexdump base64 zcat bzcat xzcat pdftotext"
    " diff colordiff sdiff cmp delta difft diffstat"
    " grep egrep fgrep ggrep zgrep rg ag ack ast-grep sg find fd fdfind locate"
    " ls eza exa tree stat file du df ps lsof env printenv man seq"
    " jq yq gojq xq xmllint sqlite3 psql mysql duckdb ctx-stats"
)
_EXACT_SUBCOMMANDS = word_set(
    "list ls show freeze view info tree why explain outdated doc help search describe diff"
    " config cat plan template"
)
# Programs whose output is needed exactly, except for these subcommands.
_EXACT_EXCEPT = {"git": word_set("clone fetch push submodule lfs gc"), "gh": word_set("api run")}
_QUERY_OPTIONS = word_set(
    "--help --list --collect-only --co --listTests --dry-run --diff --jq --query --tail --grep"
    " --markers --fixtures --showConfig --print-config"
)
_NARROWING_OPTIONS = {
    "journalctl": word_set("-n --lines -g"),
    "gh api": word_set("-q -t --template"),
    "docker logs": word_set("-n"),
    "make": word_set("-n -p"),
    **dict.fromkeys(("gcc", "g++", "cc", "clang"), word_set("-E -S -M -MM")),
}
_NOISY = word_set("cmake configure mvn mvnw gradle gradlew journalctl dmesg ansible-playbook act")
_NOISY_SUBCOMMANDS = word_set(
    "install i ci add sync update upgrade uninstall remove download wheel fetch restore lock"
    " create clone pull push build logs up"
)


def output_need(command: str) -> OutputNeed:
    if len(command) > _MAX_COMMAND_CHARS:
        return OutputNeed.EXACT
    try:
        return _need_of_script(parse(command), 0) or OutputNeed.UNKNOWN
    except (UnparsableError, RecursionError):
        return OutputNeed.EXACT


def _need_of_script(script: Script, depth: int) -> OutputNeed:
    need = OutputNeed.NOTHING
    for pipeline in script:
        # Sent to a file, a reader shows nothing, while a build still writes to standard error.
        if not pipeline[-1].is_diverted:
            filters = [c for c in pipeline[1:] if c.words != ["cat"] and c.words[:1] != ["tee"]]
            need = max(need, _need_of_command(filters[-1] if filters else pipeline[0], depth))
    return need


def _need_of_command(command: Command, depth: int) -> OutputNeed:
    if command.group or not command.words:
        return _need_of_script(command.group, depth)
    call = invocation(command.words, UNKNOWN)
    # rtk has already shortened what it ran, or was told to leave it whole.
    if any(word.rpartition("/")[2] == "rtk" for word in command.words):
        return OutputNeed.EXACT
    if call.program in ("echo", "printf"):
        inner = (stage.substitutions for each in command.substitutions for stage in each)
        return max((_need_of_script(script, depth) for script in inner), default=OutputNeed.NOTHING)
    if call.program in SHELLS and (source := inline_script(call) or command.input_text):
        if depth == _MAX_NESTED_SHELLS:
            raise UnparsableError
        return _need_of_script(parse(source.replace(UNKNOWN, "${unknown}")), depth + 1)

    if call.program in _QUIET:
        return OutputNeed.NOTHING
    if _is_exact(call) or _reads_remotely(call):
        return OutputNeed.EXACT
    if verifies(call) or call.program in _NOISY or call.subcommand in _NOISY_SUBCOMMANDS:
        return OutputNeed.GIST
    return OutputNeed.UNKNOWN


def _is_exact(call: Invocation) -> bool:
    options = {word.partition("=")[0] for word in call.arguments}
    if options & _QUERY_OPTIONS or options & _NARROWING_OPTIONS.get(call.name, frozenset()):
        return True
    if call.program in _EXACT_EXCEPT:
        return call.subcommand not in _EXACT_EXCEPT[call.program]
    if call.program == "perl":
        return split_arguments(call.arguments, ("-e", "-E"), options_first=True).has("-n", "-p")
    return call.program in _EXACT or call.subcommand in _EXACT_SUBCOMMANDS


def _reads_remotely(call: Invocation) -> bool:
    """Return whether it is like `ssh host cat file`. Any word may start the remote command."""
    is_remote = call.program in ("ssh", "adb") or (
        call.program in ("docker", "podman", "kubectl")
        and not {"exec", "run"}.isdisjoint([call.subcommand, *call.arguments])
    )
    words = " ".join(call.arguments).replace("|", " ").split()
    return is_remote and any(word in _EXACT or word == "git" for word in words)
