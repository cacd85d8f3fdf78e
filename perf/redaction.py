"""How many forms of secret get past redaction, with values of several kinds."""

import random
import string

from ctxstats.events.redaction import redact
from harness import Figure
from secret_forms import forms

_TRIES = 20
_ALPHANUMERIC = string.ascii_letters + string.digits
_VALUES = {
    "24 letters and digits": (_ALPHANUMERIC, 24),
    "12 letters and digits": (_ALPHANUMERIC, 12),
    "20 letters": (string.ascii_letters, 20),
    "32 hexadecimal digits": ("0123456789abcdef", 32),
    "40 hexadecimal digits, like a commit": ("0123456789abcdef", 40),
}


def measure(_wheel):
    dice, hidden = random.Random(1), forms("hide ")
    for name, (alphabet, length) in _VALUES.items():
        missed = 0
        for form in hidden * _TRIES:
            secret = "".join(dice.choices(alphabet, k=length))
            redacted = redact(form.replace("§", secret))
            missed += secret[:8] in redacted or secret[-8:] in redacted
        share = 100 * missed / (len(hidden) * _TRIES)
        yield Figure(
            f"missed, of {name}", share, "%", 5, f"{len(hidden)} forms, {_TRIES} tries each"
        )
