"""A session's text as data inside ours."""

import json
import re
from itertools import chain

from ctxstats.events.plain_text import OPENING_BRACKETS, without_hidden
from ctxstats.runtime.snapshots.budget import shortened, tokens

_ITEM = 36
_TAG = re.compile(f"[{OPENING_BRACKETS}](?=/?[A-Za-z])")
_PLAIN_PATH = re.compile(r"[\w./~@+…-]+")


def quoted(text: str, most: int = _ITEM) -> str:
    """On one line, and able to close neither its quotes nor a tag."""
    line = shortened(" ".join(without_hidden(text).split()), most)
    return json.dumps(_TAG.sub("‹", line), ensure_ascii=False)


def quoted_path(path: str) -> str:
    """A long one loses its first folders, since its end is what tells it from the others."""
    parts = path.split("/")
    endings = ("/".join(["…", *parts[-count:]]) for count in range(min(len(parts) - 1, 8), 0, -1))
    short = next((each for each in chain([path], endings) if tokens(each) <= _ITEM), None)
    return short if short and _PLAIN_PATH.fullmatch(short) else quoted(short or parts[-1])
