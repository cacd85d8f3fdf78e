"""The docs as a reader meets them: their pages, and the commands that they say to type."""

import re
import shlex

from installing import CHECKOUT

PAGES = sorted([*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/*.md")])

_FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
_COMMAND = re.compile(r"(?:^|\| |[A-Z]=\S+ )(ctx-stats(?: .*|$))", re.MULTILINE)
# Not one that names a PLACEHOLDER, nor a message such as `ctx-stats blocked: …`.
_IN_PROSE = re.compile(r"`(ctx-stats (?![^`]*\b[A-Z]{3,}\b|\w+:)[^`]*)`")


def prose(page):
    return _FENCE.sub("", page.read_text("utf-8"))


def commands_to_type():
    """The words after `ctx-stats`, in each block of shell and in the README's tables."""
    lines = _IN_PROSE.findall(prose(CHECKOUT / "README.md"))
    for page in PAGES:
        for language, block in _FENCE.findall(page.read_text("utf-8")):
            if language == "sh":
                lines += _COMMAND.findall(block.replace("\\\n", ""))
    return sorted({_words(line) for line in lines})


def commands_in_prose():
    return sorted({_words(line) for page in PAGES for line in _IN_PROSE.findall(prose(page))})


def _words(line):
    return tuple(shlex.split(re.split(r" (?:[<>|]|<<\S+)(?: |$)", line)[0], comments=True)[1:])
