"""Follow the lines of files through a program: given its input, which of them does it print?"""

import re
from collections.abc import Callable

from ..plain_text import word_set
from .arguments import Arguments, resolve_all, split_arguments
from .command_model import FileRead
from .programs import Invocation

SED_OPTIONS = word_set("-e --expression -f --file -l")

_Range = tuple[int, int | None]
Lines = list[FileRead]

# Programs that print their files whole, and their options that take a value.
_PAGERS = {
    "cat": word_set(""),
    "less": word_set("-p -x"),
    "more": word_set("-n"),
    "nl": word_set("-b -d -f -h -i -l -n -s -v -w"),
}
# Programs that print some of their files, likewise.
_FILTERS = {
    "column": word_set("-s -c -o"),
    "cut": word_set("-b -c -d -f"),
    "hexdump": word_set("-n -s -e"),
    "sort": word_set("-k -t -o -S -T"),
    "strings": word_set("-n"),
    "tac": word_set("-s"),
    "uniq": word_set("-f -s -w"),
    "xxd": word_set("-l -s -c -g"),
}
# Programs that take in their input and show none of it.
_SINKS = word_set(
    "wc md5 md5sum sha1sum sha256sum shasum cksum pbcopy xclip xargs patch sponge"
    " Measure-Object Out-Null"
)
_BAT_OPTIONS = word_set("-r --line-range -l --language --style --color --paging --theme -H")
_COUNT_OPTIONS = word_set("-n --lines -c --bytes")

_NUMBER = r"(\d{1,9})"
_COUNT = re.compile(rf"([+-]?){_NUMBER}")
_SED_PRINT = re.compile(rf"{_NUMBER}(?:,(?:(\+?){_NUMBER}|(\$)))? ?p")
_SED_QUIT = re.compile(rf"{_NUMBER}q")
_BAT_RANGE = re.compile(rf"{_NUMBER}?:{_NUMBER}?")
_NR_RANGE = re.compile(rf"NR>={_NUMBER}&&NR<={_NUMBER}|NR=={_NUMBER},NR=={_NUMBER}")
_MAX_RANGES = 20


def printed_lines(call: Invocation, piped: Lines) -> Lines:
    """Return the lines of files that reach the program's output."""
    if reader := _READERS.get(call.program):
        return reader(call, piped)
    if call.program in _FILTERS:
        files = split_arguments(call.arguments, _FILTERS[call.program]).operands
        return as_partial(_sources(files, call, piped))
    return [] if call.program in _SINKS else as_partial(piped)


def _sources(files: list[str], call: Invocation, piped: Lines) -> Lines:
    if not files or files == ["-"]:
        return piped
    return [FileRead(path) for path in resolve_all(files, call.cwd)]


def as_partial(lines: Lines) -> Lines:
    return [FileRead(read.path, partial=True) for read in lines]


def _select(lines: Lines, ranges: list[_Range]) -> Lines:
    """Keep the ranges, which count from the start of the stream."""
    if len(lines) != 1 or lines[0].partial:
        return as_partial(lines)
    read = lines[0]
    selected = []
    for first, last in ranges:
        ends = [end for end in (read.last, last and read.first + last - 1) if end is not None]
        start, end = read.first + max(first, 1) - 1, min(ends, default=None)
        if end is None or start <= end:
            selected.append(FileRead(read.path, start, end))
    return selected


def _pager(call: Invocation, piped: Lines) -> Lines:
    files = split_arguments(call.arguments, _PAGERS[call.program]).operands
    return _sources([file for file in files if not file.startswith("+")], call, piped)


def _bat(call: Invocation, piped: Lines) -> Lines:
    found = split_arguments(call.arguments, _BAT_OPTIONS)
    lines = _sources(found.operands, call, piped)
    ranges: list[_Range] = []
    for value in found.values("-r", "--line-range"):
        if not (match := _BAT_RANGE.fullmatch(value)):
            return as_partial(lines)
        ranges.append((int(match[1] or 1), int(match[2]) if match[2] else None))
    return _select(lines, ranges) if ranges else lines


def _head_or_tail(call: Invocation, piped: Lines) -> Lines:
    found = split_arguments(_with_explicit_count(call.arguments), _COUNT_OPTIONS)
    lines = _sources(found.operands, call, piped)
    count = _COUNT.fullmatch(["10", *found.values("-n", "--lines")][-1])
    if count is None or found.has("-c", "--bytes") or (call.program, count[1]) == ("head", "-"):
        return as_partial(lines)
    sign, number = count[1], int(count[2])
    # Each file is cut by itself, but a pipe is one stream however many files went into it.
    streams = [lines] if lines is piped else [[read] for read in lines]
    if call.program == "head":
        return [read for stream in streams for read in _select(stream, [(1, number)])]
    return [read for stream in streams for read in _tail(stream, sign, number)]


def _with_explicit_count(words: list[str]) -> list[str]:
    """Spell `head -5` and `tail +5` as `-n5` and `-n+5`."""
    if words and words[0][:1] in "+-" and _COUNT.fullmatch(words[0]):
        return ["-n" + words[0].removeprefix("-"), *words[1:]]
    if len(words) == 2 and words[1].startswith("-") and not words[0].startswith("-"):
        return _with_explicit_count(words[::-1])
    return words


def _tail(lines: Lines, sign: str, count: int) -> Lines:
    if sign == "+":
        return _select(lines, [(count, None)])
    if len(lines) == 1 and lines[0].last is not None:
        length = lines[0].last - lines[0].first + 1
        return _select(lines, [(length - count + 1, None)])
    return as_partial(lines)


def sed_scripts_and_files(found: Arguments) -> tuple[list[str], list[str]]:
    if found.has("-e", "--expression", "-f", "--file"):
        return found.values("-e", "--expression"), found.operands
    return found.operands[:1], found.operands[1:]


def _sed(call: Invocation, piped: Lines) -> Lines:
    found = split_arguments(call.arguments, SED_OPTIONS)
    if found.has("-i", "-I", "--in-place"):
        return []
    scripts, files = sed_scripts_and_files(found)
    lines = _sources(files, call, piped)
    steps = [step.strip() for step in ";".join(scripts).split(";") if step.strip()]
    ranges = _sed_ranges(steps, quiet=found.has("-n", "--quiet", "--silent"))
    return _select(lines, ranges) if ranges else as_partial(lines)


def _sed_ranges(steps: list[str], *, quiet: bool) -> list[_Range]:
    """Return the ranges that a script prints, or none if it does more than print ranges."""
    if steps and (stop := _SED_QUIT.fullmatch(steps[-1])):
        if not quiet:
            return [(1, int(stop[1]))] if len(steps) == 1 else []
        steps = steps[:-1]
    prints = [match for step in steps if (match := _SED_PRINT.fullmatch(step))]
    if not quiet or len(prints) != len(steps) or len(prints) > _MAX_RANGES:
        return []
    return [_sed_range(match) for match in prints]


def _sed_range(match: re.Match[str]) -> _Range:
    first, is_relative, last, to_the_end = int(match[1]), match[2], int(match[3] or 0), match[4]
    if to_the_end:
        return first, None
    return first, first + last if is_relative else max(first, last)


def _awk(call: Invocation, piped: Lines) -> Lines:
    found = split_arguments(call.arguments, ("-F", "-v", "-f", "-i"))
    if found.has("-i"):
        return []
    has_script = found.operands and not found.has("-f")
    script, *files = found.operands if has_script else ["", *found.operands]
    lines = _sources([file for file in files if "=" not in file], call, piped)
    if match := _NR_RANGE.fullmatch(script.replace(" ", "").removesuffix("{print}")):
        return _select(lines, [(int(match[1] or match[3]), int(match[2] or match[4]))])
    return as_partial(lines)


def _jq(call: Invocation, piped: Lines) -> Lines:
    words = []
    rest = iter(call.arguments)
    for word in rest:
        if word in ("--arg", "--argjson", "--slurpfile", "--rawfile"):
            next(rest, None)  # its name
            next(rest, None)  # its value
        else:
            words.append(word)
    found = split_arguments(words, ("--indent", "-o"))
    if found.has("-i", "-n", "--args"):
        return []
    operands = found.operands[1:] if found.operands[:1] in (["e"], ["eval"]) else found.operands
    return as_partial(_sources(operands[1:], call, piped))


_READERS: dict[str, Callable[[Invocation, Lines], Lines]] = {
    **dict.fromkeys(_PAGERS, _pager),
    **dict.fromkeys(("awk", "gawk"), _awk),
    **dict.fromkeys(("bat", "batcat"), _bat),
    **dict.fromkeys(("head", "tail"), _head_or_tail),
    **dict.fromkeys(("jq", "yq"), _jq),
    **dict.fromkeys(("sed", "gsed"), _sed),
    "tee": lambda call, piped: piped,
}
