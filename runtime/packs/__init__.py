"""Context packs: the files that fit a task, within a budget. See docs/packs.md."""

from ctxstats.runtime.packs.answering import answer

__all__ = ["answer"]
