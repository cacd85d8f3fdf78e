"""Find secrets by the name that goes with them, whatever the syntax that joins the two.

A name is any word that holds a stem of `names.STEMS`. Its value is looked for in three ways: right
after it (`_JOINS`), in the `value` field of its record or the column below it, and as a random word
a little further on.
"""

import re
from collections.abc import Iterator

from .names import SecretName, Strength, classify_name
from .values import (
    HASH_OR_UUID,
    MARK,
    SHELL_WORD,
    WHOLE_MARK,
    WORD,
    Span,
    Value,
    end_of,
    has_random_run,
    is_filler,
    is_key_like,
    is_placeholder,
    is_secret,
    value_at,
)

_MAX_NAME_LENGTH = 80
_KINDS_IN_PROSE = ("token", "secret", "password")
_MAX_DISTANCE = 100
"""How far after its name a random word is still taken for the value."""
_NEXT_IN_LIST = len('", "') + 12

# A part of each stem. Every pattern opens with one letter, which the engine finds quickly.
_STEM_PARTS = [
    re.compile(pattern)
    for pattern in (
        rb"k(?:ey|(?<=tok)en|(?<=cook)ie|(?<=psk))",
        rb"p(?:ass|w|sw|epper|at(?![a-z]))",
        rb"c(?:red|ret|urestring|(?<=mnemonic))",
        rb"u(?<=au)th",
        rb"bearer",
        rb"salt",
    )
]

# Colour codes as JSON or `cat -v` spells them. Real ones have been taken out.
_COLOUR = r"(?:(?:\\u001[bB]|\\x1[bB]|\\033|\^\[)\[[\d;]{0,20}[mK]){0,4}"
_QUOTE = r"""\\{0,3}["'`]"""
_CLOSING = rf"{_COLOUR}(?P<closing>(?:{_QUOTE}|[\]*]){{0,4}}+)"
_TYPE = r"(?:\??: ?&?[\w\[\]|' ]{1,24}?(?= = )| string(?= =))?"
_GAP = r"[ \t]{0,80}+"
_LINE_START = r"\r?\n[ \t]{0,12}+(?:\d{1,7}[\t→])?[-+]?[ \t]{0,80}+"
_JOINS = {
    "next_line": rf"(?: is)?:[ *]{{0,4}}(?:[|>][-+]?)?(?:\s{{0,4}}```\w{{0,12}})?\n?{_LINE_START}"
    r"(?=\S{1,2000}+[ \r]?(?:\n|$))(?!\S{1,2000}:\s)",
    "assigned": rf"{_TYPE}{_GAP}(?P<sign>:=|=>|\?=|=(?![=~])|[:：](?!:))"
    rf"(?:\*\*(?= ))?{_GAP}{_COLOUR}",
    "fallback": rf"\)? (?:\|\||\?\?|\?:|or) (?={_QUOTE})",
    "argument": rf"(?:\)?, ?|\(|\) {{ )(?={_QUOTE})",
    "element": r"(?: [^<>\n]{1,100})?>(?=[^<\n]{1,2000}</)",
    "cell": rf"{_GAP}[|│]{_GAP}(?=[^|│\n]{{1,200}}[|│])",
    "spaced": r"[ \t]{1,80}+(?:(?:is|was|to|IS|TO)(?: now)?:? )?",
}
_JOIN = re.compile(f"{_CLOSING}(?:{'|'.join(f'(?P<{n}>{p})' for n, p in _JOINS.items())})")
_ELEMENT_TEXT = re.compile(r"[^<\n]*")
_SHELL_DEFAULT = re.compile(r"\$\{\w{1,80}:?[-=]")
_UP_TO_BRACE = re.compile(r"[^}\s]*")
_SETS_A_VARIABLE = re.compile(r"(?:\bENV|\bARG|\bsetx|\b[sS]et[eE]nv|\bset(?: -\w{1,4}){1,3}) $")

_PLAIN_WORD = re.compile(r"[A-Za-z_-]+\W*$")
_YAML_TEXT = re.compile(r"(?=\S{0,200}?[\d!])\S{1,200}+(?<![,;({\[)\]}>])\r?(?![^\n])")
_MIXED_WORD = re.compile(r" (?=\S{0,40}?[a-z])(?=\S{0,40}?[A-Z])(?=\S{0,40}?\d)\S{8}")
_NAME_AS_VALUE = re.compile(r"(?i)[a-z_.-]+[_.-](?:key|token)s?")
_STATEMENT_GOES_ON = re.compile(r"[,;)}]| {1,4}[^\s#]")
_NO_OPTION_VALUE = re.compile(
    r"-.*|[A-Z_]+|\[.*|flag|options?|is|to|or|and|for|in|with|requires|string"
)
_MORE_WORDS = re.compile(r"(?: [\w!#%*@^+][\w!#$%*@^+-]{0,200}+=*+){1,24}+(?![^\s\"'`\\])")
_PHRASE = re.compile(r"(?: [a-z]{3,12}){3,}")

_VALUE_FIELD = re.compile(
    r"(?P<between>(?:(?!\b[nN]ame\b\W{0,3}[:=]|\n\s*\n)[^}]){0,200}?)"
    rf"(?:\b(?:Parameter)?(?:[vV]alue|default)(?:{_QUOTE})?[ \t]{{0,40}}+[:=>]"
    r"|--(?:value|body)[ =]|<string>)"
    r"[ \t]{0,40}+"
)
_VALUE_FIELD_BEFORE = re.compile(r'"[vV]alue": ?("[^"\n]{1,200}+"),\s{0,40}+"\w{1,20}+": ?"$')
_NAME_WORD = re.compile(r"[A-Za-z]+")
_ENDS_A_LABEL = re.compile(r"""[\\"'<,/\r\n]| --""")
_LABELS_A_RECORD = re.compile(r"(?i)(?:name|key|variable|id)\W{1,8}(?:[\w-]{0,40}/){0,8}$")
_LONG_WORD = re.compile(r"(?<![\w+/$%@.-])[A-Za-z0-9+][\w+/-]{11,2000}+={0,2}")
_ALONE_BELOW = re.compile(
    rf"[^\n]{{0,{_MAX_DISTANCE}}}+\s{{1,80}}+(?:```\w{{0,12}}+\s{{1,80}}+)?[\"'`]?"
    r"([\w+/=-]{12,2000}+)[\"'`;,]{0,2}[ \r]?(?![^\n])"
)
_ENDING = re.compile(r"\.[a-z]{2,12}\b")
"""The ending of a host's or a file's name."""
_SAID_TO_BE = re.compile(r" (?:as|is) (?:\w{1,12}+ ){0,2}$")
_LAST_WORD = re.compile(r"""(?<![\w+/=-])([\w+/=-]{12,}+)["'`]?$""")
_ENDS_A_CELL = re.compile(r'"? {0,80}+[,;|\t\r\n]')
_HEADING = re.compile(
    r"(?: {0,8}+\d{1,7}+[\t→](?=[^\n\t]{0,400}+\n)|content: )?"
    r'[\w "-]{0,80}+([,;|\t])(?:[\w "-]{0,80}+\1){0,40}+[\w "\r-]{0,80}+(?=\n)'
)
_WHOLE_CELL = re.compile(r".*")
_RULE = re.compile(r"[-+=|: ]+")
_ROW = re.compile(r"\n([^\n]{1,2000})(?=\n|$)")


def find_named_secrets(text: str, words: bytes) -> Iterator[Span]:
    """Yield the secrets that go with a name. See `_find` in this package for `words`."""
    done = 0
    for hit in sorted(match.start() for part in _STEM_PARTS for match in part.finditer(words)):
        if hit < done:
            continue
        start = words.rfind(b" ", done, hit) + 1 or done
        end = done = words.find(b" ", hit)
        if end - start > _MAX_NAME_LENGTH or text.endswith(MARK, 0, start):
            continue
        name = text[start:end]
        if (info := classify_name(name)) is None:
            continue
        if info.kind in ("key", "token") and name.isalpha() and text.endswith(" ", 0, start):
            # Prose spells a name in two words: `API key`, `public key`.
            before = words[max(start - 14, 0) : start - 1].rpartition(b" ")[2]
            info = classify_name(f"{before.decode()} {name}")
        for span in _values_of(text, start, end, info) if info else ():
            yield span
            done = max(done, span.end) if span.start < end + _MAX_DISTANCE else done


def _values_of(text: str, start: int, end: int, info: SecretName) -> Iterator[Span]:
    join = _JOIN.match(text, end)
    if join and (span := _joined_value(text, start, join, info)):
        yield span
        if not text.startswith("[", join.end()):  # A list holds more.
            return
    if not (join and join["assigned"]):
        yield from _field_value(text, start, end, info)
        yield from _column(text, start, end, info)
    is_count = text.endswith(" tokens", 0, end)
    is_in_prose = info.kind in _KINDS_IN_PROSE or text.startswith(("cred", "Cred"), start)
    if info.strength is Strength.SURE or (is_in_prose and not is_count):
        yield from _random_words(text, end, info)
        yield from _word_apart(text, start, end, info)


def _joined_value(text: str, start: int, join: re.Match[str], info: SecretName) -> Span | None:
    """Return the value that stands right after the name, if it is a secret."""
    name, strength = text[start : join.start()], info.strength
    if join["assigned"]:
        return _assigned_value(text, start, join, info)
    value = value_at(text, join.end(), _ELEMENT_TEXT if join["element"] else WORD)
    if join["spaced"]:
        strength = _strength_when_spaced(text, start, join, info, value)
    elif not (join["element"] or join["fallback"] or _is_called_with(text, start, info)):
        strength = min(strength, Strength.LIKELY)
    return _span(text, value, info, name) if is_secret(value, strength) else None


def _is_called_with(text: str, start: int, info: SecretName) -> bool:
    """Return whether a variable's name opens a call, as in `define('DB_PASSWORD', …)`."""
    return info.is_variable and text.endswith(("('", '("'), 0, start)


def _strength_when_spaced(
    text: str, start: int, join: re.Match[str], info: SecretName, value: Value
) -> Strength:
    """Rate a name with only a space before its value: it may be an option, or just a word."""
    is_option = text.startswith("-", start) and not _NO_OPTION_VALUE.fullmatch(value.sample)
    is_variable = info.is_variable and _SETS_A_VARIABLE.search(text, max(start - 24, 0), start)
    is_sql = info.is_variable and info.kind == "password" and value.quoted
    if (is_option or is_variable or is_sql) and not join["closing"]:
        return info.strength
    is_literal = value.quoted and not join["closing"]
    return min(info.strength, Strength.LIKELY) if is_literal else info.strength.lower


def _assigned_value(text: str, start: int, join: re.Match[str], info: SecretName) -> Span | None:
    """Return the value after `=` or `:`, if it is a secret."""
    name, at = text[start : join.start()], join.end()
    is_in_list = text.endswith(("&", "?", ";", "(", ", "), 0, start)
    is_variable = join["assigned"] == "=" and info.is_variable and not is_in_list
    if text.endswith("${", 0, start):
        # `${NAME:-default}`, or `${NAME:?message}`.
        if text.startswith(("?", "+"), at):
            return None
        value = value_at(text, at + text.startswith("-", at), _UP_TO_BRACE)
    elif default := _SHELL_DEFAULT.match(text, at + text.startswith('"', at)):
        value = value_at(text, default.end(), _UP_TO_BRACE)
    else:
        value = value_at(text, at, SHELL_WORD if is_variable else WORD)

    is_sure = info.strength is Strength.SURE
    if is_sure and (span := _with_more_words(text, value, info, is_variable)):
        return span
    if is_sure and info.kind == "password" and join["sign"] == ":" and not value.quoted:
        # With a digit or `!` in it and nothing after it, it is YAML's text and no code.
        value = value._replace(quoted=bool(_YAML_TEXT.match(text, value.start)))
    if is_sure and is_variable:
        # In a shell or an env file nothing is code.
        is_made_up = info.kind != "password" and is_filler(value.sample)
        found = not (is_made_up or is_placeholder(value.sample))
    else:
        found = is_secret(value, _strength_when_assigned(text, name, join, info, value))
    return _span(text, value, info, name) if found and not _is_count(value, info) else None


def _strength_when_assigned(
    text: str, name: str, join: re.Match[str], info: SecretName, value: Value
) -> Strength:
    if name == "PASS" and join["sign"] == ":":
        return Strength.POSSIBLE  # A test that passed.
    if name == "key" and text.endswith(("?key", "&key"), 0, join.start()):
        return Strength.LIKELY
    if info.kind in ("key", "token") and _NAME_AS_VALUE.fullmatch(value.sample):
        return Strength.POSSIBLE  # A constant that holds the name of a header or a setting.
    if value.quoted or not _PLAIN_WORD.match(value.sample):
        return info.strength
    # A plain word is a literal in `password=word` and `password: word`, if nothing follows it.
    # It is a variable in `f(password=word)` and `password = word`.
    following = _STATEMENT_GOES_ON.match(text, value.start + len(value.sample))
    if join["assigned"] == "=":
        is_literal = not (following and following[0] in ",)")
    else:
        is_literal = join["sign"] == ":" and not following
    return info.strength if is_literal else info.strength.lower


def _is_count(value: Value, info: SecretName) -> bool:
    return value.sample.isdigit() and len(value.sample) < (4 if info.kind == "password" else 10)


def _with_more_words(text: str, value: Value, info: SecretName, is_variable: bool) -> Span | None:
    """Take in the words after a value, where they are more of it and not a command."""
    if value.quoted or value.is_code:
        return None
    end = value.start + len(value.sample) if value.sample else end_of(WHOLE_MARK, text, value.start)
    if more := _MORE_WORDS.match(text, end):
        is_phrase = is_variable and info.kind != "token" and _PHRASE.fullmatch(more[0])
        if is_phrase or has_random_run(more[0]) or (is_variable and _MIXED_WORD.search(more[0])):
            return Span(value.start, more.end(), info.kind)
    return None


def _span(text: str, value: Value, info: SecretName, name: str) -> Span:
    """Return a value's span. A long random one under a name like `X_API_KEY` counts as a key."""
    is_named = info.strength is Strength.SURE or (info.is_variable and "_" in name)
    is_key = is_named and info.kind in ("key", "token", "secret") and len(value.sample) >= 20
    is_key = is_key and _is_key(value.sample, is_stated=True)
    return Span(value.start, value.end(text), info.kind, name if is_key else "")


def _field_value(text: str, start: int, end: int, info: SecretName) -> Iterator[Span]:
    """Find the value where the name is a field too: `- name: DB_PASSWORD`, then `value: …`."""
    before = max(start - 60, 0)
    if not (_ENDS_A_LABEL.match(text, end) and _LABELS_A_RECORD.search(text, before, start)):
        return
    # The `key1` of a list of keys says no less than `token`, where a bare `key` says nothing.
    strength = max(info.strength, Strength.LIKELY) if end - start > 3 else info.strength
    if field := _VALUE_FIELD.match(text, end):
        value = value_at(text, field.end(), _ELEMENT_TEXT if field[0].endswith(">") else WORD)
        if len(_NAME_WORD.findall(field["between"])) > 1:
            strength = min(strength, Strength.LIKELY)
    elif field := _VALUE_FIELD_BEFORE.search(text, max(start - 300, 0), start):
        value = value_at(text, field.start(1))
    else:
        return
    if is_secret(value, strength):
        yield _span(text, value, info, text[start:end])


def _column(text: str, start: int, end: int, info: SecretName) -> Iterator[Span]:
    """Find the cells below a name that heads a column of a table."""
    if info.strength is Strength.POSSIBLE or not _ENDS_A_CELL.match(text, end):
        return
    first = text.rfind("\n", max(start - 300, 0), start) + 1
    heading = _HEADING.match(text, first) if start - first <= 300 else None
    # One name and a comma on each line is a list, and no table.
    if heading is None or sum(bool(each.strip()) for each in heading[0].split(heading[1])) < 2:
        return
    separator, last = heading[1], heading.end()
    column, width = text.count(separator, first, start), text.count(separator, first, last)
    while row := _ROW.match(text, last):
        last, cells = row.end(), row[1].split(separator)
        if _RULE.fullmatch(row[1]):
            continue
        if len(cells) != width + 1:
            return
        cell = cells[column].strip(" \r\"'`")
        if is_secret(value_at(cell, 0, _WHOLE_CELL), Strength.LIKELY):
            at = row.start(1) + sum(map(len, cells[:column])) + column + cells[column].find(cell)
            yield Span(at, at + len(cell), info.kind)
        below = None if has_random_run(cell) else classify_name(cell)
        if below and below.strength > Strength.POSSIBLE and _HEADING.match(text, row.start(1)):
            return  # That row is taken for a heading in its turn.


def _random_words(text: str, name_end: int, info: SecretName) -> Iterator[Span]:
    """Find the random words that follow a name on its line, as in prose or a list."""
    at, reach = name_end, name_end + _MAX_DISTANCE
    while word := _LONG_WORD.search(text, at, reach):
        if text.find("\n", at, word.start()) >= 0:
            return
        start, at = word.start(), end_of(_LONG_WORD, text, word.start())
        is_next = text[name_end:start].isspace()
        is_stated = is_next or text.endswith((": ", "is ", '"', "'"), 0, start)
        is_id = text.endswith(('id":"', 'id": "', "id="), 0, start) or _ENDING.match(text, at)
        if not is_id and _is_key(text[start:at], is_stated=is_stated):
            yield Span(start, at, info.kind)
            reach = max(reach, at + _NEXT_IN_LIST)


def _word_apart(text: str, start: int, end: int, info: SecretName) -> Iterator[Span]:
    """Find a random word alone below the name's line, or before it: `use … as the token`."""
    word = _ALONE_BELOW.match(text, end)
    if word is None and (said := _SAID_TO_BE.search(text, max(start - 24, 0), start)):
        word = _LAST_WORD.search(text, max(said.start() - _MAX_DISTANCE, 0), said.start())
    if word and _is_key(word[1], is_stated=info.strength is Strength.SURE):
        yield Span(*word.span(1), info.kind)


def _is_key(word: str, *, is_stated: bool) -> bool:
    return is_key_like(word) or (is_stated and bool(HASH_OR_UUID.fullmatch(word)))
