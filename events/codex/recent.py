"""Keeps a reader's state small, however long its log."""

from typing import TypeVar

T = TypeVar("T")

_MOST = 128


def remember(recent: dict[str, T], key: str, value: T) -> None:
    recent[key] = value
    if len(recent) > _MOST:
        del recent[next(iter(recent))]
