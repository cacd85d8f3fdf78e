"""Tell the names of code in a task from the plain words of its prose.

Most projects define `check`, `value` or `Error`, so such a word is a name only where the way it is
written shows it. No dictionary is used: a bare `slugify` is a word too, and matches as one.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

_DOTTED = re.compile(r"(?<!\w)[A-Za-z_]\w{0,59}(?:(?:\.|::|#)[A-Za-z_]\w{0,59}){0,8}", re.ASCII)
_ABBREVIATION = re.compile(r"\w(?:\.\w){0,8}")  # `e.g`, or one letter.
_CODE_SHAPE = re.compile(r"[_.:#\d]|[a-z][A-Z]|[A-Z]{2}[a-z]")
_SPOKEN_OF_AS_CODE = re.compile(
    r"""\b(?: the\ (\w+)\ (?:function|method|class)\b
    | (?:(?:callers?|call\ sites?|usages?)\ of|(?:who|what)\ (?:calls|uses))\ (\w+)\b(?!\ \w)
    | rename\ (\w+)\b(?:\ to\b|(?!\ \w))
    | where\ (?:is\ (\w+)|(\w+)\ is)\ (?:called|used|defined)\b )
    """,
    re.VERBOSE | re.IGNORECASE,
)
_CONTEXT_CHARS = 24

# These are matched against the text around a word, with a NUL in the word's place.
_WRITTEN_AS_CODE = re.compile(
    r"""(?<![\w`)])`{1,2}\0 | `\0`     # In backticks, but not a fence's language.
    | (?<![.\d])\.\0                   # A member, but not after an ellipsis or a list's number.
    | \0\((?!e?s\))                    # Called, but not `file(s)`.
    | \b(?:attribute|name)\ '\0'       # Quoted by an error message.
    """,
    re.VERBOSE,
)
_INSIDE_A_SENTENCE = re.compile(r"(?:[\w,`=] |\w[(\[=])\0")
_PROPER_NOUN = re.compile(r"\0 [A-Z][a-z]+\b|\w [A-Z][a-z]+ \0")  # `Internal Server Error`.
_LABEL = re.compile(r"\0[:\]]")  # `ERROR:` or `[BUG]`.
_LOWER_CASE_WORD = re.compile(r"\b(?!(?:an?|and|as|at|by|for|in|o[fnr]|the|to|with)\b)[a-z]")


class Mention(NamedTuple):
    name: str  # Dotted, as in `Cart.total`.
    is_code: bool


def mentions(text: str, stop_words: frozenset[str]) -> Iterator[Mention]:
    """Yield each word or dotted name, and whether it is written or spoken of as code there."""
    for line in text.splitlines():
        # In a heading in Title Case, or in a line of capitals, a capital says nothing.
        has_lower_case = bool(_LOWER_CASE_WORD.search(line))
        spoken_of = {"".join(groups) for groups in _SPOKEN_OF_AS_CODE.findall(line)}
        for found in _DOTTED.finditer(line):
            word, (start, end) = found[0], found.span()
            before = line[max(0, start - _CONTEXT_CHARS) : start]
            context = f"{before}\0{line[end : end + _CONTEXT_CHARS]}"
            if word == text or _CODE_SHAPE.search(word) or _WRITTEN_AS_CODE.search(context):
                is_code = True
            else:
                is_code = word.lower() not in stop_words and (
                    word in spoken_of or (has_lower_case and _has_telling_capitals(word, context))
                )
            name = re.sub("::|#", ".", word).removeprefix("self.").removeprefix("this.")
            if name.strip("_") and not _ABBREVIATION.fullmatch(name.strip("_")):
                yield Mention(name, is_code)


def _has_telling_capitals(word: str, context: str) -> bool:
    """Return whether a word has capitals that English would not give it there."""
    if word.isupper():
        return not _LABEL.search(context)
    is_inside = word.istitle() and _INSIDE_A_SENTENCE.search(context)
    return bool(is_inside) and not _PROPER_NOUN.search(context)
