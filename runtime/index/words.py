"""The words that a text is found by. What is asked for is text, never query syntax."""

import re
import zlib
from itertools import filterfalse
from typing import NamedTuple

from ctxstats.store.cjk import for_index

_WORD = re.compile(r"[^\W_]+")
_HUMP = re.compile(r"[A-Z](?:(?<=[a-z0-9].)|(?<=[A-Z].)(?=[a-z]{2}))")
_MIXED_CASE = re.compile(r"(?<![A-Za-z0-9])[A-Za-z][a-z0-9]*+[A-Z][A-Za-z0-9]*+")
_QUOTED_OR_BARE = re.compile(r'"([^"\n]+)"(?!\S)|(\S+)')
_ALPHANUMERIC = bytes(byte if bytes([byte]).isalnum() else ord(" ") for byte in range(256))
_LONGEST_IDENTIFIER = 60
_FILLERS = re.compile(
    "an?|and|are|as|at|be|by|can|do|does|for|from|how|i|in|is|it|of|on|or|that|the|this|to|was"
    "|we|what|when|where|which|why|with"
)


class Term(NamedTuple):
    """Words that must stand together, as `cart.total` or a quoted phrase does."""

    text: str
    is_prefix: bool = False

    @property
    def words(self) -> list[str]:
        return _WORD.findall(_split(self.text))

    @property
    def expression(self) -> str:
        """For MATCH. Quoted whole, so that SQLite splits it as it split the text."""
        spellings = dict.fromkeys([self.text, _split(self.text)])
        ending = "*" if self.is_prefix else ""
        phrases = (for_index(spelling).replace('"', " ") for spelling in spellings)
        return "(" + " OR ".join(f'"{phrase}"{ending}' for phrase in phrases) + ")"


def terms_of(query: str) -> list[Term]:
    """Each once. Words such as `the` are left out, unless they are quoted or there is no other."""
    query = query.encode(errors="replace").decode().replace("\0", " ")
    found = [pair for pair in _QUOTED_OR_BARE.findall(query) if _WORD.search("".join(pair))]
    telling = [pair for pair in found if not _FILLERS.fullmatch(pair[1].lower())]
    texts = (quoted or bare for quoted, bare in telling or found)
    return list({text.lower(): Term(text) for text in texts}.values())


def parts_of(text: str) -> str:
    """`get User` for `getUser`. SQLite splits `get_user` by itself."""
    # The pattern is slow, so it is spared the words in lower case.
    words = text.encode("ascii", "replace").translate(_ALPHANUMERIC).split()
    capitalised = list(filterfalse(bytes.islower, words))
    found = _MIXED_CASE.findall(b" ".join(capitalised).decode())
    return _split(" ".join(w for w in found if len(w) <= _LONGEST_IDENTIFIER and not w.isupper()))


def with_parts(text: str) -> str:
    return for_index(f"{text} {parts_of(text)}".rstrip())


def exact(name: str) -> str:
    """A word that stands for just this name, unsplit and in its own case. No text has it."""
    return f"\ue000{zlib.crc32(name.encode(errors='replace'))}"


def _split(text: str) -> str:
    return _HUMP.sub(lambda hump: " " + hump[0], text)
