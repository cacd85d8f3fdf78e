"""What is kept of a text once it is gone: its tokens, its hash and its count of hedges."""

import base64
import io
import math
import re
from hashlib import blake2b

# Anthropic's published rule: an image is scaled to fit these, then costs a token per 750 pixels.
_MAX_EDGE = 1568
_MAX_PIXELS = 1_200_000
_PIXELS_PER_TOKEN = 750
_HEADER_CHARACTERS = 400_000

# It starts with \W, which the engine can skip ahead to. It would try \b at every position.
_HEDGE = re.compile(
    r"\W(?:i think|i believe|i guess|i suspect|not sure|not certain|might|maybe|perhaps|possibly"
    r"|probably|likely|presumably|seems?|appears? to|could be|may be|should work|unclear)\b"
)
_INLINE_CODE = re.compile(r"`[^`\n]*`")


def estimate_tokens(text: str | bytes) -> int:
    """Estimate a text's tokens as its UTF-8 bytes ÷ 4, rounded up."""
    size = len(text) if isinstance(text, bytes) or text.isascii() else len(text.encode())
    return (size + 3) // 4


def image_tokens(encoded: str) -> int:
    """Estimate the tokens of a base64 image, or return 0 if its header gives no size."""
    import imagesize

    try:
        width, height = imagesize.get(io.BytesIO(base64.b64decode(encoded[:_HEADER_CHARACTERS])))
    except ValueError:
        return 0
    if width <= 0 or height <= 0:
        return 0
    scale = min(1.0, _MAX_EDGE / max(width, height))
    return math.ceil(min(width * height * scale**2, _MAX_PIXELS) / _PIXELS_PER_TOKEN)


def content_hash(text: str | bytes) -> str:
    """Return a short hash, of 12 hexadecimal digits."""
    data = text if isinstance(text, bytes) else text.encode(errors="replace")
    return blake2b(data, digest_size=6).hexdigest()


def short_id(uuid: str) -> str:
    """Shorten a UUID to a hash of under half its size: a line's id is stored several times."""
    return blake2b(uuid.encode(), digest_size=8).hexdigest()


def count_hedges(reply: str) -> tuple[int, int]:
    """Count a reply's English hedging phrases, and its words. Code is left out."""
    prose = _INLINE_CODE.sub(" ", " ".join(reply.split("```")[::2])) if "`" in reply else reply
    return len(_HEDGE.findall(f" {prose.lower()}")), len(prose.split())
