"""What to say about a command line that is wrong, with a guess at what was meant."""

import argparse
from collections.abc import Iterable
from difflib import get_close_matches

from ctxstats.core.sanitize import sanitize

_FLAGS_OF_MAIN = ("--debug", "--version")


def complaint(prog: str, message: str) -> str:
    ending = "" if message.endswith((".", "?")) else "."
    return sanitize(f"{prog}: {message}{ending}\nSee `{prog} --help`.")


def no_command(typed: str, commands: Iterable[str]) -> str:
    return complaint("ctx-stats", f"no command {typed!r}.{_guess(typed, commands)}")


def left_over(words: list[str], flags: Iterable[str]) -> str:
    flag = next((word.partition("=")[0] for word in words if word.startswith("-")), None)
    if flag is None:
        return f"one word too many: {words[0]!r}"
    if flag == "--version":
        return "--version goes alone: `ctx-stats --version`"
    # Without their dashes, or any two flags would look alike.
    bare = {known.lstrip("-"): known for known in (*flags, *_FLAGS_OF_MAIN)}
    closest = _closest(flag.lstrip("-"), bare)
    return f"no option {flag}." + (f" Did you mean `{bare[closest]}`?" if closest else "")


def wrong_choice(action: argparse.Action, typed: str) -> str:
    choices = [str(choice) for choice in action.choices or ()]
    flags = action.option_strings
    lead = f"{flags[0]} does not take" if flags else f"no {action.dest}"
    return f"{lead} {typed!r}.{_guess(typed, choices)}\nChoose from: {', '.join(choices)}"


def _guess(typed: str, known: Iterable[str]) -> str:
    closest = _closest(typed, known)
    return f" Did you mean `{closest}`?" if closest else ""


def _closest(typed: str, known: Iterable[str]) -> str | None:
    typed, names = typed.lower(), list(known)
    begun = [name for name in names if typed and name.startswith(typed)]
    return next(iter(get_close_matches(typed, begun or names, 1, 0 if begun else 0.6)), None)
