"""The text of an MCP tool's result, without the JSON that a server or a client put around it."""

from contextlib import suppress

from msgspec import Struct
from msgspec.json import Decoder


class _Wrapped(Struct, forbid_unknown_fields=True):
    """How the Python SDK returns a string as structured content."""

    result: str


class _Block(Struct):
    type: str
    text: str


_decode = Decoder(_Wrapped | list[_Block]).decode
_WRAPPERS = ('{"result":', '[{"type":"text"', '[{"type": "text"')


def unwrapped(text: str) -> str:
    if text.startswith(_WRAPPERS):
        with suppress(ValueError, RecursionError):
            inner = _decode(text)
            return inner.result if isinstance(inner, _Wrapped) else "\n".join(b.text for b in inner)
    return text
