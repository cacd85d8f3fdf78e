"""Tell from a name's words whether its value is a secret."""

import re
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from ..plain_text import word_set


class Strength(IntEnum):
    """How much a name says. The less it says, the more its value must look like a secret."""

    POSSIBLE = 1
    """`key`: only a random value is a secret."""
    LIKELY = 2
    """`token`: so is one that mixes letters and digits."""
    SURE = 3
    """`password`: any literal is."""

    @property
    def lower(self) -> "Strength":
        return Strength(max(self - 1, Strength.POSSIBLE))


class SecretName(NamedTuple):
    """What a name says about its value."""

    kind: str
    strength: Strength
    is_variable: bool
    """Whether it is spelled in capitals, like an environment variable."""


_POSSIBLE, _LIKELY, _SURE = Strength

# The words that name a secret, each with its kind and its strength when it stands alone.
STEMS = {
    **dict.fromkeys(
        ("password", "passwd", "passphrase", "passcode", "passwort"), ("password", _SURE)
    ),
    **dict.fromkeys(("pass", "pwd", "pw", "psw", "pswd", "psk"), ("password", _LIKELY)),
    **dict.fromkeys(("secret", "mnemonic"), ("secret", _SURE)),
    **dict.fromkeys(("securestring", "salt", "pepper"), ("secret", _LIKELY)),
    **dict.fromkeys(("token", "pat", "bearer"), ("token", _LIKELY)),
    **dict.fromkeys(("credential", "cred", "auth", "authorization"), ("credentials", _LIKELY)),
    "cookie": ("cookie", _POSSIBLE),
    "key": ("key", _POSSIBLE),
}
# Before a stem, these leave no doubt: `api_key`, `accessToken`, `db_pass`.
_CONFIRMING = word_set(
    "api access secret private priv signing encryption master license licence account app auth"
    " refresh bearer session bot security subscription shared deploy client admin root user db"
    " smtp mail redis ssh store require oauth personal hmac jwt unseal vault"
)
# And these say that it is none: `public_key`, `next_page_token`, `bypass`.
_DENYING = word_set(
    "public pub publishable cache sort foreign partition idempotency lookup hot mon host page next"
    " continuation cursor cancel cancellation max min num total input output eos bos pad unk mask"
    " by com old first second render is has"
)
# After a stem, these make the name one of something about the secret: `TOKEN_FILE`, `key_id`.
_DESCRIBING = word_set(
    "file files path dir url uri endpoint host port id ids name names type kind format length len"
    " size count limit max min budget usage ttl expiry expires expiration timeout age interval"
    " header field label prompt placeholder hint message error err policy regex pattern prefix"
    " suffix env var ref arn version algorithm mode method provider helper command cmd stdin"
    " required enabled reset user username email domain scope scheme source rounds rate sock"
    " fingerprint digest hash sha index"
)
# And these change nothing: `SecretString`, `db_password_prod`.
_NEUTRAL = word_set(
    "value string data base b text plain raw hex prod production dev staging test live local"
)

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# A stem may end a word, as in `PGPASSWORD`. A short one needs a known word before it: `DBPW`.
_ENDS_IN_STEM = re.compile(
    rf"(?:([a-z]*?)({'|'.join(s for s in STEMS if len(s) > 3 or s in ('key', 'pwd'))})"
    rf"|({'|'.join(sorted(_CONFIRMING))})?({'|'.join(STEMS)}))s?"
)


def words_of(name: str) -> list[str]:
    """Split at case changes, digits and punctuation, in lower case."""
    return [word.lower() for word in _WORD.findall(name)]


@lru_cache(maxsize=4096)
def classify_name(name: str) -> SecretName | None:
    """Return what kind of secret a name announces, and how surely. None if it announces none."""
    words = words_of(name.replace("SecureString", "securestring"))
    for index in reversed(range(len(words))):
        if match := _ENDS_IN_STEM.fullmatch(words[index]):
            before = match[1] or match[3] or (words[index - 1] if index else "")
            after = [word for word in words[index + 1 :] if word not in _NEUTRAL]
            is_variable = name.rpartition(".")[2].isupper()
            return _classify(before, match[2] or match[4], after, is_variable)
    return None


def _classify(before: str, stem: str, after: list[str], is_variable: bool) -> SecretName | None:
    kind, strength = STEMS[stem]
    if not _DESCRIBING.isdisjoint(after) or (before in _DENYING and strength is not _SURE):
        return None
    if before in _CONFIRMING and kind not in ("credentials", "cookie"):
        strength = _SURE
    elif is_variable:
        # A `PAT` is as often a pattern.
        is_plain = kind in ("password", "token") and stem != "pat" and before and not after
        strength = _SURE if is_plain else max(strength, _LIKELY)
    if after and not is_variable:
        strength = strength.lower
    return SecretName(kind, strength, is_variable)
