"""What ranking knows of English and of how projects are laid out."""

import re
from functools import cache, lru_cache
from pathlib import Path

from ctxstats.core.userfiles import read_toml
from msgspec import Struct


class _Role(Struct, frozen=True):
    path: str
    asked_by: frozenset[str]


class _Vocabulary(Struct, frozen=True):
    fillers: str
    roles: dict[str, _Role]


@cache
def _vocabulary() -> _Vocabulary:
    return read_toml(Path(__file__).with_suffix(".toml"), _Vocabulary)


@cache
def fillers() -> frozenset[str]:
    return frozenset(_vocabulary().fillers.split())


@lru_cache(maxsize=10_000)
def role_of(path: str) -> str:
    roles = _vocabulary().roles.items()
    return next((name for name, role in roles if re.search(role.path, path)), "source")


def roles_asked_for(title: str) -> set[str]:
    words = re.findall(r"\w+", title.lower())
    return {name for name, role in _vocabulary().roles.items() if role.asked_by.intersection(words)}
