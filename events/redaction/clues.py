"""Secrets known by what stands before them."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from .span import Span, end_of

# How much of a value is read to judge it. Only a value judged secret is read to its end.
_SAMPLE = 120
LOOKAHEAD = 2048

_OPENING_QUOTE = re.compile(r"""(?:[bru](?=["']))?(\\{0,3}["'`])""")
_QUOTED_VALUE = {
    quote: re.compile(rf"(?:[^{quote}\\\r\n]++|\\[^\r\n])*") for quote in ('"', "'", "`")
}
_ESCAPED_VALUE = re.compile(r"""(?:[^"'`\\\r\n]++|\\++(?![\\"'`]))*""")
_BARE_VALUE = re.compile(r"""(?:[^\s"'`\\,;&)}]++|[,;&)}](?![\w.-]{1,40}=)(?=[\w!#$%*@^]))*""")
_HEADER_VALUE = re.compile(r"""(?:[^"'`\\\r\n]++|(?<==)"[^\s"]{1,2000}+")*""")
# Values that stand for a secret, or are plainly none: variables, templates, masks, paths.
_PLACEHOLDER = re.compile(
    r"""
      \[redacted: | \$[{(] | \$[A-Z_][A-Z0-9_]*$ | \$[a-z_]+$ | \$\d$ | [#]?\{ | %[s(] | %\w+%$
    | <[\w\ -]+> | (?i: your[_-] | (?:true|false|null|none|nil|undefined|yes|no|on|off)$ )
    | [,)]?\  | \)[;,.:] | \+\w+\+  # the quote closed a string, as in "password=" + value
    | [\W_xX]*$ | (?:~|\.\.?)/ | /[a-z]+/ | /Users/ | https?://
    """,
    re.VERBOSE,
)
# Unquoted values that are code: calls, attributes, types, and variables named for a secret.
_TYPES = "str|string|int|bool|boolean|number|bytes|any|object|text|optional|required|read|write"
_EXPRESSION = re.compile(
    rf"""
      [(\[|>=:] | [&*!@]{{0,2}}[A-Za-z_][\w.:?!>-]*[(\[<] | [&*@]?[A-Za-z_]\w*(?:\??\.[a-zA-Z_]+)+$
    | &?(?i:{_TYPES}|await|new|lambda|unknown|varchar|inherit)\W*$ | &[a-z_]+$
    | [A-Za-z_]*(?i:pass|pwd|secret|token|key|cred|auth)[A-Za-z_]*\W*$
    | [A-Z]\w*[a-z](?:Key|Token|Secret)$ | (?:self|this|cls)\.
    """,
    re.VERBOSE,
)
_PLAIN_NAME = re.compile(r"[A-Za-z_]+\W*$")
_STATEMENT_GOES_ON = re.compile(r"[,;)]| {1,4}[^\s#]")
_NUMBER = re.compile(r"[\d_]+(?:\.\d+)?(?:e-?\d+)?$")
_PROSE = re.compile(r"(?i)(?=.* ).*(?:pass|secret|token|key)")


class _Value(NamedTuple):
    """The value that follows a clue."""

    start: int
    sample: str
    quoted: bool
    extent: re.Pattern[str]


def _value_at(text: str, start: int, bare: re.Pattern[str]) -> _Value:
    extent = bare
    if opening := _OPENING_QUOTE.match(text, start):
        start = opening.end()
        extent = _QUOTED_VALUE.get(opening[1], _ESCAPED_VALUE)
    sample = extent.match(text, start, start + _SAMPLE)
    return _Value(start, sample[0] if sample else "", opening is not None, extent)


def _looks_random(value: str) -> bool:
    if len(value) < 8 or " " in value or _NUMBER.match(value):
        return False
    has_digit = any(map(str.isdigit, value))
    return has_digit or (len(value) >= 20 and 0.3 < sum(map(str.isupper, value)) / len(value) < 0.7)


def _always(text: str, clue: re.Match[bytes], value: _Value) -> bool:
    return True


def _is_random(text: str, clue: re.Match[bytes], value: _Value) -> bool:
    return _looks_random(value.sample) and (value.quoted or not _EXPRESSION.match(value.sample))


def _is_option_value(text: str, clue: re.Match[bytes], value: _Value) -> bool:
    """Tell `--password hunter2` from a line of help, or a sentence about the option."""
    is_prose = re.fullmatch(r"-.*|[A-Z_]+|\[.*|flag|option|is|to|or|and|string", value.sample)
    return value.quoted or not is_prose


# The ends of names whose value is a secret, and of those that also have harmless uses.
_SURE_NAME = re.compile(
    r"""(?ix)
    (?: pass(?:word|wd|phrase) | secret | [_.;-]pwd | (?:db|smtp|mail|redis|user|admin|ssh)_?pass
      | (?:api|access|secret|private|signing|encryption|master|licen[sc]e|account|app)[_.-]?key
      | (?:api|access|auth|refresh|bearer|session|bot|private|security)[_.-]?token
      | (?-i:_TOKEN|_PASS) | key_base | key-data | _auth
    )$"""
)
_POSSIBLE_NAME = re.compile(
    r"(?:(?i:token|credentials?|pwd|(?<![a-z])auth|[?&]key|subscription-key)|\bpass|_pass|_KEY)$"
)


def _is_assigned_secret(text: str, clue: re.Match[bytes], value: _Value) -> bool:
    """Judge `name = value`: the less the name says, the more the value must look like a secret."""
    name_end = clue.start("stem_end")
    name = text[max(name_end - 24, 0) : name_end]
    if not _SURE_NAME.search(name):
        return bool(_POSSIBLE_NAME.search(name)) and _is_random(text, clue, value)
    if _NUMBER.match(value.sample):
        return len(value.sample) > (3 if clue[0].startswith(b"p") else 9)
    if value.quoted:
        return not _PROSE.match(value.sample)
    following = _STATEMENT_GOES_ON.match(text, value.start + len(value.sample))
    return _is_literal(name, clue["sign"], value.sample, following[0] if following else "")


def _is_literal(name: str, sign: bytes, value: str, following: str) -> bool:
    """Tell an unquoted secret in an env file, a URL or YAML from an expression in code."""
    is_setting = sign == b"=" and following not in (",", ")")
    if is_setting and name[-3:].isupper():
        return True
    if _EXPRESSION.match(value):
        return False
    if is_setting or _looks_random(value) or not _PLAIN_NAME.match(value):
        return True
    return sign.startswith(b":") and not following


class Clue(NamedTuple):
    """Text that announces a secret. `example` holds `{}` where a secret goes.

    The pattern sees lower-case text, starts where `keyword` does, and ends where the value
    starts. `bare` says how far an unquoted value goes, and `accepts` has the last word.
    """

    kind: str
    keyword: bytes
    pattern: re.Pattern[bytes]
    example: str
    accepts: Callable[[str, re.Match[bytes], _Value], bool]
    bare: re.Pattern[str]


def _clue(
    kind: str,
    keyword: str,
    pattern: str,
    example: str,
    accepts: Callable[[str, re.Match[bytes], _Value], bool] = _always,
    bare: re.Pattern[str] = _BARE_VALUE,
) -> Clue:
    return Clue(kind, keyword.encode(), re.compile(pattern.encode()), example, accepts, bare)


_SIGN = r"""(?:\\{0,3}["']\]?)?(?P<sign>[ \t]{0,40}+(?::=|=>|=(?![=~])|:(?!:))[ \t]{0,40}+)"""
_ANNOTATION = r"(?:: ?&?str(?:ing)?(?= ?=))?"
_ASSIGNED = rf"(?P<stem_end>)(?:_?\d{{1,2}}|_(?:prod|dev|test|live|value))?{_ANNOTATION}{_SIGN}"
_SCHEME = r"""(?:\\{0,3}["'])?(?:bearer|basic|token|bot|apikey|negotiate|ntlm) {1,8}"""
# The words that can stand between a program and its option, within one command.
_ARGS = r"(?: [^\n|]{0,500}?)?"
_USER = r"""["']?(?!\d+:\d|[+%]|root:root|\$\()[^\s:"']{0,100}+:"""
_URL_PASSWORD = re.compile(r"""[^\s/"'\\]{1,1000}(?=@)""")

CLUES = (
    _clue(
        "password",
        "://",
        r"""://[^\s/:"'\[]{0,200}+:(?=[^\s/"'\\]{1,1000}@)(?!\d{1,5}[?#,])""",
        "postgres://app:{}@db/shop",
        bare=_URL_PASSWORD,
    ),
    _clue(
        "token",
        "://",
        r"://(?=[\w-]{20,1000}+@)",
        "https://{}@example.com/a.git",
        _is_random,
        _URL_PASSWORD,
    ),
    _clue(
        "webhook",
        "://",
        r"://(?:hooks\.slack\.com/[a-z]{1,12}|discord(?:app)?\.com/api/webhooks)/",
        "https://hooks.slack.com/services/{}",
    ),
    _clue(
        "signature",
        "://",
        r"""://[^\s"':]{1,2000}?[?&](?:sig|(?:x-amz-|x-goog-)?signature)=""",
        "https://example.com/a?v=1&sig={}",
        _is_random,
    ),
    _clue("credentials", "auth", rf"authorization{_SIGN}{_SCHEME}", "Authorization: Basic {}"),
    _clue("credentials", "auth", rf"authorization{_SIGN}", "Authorization: {}", _is_random),
    _clue("credentials", "auth", f"auth{_ASSIGNED}", '"auth": "{}"', _is_assigned_secret),
    _clue("token", "bearer ", "bearer ", "sent Bearer {} twice", _is_random),
    _clue(
        "cookie",
        "cookie",
        rf"""cookie(?:{_SIGN}|(?<=--cookie) )(?=\\{{0,3}}["']?[\w.-]{{1,100}}+=[^\s=>])""",
        "Cookie: id={}",
        bare=_HEADER_VALUE,
    ),
    _clue(
        "password", "curl", rf"curl{_ARGS} (?:-[a-z]{{0,4}}u ?|--user[ =]){_USER}", "curl -u me:{}"
    ),
    # The same on a continued line, where curl is out of sight.
    _clue(
        "password",
        "-u",
        rf"-u(?:(?<=\s\s-u)|(?<=\s\s--u)ser) {_USER}",
        "  -u me:{} \\",
    ),
    _clue(
        "password", "mysql", rf"mysql[a-z]{{0,5}}{_ARGS} -p(?=\S)(?!\d{{4}}\b)", "mysql -p{} shop"
    ),
    _clue("password", "pass", r"pass(?<=sshpass) -p ?", "sshpass -p {} ssh host"),
    _clue(
        "password",
        "pass",
        r"pass(?<=-pass)(?:(?<=--pass)|word|wd|phrase)[ =]",
        "login --password {}",
        _is_option_value,
    ),
    _clue(
        "password",
        "pass",
        f"pass(?:word|wd|phrase)?{_ASSIGNED}",
        "DB_PASSWORD={}",
        _is_assigned_secret,
    ),
    _clue("password", "pass", "password (?:is )?", "login me password {}", _is_random),
    _clue(
        "password",
        "pass",
        "password(?<=<password)>(?=[^<\n]{1,200}</)",
        "<password>{}</password>",
        bare=re.compile(r"[^<\n]*"),
    ),
    _clue("password", "pwd", f"pwd{_ASSIGNED}", "Uid=sa;Pwd={};", _is_assigned_secret),
    _clue("secret", "secret", f"secret{_ASSIGNED}", "client_secret: {}", _is_assigned_secret),
    _clue("secret", "secret", r"secret(?<=-secret) ", "--client-secret {}", _is_random),
    _clue("token", "token", f"token{_ASSIGNED}", "/v1?token={}&page=2", _is_assigned_secret),
    _clue("token", "token", r"token(?<=-token) ", "--token {}", _is_random),
    _clue("key", "key", f"key(?:_base|-data)?{_ASSIGNED}", "x-api-key: {}", _is_assigned_secret),
    _clue("key", "key", r"key(?:(?<=api[-_]key)|(?<=access[-_]key)) ", "--api-key {}", _is_random),
    _clue(
        "credentials",
        "credential",
        f"credentials?{_ASSIGNED}",
        "credentials = '{}'",
        _is_assigned_secret,
    ),
)

_CLUES_BY_KEYWORD = {
    clue.keyword: [other for other in CLUES if other.keyword == clue.keyword] for clue in CLUES
}
# Every keyword holds one of these letters, the rarest first. A pass over the text for each letter
# takes half the time of a pass for each keyword.
_RARE_LETTERS = b"qk:ubpc"


def _keyword_filters() -> Iterator[tuple[re.Pattern[bytes], list[bytes]]]:
    """Yield a pattern for each letter, and the keywords that its groups stand for."""
    left = list(_CLUES_BY_KEYWORD)
    for letter in map(int.to_bytes, _RARE_LETTERS):
        keywords = [keyword for keyword in left if letter in keyword]
        left = [keyword for keyword in left if letter not in keyword]
        branches = [b"%s(?<=%s)()" % (word.partition(letter)[2], word) for word in keywords]
        yield re.compile(b"%s(?:%s)" % (letter, b"|".join(branches))), keywords


_KEYWORD_FILTERS = tuple(_keyword_filters())


def find_clued_secrets(text: str, lowered: bytes) -> list[Span]:
    places: dict[bytes, list[int]] = {}
    for pattern, keywords in _KEYWORD_FILTERS:
        match = pattern.search(lowered)
        while match:
            keyword = keywords[(match.lastindex or 1) - 1]
            places.setdefault(keyword, []).append(match.end() - len(keyword))
            match = pattern.search(lowered, match.end())
    return [
        span
        for keyword, starts in places.items()
        for clue in _CLUES_BY_KEYWORD[keyword]
        for span in _follow(clue, text, lowered, starts)
    ]


def _follow(clue: Clue, text: str, lowered: bytes, starts: list[int]) -> Iterator[Span]:
    end = 0
    for start in starts:
        if start >= end and (match := clue.pattern.match(lowered, start)):
            value = _value_at(text, match.end(), clue.bare)
            if not _PLACEHOLDER.match(value.sample) and clue.accepts(text, match, value):
                end = end_of(value.extent, text, value.start)
                yield Span(value.start, end, clue.kind)
