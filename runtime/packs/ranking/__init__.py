"""Which of a project's files a task is likely to need, and why. See docs/ranking.md."""

from ctxstats.runtime.packs.ranking.model import Definition, Frame, Ranked, Ranking
from ctxstats.runtime.packs.ranking.ranker import rank

__all__ = ["Definition", "Frame", "Ranked", "Ranking", "rank"]
