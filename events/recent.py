"""Keeps a reader's state small, however long its log."""

from typing import TypeVar

T = TypeVar("T")


def remember(recent: dict[str, T], key: str, value: T, most: int = 128) -> None:
    recent[key] = value
    if len(recent) > most:
        del recent[next(iter(recent))]
