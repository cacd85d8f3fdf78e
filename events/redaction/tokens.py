"""Find secrets by their shape: providers' tokens, and private keys, which span lines."""

import re
import string
from typing import NamedTuple

from .values import Span, end_of


class Token(NamedTuple):
    """A provider's token. Its example is `prefix` plus filler, so that no scanner flags it."""

    kind: str
    pattern: str
    prefix: str
    filler: str = "a1B2c3D4" * 5

    @property
    def example(self) -> str:
        return self.prefix + self.filler


_HEX = "0a1b2c3d" * 4

TOKENS = (
    Token("anthropic-key", r"sk-ant-[\w-]{16,}", "sk-ant-api03-"),
    Token("openai-key", r"sk-(?:proj|svcacct|admin)-[\w-]{20,}", "sk-proj-"),
    Token("api-key", r"sk-(?:[a-z0-9]{1,8}-){0,2}[A-Za-z0-9]{20}[\w-]*", "sk-"),
    Token("aws-key", r"A(?:KIA|SIA|BIA|CCA)[A-Z0-9]{16}\b", "AKIA", "A1B2" * 4),
    Token("aws-key", r"ABSK[A-Za-z0-9+/]{40,}=*", "ABSK"),
    Token("github-token", r"gh[pousr]_[A-Za-z0-9]{20,}", "ghp_"),
    Token("github-token", r"github_pat_\w{22,}", "github_pat_"),
    Token("gitlab-token", r"gl(?:pat|dt|rt|ptt|cbt|oas)-[\w-]{20,}(?:\.[\w-]+)*", "glpat-"),
    Token("google-key", r"AIza[\w-]{30,}", "AIza"),
    Token("google-token", r"ya29\.[\w.-]{20,}", "ya29."),
    Token("google-secret", r"GOCSPX-[\w-]{20,}", "GOCSPX-"),
    Token("slack-token", r"x(?:ox[abeoprs]|app)-\d[\w-]{10,}", "xoxb-1"),
    Token("stripe-key", r"sk_(?:live|test)_[A-Za-z0-9]{16,}", "sk_live_"),
    Token("stripe-key", r"rk_(?:live|test)_[A-Za-z0-9]{16,}", "rk_live_"),
    Token("stripe-key", r"whsec_[A-Za-z0-9+/]{24,}=*", "whsec_"),
    Token("npm-token", r"npm_[A-Za-z0-9]{36,}", "npm_"),
    Token("pypi-token", r"pypi-AgE[\w-]{30,}", "pypi-AgE"),
    Token("rubygems-key", r"rubygems_[0-9a-f]{32,}", "rubygems_", _HEX),
    Token("huggingface-token", r"hf_[A-Za-z0-9]{30,}", "hf_"),
    Token("groq-key", r"gsk_[A-Za-z0-9]{40,}", "gsk_"),
    Token("xai-key", r"xai-[A-Za-z0-9]{40,}", "xai-"),
    Token("perplexity-key", r"pplx-[A-Za-z0-9]{40,}", "pplx-"),
    Token("replicate-token", r"r8_[A-Za-z0-9]{36,}", "r8_"),
    Token("sendgrid-key", r"SG\.[\w-]{20,24}\.[\w-]{20,}", "SG." + "a1" * 11 + "."),
    Token("digitalocean-token", r"do[opr]_v1_[0-9a-f]{32,}", "dop_v1_", _HEX),
    Token("databricks-token", r"dapi[0-9a-f]{32,}", "dapi", _HEX),
    Token("docker-token", r"dckr_[po]at_[\w-]{20,}", "dckr_pat_"),
    Token("shopify-token", r"shp(?:at|ca|pa|ss)_[0-9a-f]{32,}", "shpat_", _HEX),
    Token("supabase-token", r"sb(?:p|_secret)_[A-Za-z0-9][\w-]{29,}", "sbp_"),
    Token("linear-key", r"lin_api_[A-Za-z0-9]{32,}", "lin_api_"),
    Token("notion-token", r"ntn_[A-Za-z0-9]{40,}", "ntn_"),
    Token("sentry-token", r"sntry[su]_[\w+/=]{40,}", "sntrys_"),
    Token("tailscale-key", r"tskey-[a-z]{3,8}-[\w-]{20,}", "tskey-auth-"),
    Token("vault-token", r"hv[sb]\.[A-Za-z0-9][\w-]{23,}", "hvs."),
    Token("age-key", r"AGE-SECRET-KEY-1[A-Z0-9]{40,}", "AGE-SECRET-KEY-1", "A1B2" * 14),
    Token("atlassian-token", r"ATATT3[\w=-]{40,}", "ATATT3"),
    Token("doppler-token", r"dp\.(?:pt|st|sa|ct)\.[\w.-]{40,}", "dp.pt."),
    Token("grafana-token", r"gl(?:c|sa)_[A-Za-z0-9+/_]{32,}=*", "glsa_"),
    Token("postman-key", r"PMAK-[\w-]{40,}", "PMAK-"),
    Token("pulumi-token", r"pul-[0-9a-f]{32,}", "pul-", _HEX),
    Token("square-token", r"sq0(?:atp|csp)-[\w-]{22,}", "sq0atp-"),
    Token("figma-token", r"figd_[\w-]{36,}", "figd_"),
    Token("onepassword-token", r"ops_eyJ[\w+/=-]{30,}", "ops_eyJ"),
    Token("jwt", r"eyJ[\w-]{10,1000}+\.[\w-]{2,}(?:\.[\w-]+)*", "eyJ" + "a1" * 8 + ".eyJa1."),
)

# A token starts a word or a part of one, or follows an escape: `\n`, `%3D`, a colour code.
_LEAD = r"(?:(?<=\\)[nrt]|(?<=%)[0-9A-F]{2}|(?<=[\[;])\d{1,3}m)??(?:[A-Za-z0-9]*+[_.-])*?"
# Each branch opens with a literal, which lets the engine pass over it quickly. Its empty group
# says which one matched.
_TOKEN_IN_WORD = re.compile(
    f"({_LEAD})(?:{'|'.join(token.pattern + '()' for token in TOKENS)})", re.ASCII
)
_WORD_BYTES = (string.ascii_letters + string.digits + "_.-").encode()
_WORD_SHAPE = bytes(ord("w") if byte in _WORD_BYTES else ord(" ") for byte in range(256))
_LONG_WORD = b"w" * 20


_ARMOUR = re.compile(r"-{4,5} ?(BEGIN|END) [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)? ?-{0,5}")
# Between two lines of a key may stand a line break in any spelling, quotes, a line number, a
# file name from grep, or the key's own headers. This reads the same backwards.
_KEY_LINES = re.compile(r"(?s)(?:.{0,300}?(?<![A-Za-z0-9+/=])[A-Za-z0-9+/=]{40,}+)*")
_LINE_BREAK = r"(?:\s|\\{1,2}[nr]){1,40}(?:\d{1,7}[\t→:|] ?)?"
_CUT_LINE = re.compile(rf"{_LINE_BREAK}[A-Za-z0-9+/=]++(?! \w)")
_SHORT_BODY = re.compile(r"[\w\s+/=\\]{4,}")


def find_tokens(text: str, data: bytes) -> list[Span]:
    spans = []
    shape = data.translate(_WORD_SHAPE)
    start = shape.find(_LONG_WORD)
    while start >= 0:
        if match := _TOKEN_IN_WORD.match(text, start):
            end = match.end()
            kind = TOKENS[match.groups().index("", 1) - 1].kind
            # A JWT expires by itself, and there is nothing to rotate.
            spans.append(Span(match.end(1), end, kind, "" if kind == "jwt" else kind))
        elif (end := shape.find(b" ", start)) < 0:
            break
        start = shape.find(_LONG_WORD, end)
    return spans


def find_private_keys(text: str) -> list[Span]:
    if "PRIVATE KEY" not in text:
        return []
    armours = list(_ARMOUR.finditer(text))
    spans = []
    for before, after in zip([None, *armours], [*armours, None], strict=True):
        if found := _key_between(text, before, after):
            spans.append(Span(*found, "private-key", "private-key"))
    return spans


def _key_between(
    text: str, before: re.Match[str] | None, after: re.Match[str] | None
) -> tuple[int, int] | None:
    """Find a key between two armour lines. A cut may have taken either of them."""
    header = before if before and before[1] == "BEGIN" else None
    footer = after if after and after[1] == "END" else None
    start = before.end() if before else 0
    body = text[start : after.start() if after else len(text)]
    if header and footer:
        is_key = _key_length(body) or _key_length(body[::-1]) or _SHORT_BODY.fullmatch(body)
        return (header.start(), footer.end()) if is_key else None
    if header and (length := end_of(_CUT_LINE, body, _key_length(body))):
        return header.start(), start + length
    if footer and (length := _key_length(backwards := body[::-1])):
        return footer.start() - end_of(_CUT_LINE, backwards, length), footer.end()
    return None


def _key_length(body: str) -> int:
    return end_of(_KEY_LINES, body, 0)
