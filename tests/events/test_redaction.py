"""Secrets go, and everything else stays. Examples are assembled so that no scanner flags them."""

import json

import pytest
from ctxstats.events.redaction import redact, redact_parts
from ctxstats.events.redaction.clues import CLUES
from ctxstats.events.redaction.tokens import TOKENS
from hypothesis import given, settings
from hypothesis import strategies as st

SECRET = "a1B2c3D4" * 3
GITHUB = "ghp_" + "a1B2" * 9
HEADER = "-----BEGIN RSA " + "PRIVATE KEY-----"
FOOTER = "-----END RSA " + "PRIVATE KEY-----"
LINE = "Qk9E+/a1" * 8
KEY = f"{HEADER}\n{LINE}\n{LINE}\nQk9E==\n{FOOTER}"


@pytest.mark.parametrize("token", TOKENS, ids=lambda token: token.prefix)
@pytest.mark.parametrize(
    "context",
    ["{}", "é中 ({}).", r"one\n{}\n", "x%3D{}", "\x1b[32m{}\x1b[0m", "${{A:-{}}}", "old_{} "],
)
def test_each_token_is_found_by_its_shape(token, context):
    assert redact(context.format(token.example)) == context.format(f"[redacted:{token.kind}]")


@pytest.mark.parametrize("clue", CLUES, ids=lambda clue: clue.example)
def test_each_clue_finds_its_example(clue):
    redacted = redact(clue.example.format(SECRET))
    assert f"[redacted:{clue.kind}]" in redacted
    assert "a1B2" not in redacted
    assert redact(redacted) == redacted


@pytest.mark.parametrize(
    ("context", "secret", "kind"),
    [
        ("export DB_PASSWORD={} && run", "hunter", "password"),
        ("PGPASSWORD={} psql", "my.pass", "password"),
        ("DB_PASS={}", "p&ss;w0rd)x", "password"),
        ("GH_TOKEN={}\nNEXT=1", "abcdef", "token"),
        ("STRIPE_KEY={}", SECRET, "key"),
        ("SECRET_KEY_BASE={}", SECRET, "key"),
        ("aws_secret_access_key = {}", "/" + SECRET + "+x/y", "key"),
        ('{{"password": "{}", "user": "me"}}', 'two \\" words', "password"),
        ('{{"apiKey":"{}"}}', "letters", "key"),
        (r"{{\"password\": \"{}\", \"user\": \"me\"}}", "hunter", "password"),
        ('"password": "{}', "cut off", "password"),
        ("db:\r\n  password: {}\r\n  user: me", "postgres", "password"),
        ("password: {} # change it", "123456", "password"),
        ("password = '{}'", "пароль", "password"),
        ('password: str = "{}"', "hunter", "password"),
        ("env['API_TOKEN'] = '{}'", "hunter", "token"),
        ("connect(password='{}', port=1)", "hunter", "password"),
        (":secret => '{}'", "hunter", "secret"),
        ("Server=db;Password={};Uid=me", "hunter", "password"),
        ("/v1?a=1&access_token={}&b=2", "hunter", "token"),
        ("/maps?key={}", SECRET, "key"),
        ("//registry.example/:_authToken={}", SECRET, "token"),
        ("redis://:{}@cache:6379/0", "hunter", "password"),
        ("https://me@example.com:{}@host/a@b", "p@ss:w#rd", "password"),
        ("curl -H 'Authorization: Bearer {}' x", "hunter", "credentials"),
        ('{{"authorization": "Basic {}"}}', "bWU6eW91", "credentials"),
        ("curl -H 'X-Api-Key: {}' x", SECRET, "key"),
        ("curl -H 'Cookie: {}' x", "a=1; b=2", "cookie"),
        ("< set-cookie: {}\n< age: 1", 'id="x"; Path=/', "cookie"),
        ("curl -H 'A: b; c' 'x?a&b' -su 'me:{}'", "hunter", "password"),
        ("curl x \\\n  --user me:{} \\\n  -v", "hunter", "password"),
        ("login --password={} --yes", "hunter", "password"),
        ("login --db-password '{}'", "two words", "password"),
        ("mysqldump -u root -p{} shop", "hunter", "password"),
        ("\ud800 GITHUB_TOKEN={}", GITHUB, "github-token"),
    ],
)
def test_only_the_secret_goes(context, secret, kind):
    redacted = context.format(f"[redacted:{kind}]")
    assert redact(context.format(secret)) == redacted
    assert redact(redacted) == redacted


@pytest.mark.parametrize(
    "text",
    [
        "",
        "token = get_token()",
        "token = tokens[0]",
        "token = self.lexer2.current",
        "max_tokens: 4096",
        "MAX_TOKEN=4096",
        '"input_cost_per_token": 0.000003,',
        '"token_type": "Bearer", "tokenizer": "cl100k_base"',
        "password: str",
        "password: Optional[str] = None",
        "def login(user, password=None):",
        "connect(password=pw, secret=secret)",
        "self.password = password",
        "password = value",
        "if password == other2:",
        "password: string;",
        '{"client_secret": client.client_secret}',
        "private_key: Ed25519PrivateKey",
        'API_KEY = os.environ["API_KEY"]',
        "const apiKey = process.env.API_KEY;",
        "const secret = await load();",
        'url = "?password=" + entered + "&x=1"',
        'input("Password: ") or "x"',
        '"password": "Enter your password"',
        "password: must be longer",
        "API_KEY=$API_KEY TOKEN=${TOKEN} SECRET=$(cat s) PASSWORD=<password> DB_PASS=***",
        "token: ${{ secrets.TOKEN }}",
        "id-token: write",
        "PWD=/home/me/shop2 OLDPWD=/tmp",
        "private_key: ~/.ssh/id_ed25519",
        "--- PASS: TestCheckout2 (0.01s)",
        "--password PASSWORD   the password to use",
        "docker login --password-stdin",
        "mysql -u root -p shop",
        "curl x && docker run -u 1000:1000 image",
        "Authorization: Bearer $TOKEN",
        "use Bearer authentication",
        "cookie = jar.get(name)",
        "http://localhost:8080/users/@me ssh://git@example.com:22/a",
        '{"key": "258c7280-72a3-40c2-85a0-1ba256a87a2f"}',
        "commit 015092d5e4f198a1b2c3d4e5f60718293a4b5c6d",
        "task-a1b2c3d4e5f6a7b8c9d0e1f2 sk-learn-is-a-long-name-for-a-library",
        "npm_config_registry_with_a_very_long_name hf_hub_download_with_a_long_name",
        f'if line == "{HEADER}":\n    start()\nelif line == "{FOOTER}":',
    ],
)
def test_ordinary_text_stays(text):
    assert redact(text) == text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"a\n{KEY}\nb", "a\n*\nb"),
        (f"{KEY}\nand\n{KEY}", "*\nand\n*"),
        (KEY.replace("\n", "\r\n"), "*"),
        (KEY.replace("\n", " "), "*"),
        (KEY.replace("\n", "\n    12→"), "*"),
        (KEY.replace("\n", '\\n" +\n  "'), "*"),
        (json.dumps({"pem": KEY, "n": 1}), '{"pem": "*", "n": 1}'),
        (f"{HEADER}\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,AB\n\n{LINE}\n{FOOTER}", "*"),
        (f"{HEADER}\nQk9E\n{FOOTER}", "*"),
        (f"{HEADER}\n{LINE}\nQk9E", "*"),
        (f"{HEADER}\nQk9E", "*"),
        (f'"{HEADER}\\n{LINE}\\nQk9E…"', '"*…"'),
        (f"{HEADER}\n{LINE}\nThe rest was cut.", "*\nThe rest was cut."),
        (f"…\nQk9E\n{LINE}\nQk9E==\n{FOOTER}\nb", "…\n*\nb"),
    ],
)
def test_private_keys(text, expected):
    assert redact(text) == expected.replace("*", "[redacted:private-key]")


def test_parts_are_redacted_in_their_context():
    text = f"one PASSWORD=hunter two\n{KEY}\nthree"
    parts = [(0, 3), (0, 15), (16, 23), (70, 80), (len(text) - 5, len(text))]
    assert redact_parts(text, parts) == [
        "one",
        "one PASSWORD=[redacted:password]",
        "[redacted:password] two",
        "[redacted:private-key]",
        "three",
    ]


PIECES = [
    *(" ", "\n", "=", ": ", '"', "'", "\\", "@", ":", ",", "-", ".", "x", "://", "curl -u "),
    *("password", "--password ", "TOKEN", "api_key", "Cookie: a=", "Authorization: ", "Bearer "),
    *(SECRET, GITHUB, HEADER, FOOTER, LINE, "[redacted:password]"),
]


@settings(max_examples=300, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_redacting_twice_changes_nothing(text):
    assert redact(redact(text)) == redact(text)
