"""Reading one of the client's files, so that a fault in it closes the tools."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec
from ctxstats.hooks.install import settings
from ctxstats.runtime.permissions import known
from ctxstats.runtime.permissions.launch import COMMAND_LINE
from ctxstats.runtime.permissions.rules import Policy, Source

# By the text, so that a change holds at once. No caller changes what it is given.
_parsed = lru_cache(maxsize=128)(settings.parse)


def values_of(source: Source) -> dict[str, Any]:
    return _parsed(settings.read(source.file) if source.file else source.text)


@contextmanager
def reading(policy: Policy, source: Source) -> Iterator[None]:
    """Turn a fault in the source into a limit on every tool."""
    try:
        yield
    except settings.InvalidSettingsError as error:
        policy.limit(known.ALL, f"{source.name} {error}, so its rules are unknown")
    except ValueError as error:  # A wrong type, or a path that the system refuses.
        cause = error if isinstance(error, msgspec.ValidationError) else type(error).__name__
        policy.limit(known.ALL, f"the rules in {source.name} can't be read ({cause})")


def is_json(given: str) -> bool:
    return given.lstrip().startswith("{")


def given_source(policy: Policy, flag: str, given: str, folder: Path) -> Source:
    """Return the source for a flag's value, which is JSON or a file's name."""
    if is_json(given):
        return Source(f"{flag} on {COMMAND_LINE}", folder, text=given)
    file = folder / given
    if not file.exists():
        policy.limit(known.ALL, f"{file} of {flag} is gone, so its rules are unknown")
    return Source(str(file), file.parent, file)
