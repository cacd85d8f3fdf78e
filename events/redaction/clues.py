"""Find secrets by their place: in an address, in a header, or among a program's arguments."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from .names import Strength
from .values import MARK, SHELL_WORD, WORD, Span, is_placeholder, is_secret, value_at


class Clue(NamedTuple):
    """Text that announces a secret. `example` holds `{}` where the secret goes.

    `pattern` starts after one of the keywords, and ends where the value starts. `unquoted` says how
    far a value goes. With no `strength`, any value but a placeholder is a secret.
    """

    keywords: str
    pattern: str
    example: str
    kind: str = "password"
    strength: Strength | None = None
    unquoted: re.Pattern[str] = SHELL_WORD


_USER_INFO = re.compile(r"""[^\s/"'\\]{1,1000}(?=@)""")
_UP_TO_AT = re.compile(r"[^\s@]*")
_UP_TO_COLON = re.compile(r"""[^\s:"']*""")
_HEADER = re.compile(r"""(?:[^"'`\\\r\n]++|(?<==)"[^\s"]{1,2000}+")*""")
_SIGN = r"""(?:\\{0,3}["']\]?)?[ \t]{0,40}+(?:=>|[=:,])[ \t]{0,40}+"""
_SCHEME = r"""(?:\\{0,3}["'])?(?i:bearer|basic|token|bot|apikey|negotiate|ntlm) {1,8}"""
_COOKIES = r"""(?=\\{0,3}["']?[\w.-]{1,100}+=[^\s=>])"""
_ARGUMENT = r"""(?:\\?["'][^"'\n]{0,200}+["']|[\w$]{1,40}+), ?"""
_URL = r"""[^\s"':]{1,2000}?"""

_IN_TEXT = (
    Clue(
        "://",
        r"""[^\s/:"'\[]{0,200}+:(?=[^\s/"'\\]{1,1000}@)(?!\d{1,5}[?#,])""",
        "postgres://app:{}@db/shop",
        strength=Strength.SURE,
        unquoted=_USER_INFO,
    ),
    # A password in an address may not hold a slash, but people paste such ones anyway.
    Clue(
        "://",
        r"[\w.-]{0,100}+:(?!\d{1,5}/)(?=[^\s/]{0,100}+/[^\s@]{1,200}+@\w)",
        "mysql://app:a/{}@db/shop",
        strength=Strength.LIKELY,
        unquoted=re.compile(r"[^\s/]*+[^\s@]*"),
    ),
    Clue(
        "://",
        r"(?=[\w-]{12,1000}+(?::(?:x-oauth-basic)?)?@)",
        "https://{}@example.com/a.git",
        "token",
        Strength.LIKELY,
        re.compile(r"[\w-]*"),
    ),
    Clue(
        "://",
        r"(?:hooks\.slack\.com/[a-z]{1,12}|discord(?:app)?\.com/api/webhooks"
        r"|[\w.-]{1,80}\.webhook\.office\.com|hooks\.zapier\.com/hooks)/|api\.telegram\.org/bot",
        "https://hooks.slack.com/services/{}",
        "webhook",
        unquoted=WORD,
    ),
    Clue(
        "://",
        rf"{_URL}[?&](?i:sig|(?:x-amz-|x-goog-)?signature)=",
        "https://example.com/a?v=1&sig={}",
        "signature",
        Strength.LIKELY,
        WORD,
    ),
    Clue("oracle", r":\w{3,4}:\w{1,60}+/", "jdbc:oracle:thin:app/{}@db", unquoted=_UP_TO_AT),
    Clue(
        "authorization proxy-authorization http_authorization",
        f"{_SIGN}{_SCHEME}",
        "Authorization: Basic {}",
        "credentials",
        Strength.SURE,
        WORD,
    ),
    Clue(
        "cookie set-cookie --cookie",
        f"(?:{_SIGN}|(?<=--cookie) ){_COOKIES}",
        "Cookie: id={}",
        "cookie",
        None,
        _HEADER,
    ),
    Clue(
        "identified",
        r"(?i: (?:with \w{1,40} )?by )(?:(?<=BY )(?=['\"])|(?=\S{1,200};))",
        "IDENTIFIED BY '{}'",
    ),
    Clue(
        "login auth basicauth httpbasicauth setbasicauth networkcredential authenticate sign",
        rf"""(?: ?[=:] ?)?[(\[]{_ARGUMENT}(?=\\?["'])""",
        "smtp.login('me', '{}')",
        strength=Strength.LIKELY,
    ),
    Clue(
        "pdo mysqli mysqli_connect getconnection connect",
        rf"""\((?:{_ARGUMENT}){{2}}(?=\\?["'])""",
        "new PDO($dsn, 'me', '{}')",
        strength=Strength.LIKELY,
    ),
    # What a browser's tool types into a field, as `calls.call_text` spells it.
    Clue(
        "element",
        r": [^\n]{0,80}?(?i:password|secret|token|api key)[^\n]{0,80}+\n"
        r"(?:ref: \S{1,40}+\n)?text: ",
        "element: Password field\nref: e5\ntext: {}",
        unquoted=re.compile(r".*"),
    ),
    Clue("add-mask", "::", "::add-mask::{}", "secret"),
)

# The arguments between a program and its option. They may go on over several lines.
_ARGS = r"""(?:"[^"\n]{0,500}+"|'[^'\n]{0,500}+'|\\\r?\n|[^\n|;&"']){0,400}?(?<=\s)"""
_ARG = r"""(?:"[^"\n]{0,200}+"|'[^'\n]{0,200}+'|[^\s|;&"'-][^\s|;&]{0,200}+) {1,4}"""
_USER = r"""["']?(?!\d+:\d|[+%]|root:root|\$\()[^\s:"'\[]{0,100}+"""
_READS_A_SECRET = (
    r"(?:sudo (?:-\w{1,8} ){0,3}-\w?S|[^\n|;&]{0,200}?"
    r"(?:-stdin\b|--with-(?:token|api-key)|passwd\b|passphrase-fd|secrets? (?:put|set|create)\b"
    r"|\b(?:kinit|cryptsetup)\b))"
)


def _option(programs: str, option: str, example: str, kind: str = "password") -> Clue:
    return Clue(programs, rf"(?:\.exe)?(?=\s){_ARGS}{option}(?!-|<)", example, kind)


_IN_COMMANDS = (
    _option(
        "mysql mysqldump mysqladmin mysqlsh mysqlimport mysqlcheck mariadb mariadb-dump"
        " mariadb-admin 7z 7za 7zz rar unrar",
        r"-p(?=\S)(?!\d{4}\b)",
        "mysql -uroot -p{} shop",
    ),
    _option(
        "login mongo mongosh mongodump mongorestore mongoexport mongoimport cqlsh cypher-shell"
        " useradd usermod twine rabbitmqadmin mycli unlock-keychain create-keychain",
        r"-p[ =]",
        "docker login -u me -p {}",
    ),
    Clue("sshpass", " -p ?", "sshpass -p {} ssh host"),
    _option(
        "sqlcmd bcp osql isql tsql mosquitto_pub mosquitto_sub zip unzip ipmitool ssh-keygen",
        "-P ?",
        "sqlcmd -U sa -P {}",
    ),
    _option("ssh-keygen", "-N ", "ssh-keygen -N {}"),
    _option("redis-cli valkey-cli", "(?:-a|AUTH|auth) ", "redis-cli -a {} ping"),
    _option(
        "ldapsearch ldapadd ldapmodify ldapdelete ldappasswd ldapwhoami add-generic-password"
        " add-internet-password",
        "-w ",
        "ldapsearch -D cn=me -w {}",
    ),
    _option("openssl", "(?:-[kK] |-hmac |pass:)", "openssl enc -k {}"),
    _option("snmpwalk snmpget snmpset", "-[cA] ", "snmpwalk -v2c -c {} host"),
    _option("nuget", "-k ", "dotnet nuget push a.nupkg -k {}", "key"),
    _option("signtool", "/p ", "signtool sign /p {} a.exe"),
    _option("curl", rf"(?:-[a-zA-Z]{{0,4}}[uU] ?|--(?:proxy-)?user[ =]){_USER}:", "curl -u me:{}"),
    Clue(
        "curl",
        rf"""(?=\s){_ARGS}(?:-[a-z]{{0,4}}u ?|--user[ =])["']?"""
        r"""(?=[^\s:]{1,200}+:(?:[xX]|api_token)?(?![^\s"']))""",
        "curl -u {}: x",
        "token",
        Strength.LIKELY,
        _UP_TO_COLON,
    ),
    _option("curl", f"-b {_COOKIES}", "curl -b 'id={}' x", "cookie"),
    _option("http https xh", f"(?:-a|--auth)[ =]{_USER}:", "http -a me:{} x"),
    _option("smbclient rpcclient", r"""-U ?["']?[^\s%]{1,100}+%""", "smbclient -U me%{} //x"),
    _option("lftp", r"""-u ["']?[^\s,]{1,100}+,""", "lftp -u me,{} x"),
    Clue(
        "sqlplus expdp impdp rman",
        rf"(?=\s){_ARGS}\w{{1,60}}+/",
        "sqlplus app/{}@db",
        unquoted=_UP_TO_AT,
    ),
    Clue("htpasswd", rf" -(?=\w{{0,5}}n)\w{{0,5}}b\w{{0,5}} {_ARG}", "htpasswd -nb me {}"),
    Clue("htpasswd", rf" (?:-\w )?-\w{{0,5}}b\w{{0,5}} {_ARG}{_ARG}", "htpasswd -b file me {}"),
    Clue(
        "add_user change_password wpa_passphrase",
        f" {_ARG}",
        "rabbitmqctl add_user me {}",
        strength=Strength.LIKELY,
    ),
    Clue("vault", " (?:login|operator unseal) ", "vault login {}", "token", Strength.LIKELY),
    Clue(
        "net",
        rf" (?:user {_ARG}|use {_ARGS}/user:\S{{1,100}} )",
        "net user me {}",
        strength=Strength.LIKELY,
    ),
    Clue(
        "secret secrets user-secrets",
        rf" (?:set|create|put) {_ARGS}(?:-b ?|--(?:body|value)[ =])",
        "gh secret set DEPLOY --body {}",
        "secret",
    ),
    Clue(
        "secrets user-secrets",
        rf" set (?:\w{{1,80}}+=|{_ARG})",
        "fly secrets set URL={}",
        "secret",
        Strength.LIKELY,
    ),
    Clue(
        "--from-literal",
        r"""[ =]["']?[\w.-]{1,80}+=""",
        "kubectl create secret generic a --from-literal=url={}",
        "secret",
        Strength.LIKELY,
    ),
    Clue(
        "echo printf",
        rf""" (?:-[ne]{{1,2}} |["']%s(?:\\n)?["'] )?(?={_ARG}?\| ?{_READS_A_SECRET})""",
        "echo {} | sudo -S ls",
    ),
    _option("sudo login chpasswd", "<<< ?", "sudo -S ls <<< {}"),
)

CLUES = (*_IN_TEXT, *_IN_COMMANDS)

_BY_KEYWORD: dict[bytes, list[Clue]] = defaultdict(list)
for _clue in CLUES:
    for _keyword in _clue.keywords.split():
        _BY_KEYWORD[_keyword.encode()].append(_clue)
_KEYWORDS = frozenset(_BY_KEYWORD)

# Splitting a text into words takes many times its size, so it is done in pieces that overlap.
_CHUNK_SIZE, _OVERLAP = 1_000_000, 100
_DOT_TO_SPACE = bytes.maketrans(b".", b" ")

# These have no keyword: the address of a database in Go, and a line of .pgpass.
_SOCKET = re.compile(r"@(?:tcp|unix)\(")
_BEFORE_SOCKET = re.compile(r"""(?<![^\s"'`=(])[\w.-]{1,60}+:([^\s"'`]{1,200})$""")
_PGPASS = re.compile(r":(?:[56]\d{3}|\*):(?:(?:[A-Za-z_][\w.-]{0,60}+|\*):){2}")


def find_secrets_by_clue(text: str, words: bytes) -> Iterator[Span]:
    """Yield the secrets that a clue announces. See `_find` in this package for `words`."""
    for keyword, places in _keywords_in(text, words):
        for clue in _BY_KEYWORD[keyword]:
            yield from _values_after(clue, text, places)
    for socket in _SOCKET.finditer(text):
        login = _BEFORE_SOCKET.search(text, max(socket.start() - 260, 0), socket.start())
        if login and not is_placeholder(login[1]) and MARK not in login[0]:
            yield Span(*login.span(1), "password")
    for line in _PGPASS.finditer(text):
        value = value_at(text, line.end(), SHELL_WORD)
        if is_secret(value, Strength.SURE):
            yield Span(value.start, value.end(text), "password")


def _keywords_in(text: str, words: bytes) -> Iterator[tuple[bytes, list[int]]]:
    """Yield each keyword that the text holds, with the places where it ends."""
    if "://" in text:
        yield b"://", [match.end() for match in re.finditer("://", text)]
    words = b" " + words.translate(_DOT_TO_SPACE)
    present: set[bytes] = set()
    for start in range(0, len(words), _CHUNK_SIZE):
        present |= _KEYWORDS.intersection(words[start : start + _CHUNK_SIZE + _OVERLAP].split())
    for keyword in sorted(present):
        # With the keyword first, and not the space, the engine skips ahead to it.
        whole_word = b"%s(?<= %s)(?= )" % (keyword, keyword)
        yield keyword, [match.end() - 1 for match in re.finditer(whole_word, words)]


def _values_after(clue: Clue, text: str, places: list[int]) -> Iterator[Span]:
    # Compiled only now, since most are never needed and hooks import this module.
    pattern, end = re.compile(clue.pattern), 0
    for at in places:
        if at >= end and (match := pattern.match(text, at)):
            # In these places nothing is code, as if it stood in quotes.
            value = value_at(text, match.end(), clue.unquoted)._replace(quoted=True)
            strength = clue.strength
            if is_secret(value, strength) if strength else not is_placeholder(value.sample):
                end = value.end(text)
                yield Span(value.start, end, clue.kind)
