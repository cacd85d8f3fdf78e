"""Compiling a regular expression that a user wrote.

Its syntax is that of `re`, but it should run in the `regex` package, which takes a timeout. No
timeout covers compiling, where `regex` writes out every repeat: `(a{99999}){99999}` would use up
all memory. So a pattern must pass `compile_pattern` first.
"""

import re

_MAX_UNROLLED_SIZE = 500_000
# An escape, a set or a comment. One that is never closed runs to the end, so none is scanned twice.
_LITERAL = r"\\.|\[\^?\]?(?:\\.|[^\]\\])*+\]?|\(\?#[^)]*+\)?"
_TOKEN = rf"(?s){_LITERAL}|\{{(\d+)(?:,\d*)?\}}|."


def compile_pattern(source: str, flags: int = re.MULTILINE) -> re.Pattern[str]:
    """Compile with `re`. Raises ValueError if the pattern is invalid, or too large for `regex`."""
    try:
        compiled = re.compile(source, flags)
        # In verbose mode, spaces and comments may stand between a group and its repeat.
        bare = re.sub(rf"({_LITERAL})|\s|#.*", r"\1", source)
        if max(_unrolled_size(source), _unrolled_size(bare)) <= _MAX_UNROLLED_SIZE:
            return compiled
    except (re.error, OverflowError) as error:
        raise ValueError(f"`{source}` is not a regular expression ({error})") from error
    except RecursionError:
        pass
    raise ValueError(f"`{source}` has too many repeats or groups inside each other")


def _unrolled_size(source: str) -> int:
    """Return about how many items a pattern has once its repeats are written out."""
    open_groups, last_item = [0], 0
    for token in re.finditer(_TOKEN, source):
        if token[1] or token[0] == "+":
            open_groups[-1] += last_item * int(token[1] or 1)
            last_item = 0
        elif token[0] == "(":
            open_groups.append(1)
        elif not token[0].startswith("(?#"):
            last_item = open_groups.pop() if token[0] == ")" and open_groups[1:] else 1
            open_groups[-1] += last_item
    return sum(open_groups)
