"""Secrets go, and everything else stays. Examples are assembled so that no scanner flags them."""

import json
import random
import string

import pytest
from ctxstats.events.redaction import redact, scan, secret_hint
from ctxstats.events.redaction.clues import CLUES
from ctxstats.events.redaction.fingerprints import fingerprint, recognise
from ctxstats.events.redaction.tokens import TOKENS
from hypothesis import given, settings
from hypothesis import strategies as st
from secret_forms import forms

SECRET = "a1B2c3D4" * 3
GITHUB = "ghp_" + "a1B2" * 9
HEADER = "-----BEGIN RSA " + "PRIVATE KEY-----"
FOOTER = "-----END RSA " + "PRIVATE KEY-----"
LINE = "Qk9E+/a1" * 8
KEY = f"{HEADER}\n{LINE}\n{LINE}\nQk9E==\n{FOOTER}"


@pytest.mark.parametrize("token", TOKENS, ids=lambda token: token.prefix)
@pytest.mark.parametrize(
    "context",
    ["{}", "é中 ({}).", r"one\n{}\n", "x%3D{}", "${{A:-{}}}", "old_{} "],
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


@pytest.mark.parametrize("form", forms("hide "))
def test_a_secret_goes_in_each_form(form):
    dice = random.Random(1)
    letters = string.ascii_letters + string.digits
    for secret in ("".join(dice.choices(letters, k=24)), dice.randbytes(16).hex()):
        redacted = redact(f"one\n{form}\ntwo".replace("§", secret))
        assert secret[:8] not in redacted
        assert secret[-8:] not in redacted
        assert (redacted[:4], redacted[-4:]) == ("one\n", "\ntwo")
        assert redact(redacted) == redacted


@pytest.mark.parametrize("form", forms("keep "))
def test_text_that_resembles_a_form_stays(form):
    assert redact(form) == form


@pytest.mark.parametrize(
    "password",
    [
        *("Mock1ngbird!", "Example2024!", "xxxTiger99", "%Tiger99%", "MyPassword!"),
        *("john.doe1985", "S3cr3t.Pass", "(Summer2024!", "Xy(Summer2024!"),
    ],
)
@pytest.mark.parametrize(
    "form", ["DB_PASSWORD={}", "password: {}", '"password": "{}"', "a://b:{}@c"]
)
def test_a_persons_password_goes_though_it_looks_like_code_or_a_placeholder(password, form):
    assert redact(form.format(password)) == form.format("[redacted:password]")


def test_colour_codes_go_first():
    assert redact("\x1b[31mDB_PASS\x1b[m\x1b[KWORD=hunter\x1b[0m ok") == (
        "DB_PASSWORD=[redacted:password] ok"
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"DB_PASSWORD=[redacted:password];={SECRET}", "DB_PASSWORD=*"),
        (f"SMTP_PASSWORD=[redacted:password] {SECRET} mnop", "SMTP_PASSWORD=*"),
        ("DB_PASSWORD=correct horse battery staple\nA=1", "DB_PASSWORD=*\nA=1"),
        ("PGPASSWORD=hunter psql -h db shop", "PGPASSWORD=* psql -h db shop"),
    ],
)
def test_the_whole_of_a_value_goes_also_where_a_part_had_gone(text, expected):
    assert redact(text) == expected.replace("*", "[redacted:password]")


ENV_FILE = "1\t# Vendor\n2\tVENDOR=acme corp # note\n3\tPORT=3000\n4\tDEBUG=true\n5\tURL='a://b'"


@pytest.mark.parametrize("call", ["/shop/.env", "cat .env.local", "ssh h cat prod.env", ".envrc"])
def test_the_values_of_an_env_file_go_but_for_switches(call):
    expected = ENV_FILE.replace("acme corp", "[redacted:secret]")
    assert redact(ENV_FILE, secret_hint(call)) == expected.replace("a://b", "[redacted:secret]")


@pytest.mark.parametrize("call", ["cat .env.example", "grep process.env a.js", "cat Makefile"])
def test_the_values_of_other_files_stay(call):
    assert redact(ENV_FILE, secret_hint(call)) == ENV_FILE


@pytest.mark.parametrize(
    ("call", "output", "is_secret"),
    [
        ("gh auth token", "{}\n", True),
        ("echo $API_KEY; echo $HOME", "{}\n/home/me", True),
        ("kubectl get secret db -o jsonpath={.data}", '{{"url":"{}"}}', True),
        ("az keyvault secret show -n db", '{{\n "tags": {{}},\n "value": "{}"\n}}', True),
        ("openssl rand -hex 12", "{}", True),
        ("docker create nginx", "{}", False),
    ],
)
def test_a_bare_value_goes_if_its_command_prints_a_secret(call, output, is_secret):
    expected = output.format("[redacted:secret]" if is_secret else SECRET)
    assert redact(output.format(SECRET), secret_hint(call)) == expected


def test_a_value_is_masked_where_the_text_repeats_it_but_an_ordinary_word_is_not():
    text = "try hunter2 on postgres: A_PASSWORD=hunter2 B_PASSWORD=postgres"
    assert redact(text) == "try * on postgres: A_PASSWORD=* B_PASSWORD=*".replace(
        "*", "[redacted:password]"
    )


@pytest.mark.parametrize("value", [SECRET, "Tr0ub4dor&3", "p@ss w0rd!", "пароль-2024", "a/Xk9+Q=="])
@pytest.mark.parametrize("context", ["{}", "a ({}).", "x -p{} y", r"one\n{}\n", "u:{}@h"])
@pytest.mark.parametrize("plaintexts", [0, 1, 100])
def test_a_fingerprint_finds_its_value_and_no_other(value, context, plaintexts):
    values = [value, *(f"other-{n}x" for n in range(100))]
    known = {fingerprint(each, "password"): each for each in values}
    clear = dict(list(known.items())[:plaintexts])
    assert recognise(known, ["other", context.format(value)], clear) == {value: "password"}
    assert recognise(known, [context.format(value[:-1] + "~")], clear) == {}


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (f"use {GITHUB}", ["github-token"]),
        (f"GH_TOKEN={GITHUB}", ["github-token"]),
        (f"MISTRAL_API_KEY={SECRET}", ["MISTRAL_API_KEY"]),
        (f"COHERE_API_KEY={'0a1b2c3d' * 5}", ["COHERE_API_KEY"]),
        (f"OPENAI_KEY={SECRET}", ["OPENAI_KEY"]),
        (f"aws_secret_access_key = {SECRET}", ["aws_secret_access_key"]),
        (f"STRIPE_CLIENT_SECRET={SECRET}", ["STRIPE_CLIENT_SECRET"]),
        (KEY, ["private-key"]),
        (f"DB_PASSWORD={SECRET}", []),
        ("AKIA" + "IOSFODNN7EXAMPLE", []),
        ("ghp_" + "x" * 36, []),
    ],
)
def test_which_secrets_are_a_providers_key(text, names):
    assert list(scan(text).keys.values()) == names


PIECES = [
    *(" ", "\n", "=", ": ", '"', "'", "\\", "@", ":", ",", "-", ".", "x", "://", "curl -u "),
    *("password", "--password ", "TOKEN", "api_key", "Cookie: a=", "Authorization: ", "Bearer "),
    *(SECRET, GITHUB, HEADER, FOOTER, LINE, "[redacted:password]"),
]


@settings(max_examples=300, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_redacting_twice_changes_nothing(text):
    assert redact(redact(text)) == redact(text)
